//! Gets the next token: from the store, by a refresh, or by a new grant.

use std::time::Duration;

use mcp_core::client::ClientError;
use tokio::time::Instant;

use super::{
    Result,
    account::Account,
    challenge::Challenge,
    code_flow::{CodeFlow, OFFLINE},
    discovery::Issuer,
    dpop::DpopKey,
    failed,
    record::{Record, Registration, Scopes, Tokens},
    token::Grant,
    token_response::{Refusal, Refused},
    unavailable,
};
use crate::issuer::is_same_issuer;

const MAX_SCOPES: usize = 256;
/// The pause after a login without a usable token. It doubles, since a host retries forever.
const FIRST_PAUSE: Duration = Duration::from_secs(30);

/// Why a request wants another token.
#[derive(Clone, Default, PartialEq)]
pub(super) struct TokenNeed {
    pub stale_token: Option<String>,
    /// `None` if the request has not been sent yet.
    pub challenge: Option<Challenge>,
    pub may_ask_user: bool,
    /// Whether `stale_token` has just come from a refresh, so that another would not help.
    pub has_refreshed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Renewed {
    Nothing,
    /// Another request or process has already got a token.
    Reused,
    Refreshed,
    Granted,
}

impl Account {
    pub async fn renew(&self, need: &TokenNeed) -> Result<Renewed> {
        // Try without the lock first, since another process holds it while its user logs in.
        if let Some(done) = self.renew_locally(self.load().await?, need) {
            return Ok(done);
        }
        let _lock = self.lock().await?;
        let mut record = self.load().await?;
        if let Some(done) = self.renew_locally(record.clone(), need) {
            return Ok(done);
        }
        if self.settings.has_unbound_credentials() {
            return Err(failed(
                "a client with a secret or a key needs its `issuer`: otherwise the server could have them sent anywhere",
            ));
        }
        if self.settings.has_unbound_assertion() {
            return Err(failed(
                "a client with an assertion needs its `issuer`: otherwise the server could have it sent anywhere",
            ));
        }
        self.settings.check_departures().map_err(failed)?;
        let Some(challenge) = &need.challenge else { return self.renew_early(record).await };

        let (resource, issuer) = self.discover(challenge, &record).await?;
        if !is_same_issuer(&record.issuer, &issuer.name) || record.resource != resource.name {
            let issuer = issuer.name.clone();
            record = Record { issuer, resource: resource.name, ..Record::default() };
        }
        let key = self.new_key(&issuer, challenge.requires_dpop || resource.requires_dpop)?;
        if !challenge.is_step_up {
            if !need.has_refreshed && self.refresh(&issuer, key.as_ref(), &mut record).await? {
                return self.save(record).await.map(|()| Renewed::Refreshed);
            }
            record.tokens = None;
        }
        let scopes = self.scopes(challenge, resource.scopes, &record)?;
        if self.has_silent_grant() {
            record.scopes = scopes.clone();
            self.grant_silently(&issuer, key, &mut record).await?;
        } else if need.may_ask_user {
            self.log_in(&issuer, &scopes, key, &mut record).await?;
        } else {
            return self.save(record).await.map(|()| Renewed::Nothing);
        }
        self.state().asked_scopes = Some(scopes);
        self.save(record).await.map(|()| Renewed::Granted)
    }

    /// Returns the outcome if `record` already has a good token, or no issuer could give one.
    fn renew_locally(&self, record: Record, need: &TokenNeed) -> Option<Renewed> {
        let is_good = record.tokens.as_ref().is_some_and(|tokens| {
            Some(&tokens.access) != need.stale_token.as_ref() && !tokens.is_due()
        });
        let mut state = self.state();
        let can_get_grant = need.may_ask_user || self.has_silent_grant();
        let issuer_can_help = match &need.challenge {
            None => self.can_renew_silently(&record),
            Some(challenge) if challenge.is_step_up => {
                let was_asked = |asked: &Scopes| {
                    asked.is_superset(&challenge.scopes) || self.settings.has_default_scope()
                };
                can_get_grant && !state.asked_scopes.as_ref().is_some_and(was_asked)
            }
            Some(_) => can_get_grant || self.can_renew_silently(&record),
        };
        if !is_good && issuer_can_help {
            return None;
        }
        state.record = Some(record);
        Some(if is_good { Renewed::Reused } else { Renewed::Nothing })
    }

    /// Renews a token that is about to expire. If that fails, the request is sent anyway: the
    /// server may still accept the token, or its challenge may name another issuer.
    async fn renew_early(&self, mut record: Record) -> Result<Renewed> {
        let attempt = async {
            let issuer = Issuer::find(&self.guard, &record.issuer).await?;
            if self.has_silent_grant() {
                self.grant_silently(&issuer, record.dpop_key().cloned(), &mut record).await?;
            } else if !self.refresh(&issuer, None, &mut record).await? {
                return Ok(Renewed::Nothing);
            }
            Ok::<_, ClientError>(Renewed::Refreshed)
        };
        match attempt.await {
            Ok(renewed) => self.save(record).await.map(|()| renewed),
            Err(error) => {
                tracing::debug!(%error, "cannot renew a token before it expires");
                if let Some(tokens) = &mut record.tokens {
                    tokens.renew_at = None;
                }
                self.state().record = Some(record);
                Ok(Renewed::Nothing)
            }
        }
    }

    fn scopes(&self, challenge: &Challenge, listed: Scopes, record: &Record) -> Result<Scopes> {
        if self.settings.has_default_scope() {
            return Ok(self.settings.scopes.iter().cloned().collect());
        }
        self.settings.check_requested(&challenge.scopes)?;
        let mut scopes = &challenge.scopes | &record.scopes;
        if challenge.scopes.is_empty() && self.settings.scopes.is_empty() {
            scopes.extend(listed);
        }
        scopes.extend(self.settings.scopes.iter().cloned());
        if scopes.len() > MAX_SCOPES {
            return Err(failed(format!("the server asks for more than {MAX_SCOPES} scopes")));
        }
        Ok(scopes)
    }

    /// Uses the refresh token, and returns true if that gave new tokens. The login is dropped only
    /// if the issuer refuses its grant or its client. `new_key` is for a login that has no DPoP key.
    async fn refresh(
        &self,
        issuer: &Issuer,
        new_key: Option<&DpopKey>,
        record: &mut Record,
    ) -> Result<bool> {
        let client =
            self.settings.client.clone().or(record.client.as_ref().map(Registration::client));
        let refresh = record.tokens.as_ref().and_then(|tokens| tokens.refresh.clone());
        let (Some(client), Some(refresh)) = (client, refresh) else { return Ok(false) };
        let grant = Grant::Refresh(&refresh);
        let key = record.dpop_key().or(new_key).cloned();
        match self.request_tokens(issuer, Some(&client), &record.resource, grant, key).await? {
            Ok(new) => {
                record.tokens = Some(Tokens { refresh: new.refresh.or(Some(refresh)), ..new })
            }
            Err(Refusal { message, refused: refused @ (Refused::Grant | Refused::Client) }) => {
                tracing::debug!(error = message, "the login has ended");
                record.tokens = None;
                record.client.take_if(|_| refused == Refused::Client);
            }
            Err(Refusal { message, refused: Refused::Request }) => {
                return Err(failed(message + "; the login is kept, so log out if this goes on"));
            }
            Err(Refusal { message, refused: Refused::Unknown }) => {
                return Err(unavailable(message));
            }
        }
        Ok(record.tokens.is_some())
    }

    async fn log_in(
        &self,
        issuer: &Issuer,
        scopes: &Scopes,
        key: Option<DpopKey>,
        record: &mut Record,
    ) -> Result<()> {
        let Self { settings, guard, .. } = self;
        let earlier = record.client.take();
        // An issuer that has forgotten a client or a scope tells only the user. So clear both in
        // the store: if this login is never finished, the next starts from nothing.
        if record.tokens.is_none() {
            self.save(Record { scopes: Scopes::new(), ..record.clone() }).await?;
        }
        let pause = self.state().pause;
        if let Some(left) = pause.and_then(|(since, pause)| pause.checked_sub(since.elapsed())) {
            return Err(failed(format!(
                "the last login gave no token that the server takes; the next can begin in {} s",
                left.as_secs() + 1
            )));
        }
        let mut wanted = scopes.clone();
        // As the only scope, `offline_access` would replace the issuer's default scopes.
        if !wanted.is_empty() && issuer.lists("scopes_supported", OFFLINE) == Some(true) {
            wanted.insert(OFFLINE.to_owned());
        }
        let earlier_uri = earlier.as_ref().map(|client| &*client.redirect_uri);
        let code_flow = CodeFlow::prepare(settings, guard, issuer, earlier_uri).await?;
        let redirect_uri = code_flow.redirect_uri();
        let client = match &settings.client {
            Some(client) => client.clone(),
            None => {
                let own =
                    Registration::obtain(settings, guard, issuer, earlier, redirect_uri, &wanted);
                record.client.insert(own.await?).client()
            }
        };

        let resource = (!settings.omits_resource).then_some(&*record.resource);
        let asking = code_flow.ask(&client.id, resource, &wanted);
        self.awaits_user.send_replace(true);
        let answer = self.unless_abandoned(asking).await;
        self.awaits_user.send_replace(false);
        let pause = pause.map_or(FIRST_PAUSE, |(_, last)| last.saturating_mul(2));
        {
            let mut state = self.state();
            state.pause = Some((Instant::now(), pause));
            state.untried_token = None;
        }
        let (code, verifier) = answer??;
        let grant = Grant::Code { code: &code, verifier: &verifier, redirect_uri };
        let requesting = self.request_tokens(issuer, Some(&client), &record.resource, grant, key);
        let tokens = match requesting.await {
            Ok(tokens) => tokens.map_err(|refusal| failed(refusal.message))?,
            // Prevent a retry of the call, which would fail on the pause and hide this cause.
            Err(ClientError::Connection(error)) => return Err(failed(error.message)),
            Err(error) => return Err(error),
        };
        self.state().untried_token = Some(tokens.access.clone());
        record.tokens = Some(tokens);
        record.scopes = scopes.clone();
        Ok(())
    }
}

//! Takes the user back from the provider, and gives the client its code.

use std::time::Duration;

use http::request::Parts;
use serde::{Deserialize, Serialize};

use super::{
    AuthorizationServer,
    authorize::{OTHER_BROWSER, Request},
    cookies::Cookie,
    failure::{Failure, Result},
    form::Form,
    grant::{Code, FINISHED, Grant},
    now,
    provider::Secrets,
    seal::{Purpose, digest},
};
use crate::http::Response;

/// A browser may ask the user before it opens an application, so this is more than an instant.
const CODE_TIME: Duration = Duration::from_secs(2 * 60);
/// How long a sign-in lasts if the provider cannot be asked whether the user still exists.
const MAX_UNCONFIRMED_TIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A sign-in that the user has allowed, as its cookie holds it.
#[derive(Serialize, Deserialize)]
pub(super) struct Pending {
    pub request: Request,
    pub secrets: Secrets,
    /// The id that the grant will have. It can be created once, so a `state` works once.
    pub grant: String,
}

impl AuthorizationServer {
    pub(super) async fn callback(&self, head: &Parts) -> Result<Response> {
        let form = Form::of_query(head)?;
        let state = form.get("state").unwrap_or_default();
        // Whoever consents can send the provider's URL to a victim, but cannot send this cookie.
        let cookie = self.cookies.all(head, Cookie::Consent).into_iter().find(|it| it.0 == state);
        let pending: Option<Pending> =
            cookie.and_then(|(_, sealed)| self.keys.open(Purpose::Callback(state), sealed));
        let pending = pending.filter(|it| now() < it.request.expires_at).ok_or(OTHER_BROWSER)?;
        self.records.check_unused(&pending.grant).await?;

        let mut response = match self.finish(&form, &pending).await {
            Ok(code) => self.answer(&pending.request, &[("code", &code)]),
            Err(refused @ Failure::Refused(_, description)) if refused != FINISHED => {
                self.deny(&pending.request, description)
            }
            // The cookie stays, so that the user can load the page again after an outage.
            Err(failure) => return Err(failure),
        };
        self.cookies.remove(&mut response, Cookie::Consent, state);
        Ok(response)
    }

    /// Asks the provider who the user is. If they may enter, stores the grant and returns its code.
    async fn finish(&self, form: &Form, pending: &Pending) -> Result<String> {
        let Pending { request, secrets, grant: id } = pending;
        let (tokens, user) = self.provider.sign_in(form, secrets).await?;
        self.rules.admit(&user).await?;
        let mut time = self.sign_in_time;
        if !self.provider.can_confirm(&tokens).await? {
            time = time.min(MAX_UNCONFIRMED_TIME);
        }
        let code = self.keys.seal(Purpose::Code, id)?;
        let key = user.key().to_owned();
        let grant = Grant {
            client: request.client.clone(),
            user,
            scopes: request.scopes.clone(),
            code: Code {
                digest: digest(&code),
                challenge: request.challenge.clone(),
                redirect_uri: request.redirect_uri.clone(),
                expires_at: now() + CODE_TIME.as_secs(),
            },
            refresh_token: None,
            access_tokens: Vec::new(),
            provider: tokens,
            renewals: 0,
            lease: None,
            ends_at: now().saturating_add(time.as_secs()),
        };
        self.records.create_grant(id, grant, self.sign_in_time).await?;
        self.documents.mark_used(&request.client, &self.records, self.sign_in_time).await;
        tracing::info!(user = key, "a user has signed in");
        Ok(code)
    }
}

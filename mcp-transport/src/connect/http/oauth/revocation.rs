//! Logs out, and revokes the login's tokens at their issuer (RFC 7009).

use std::time::Duration;

use mcp_core::{
    client::ClientError,
    serde_json::{self, Value},
};
use tokio::time::timeout;

use super::{
    Http, OAuthClient, Result,
    account::Account,
    discovery::Issuer,
    failed,
    record::{Record, Registration, Tokens},
    token::{authenticate, post, with_form},
};
use crate::issuer::is_same_issuer;

const ENDPOINT: &str = "revocation_endpoint";
/// For the metadata and both tokens together.
const TIMEOUT: Duration = Duration::from_secs(10);

/// What has become of the tokens of a login that [`Http::log_out_with_report`] has forgotten.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revocation {
    /// The issuer has revoked the login. A server that does not ask the issuer still accepts the
    /// access token until it expires.
    Revoked,
    /// There were no tokens.
    NoTokens,
    /// The issuer has no `revocation_endpoint`, or does not revoke this type of token.
    Unsupported,
    /// The tokens may still be valid, for this cause.
    Failed(String),
}

impl Http {
    /// Forgets this server's tokens and registration, in the store too, and asks the issuer to revoke
    /// the tokens. If that fails or takes over 10 s, it is logged, and the login is still forgotten.
    ///
    /// # Errors
    ///
    /// If the store fails, or the server's URL is wrong.
    pub async fn log_out(&self) -> Result<(), ClientError> {
        if let Revocation::Failed(error) = self.log_out_with_report().await? {
            tracing::warn!(error, "a login is forgotten, but its tokens are not revoked");
        }
        Ok(())
    }

    /// Is like [`log_out`](Self::log_out), but returns whether the tokens were revoked.
    ///
    /// # Errors
    ///
    /// If the store fails, or the server's URL is wrong.
    pub async fn log_out_with_report(&self) -> Result<Revocation, ClientError> {
        match &self.login {
            Some(login) => login.log_out().await,
            None => self.url().map(|_| Revocation::NoTokens),
        }
    }
}

impl Account {
    pub async fn revoke(&self, record: &Record) -> Revocation {
        let Some(tokens) = &record.tokens else { return Revocation::NoTokens };
        match timeout(TIMEOUT, self.revoke_tokens(record, tokens)).await {
            Ok(Ok(revocation)) => revocation,
            Ok(Err(ClientError::Unauthorized { message, .. })) => Revocation::Failed(message),
            Ok(Err(error)) => Revocation::Failed(error.to_string()),
            Err(_) => Revocation::Failed(format!("the issuer took over {TIMEOUT:?}")),
        }
    }

    async fn revoke_tokens(&self, record: &Record, tokens: &Tokens) -> Result<Revocation> {
        // The record may be from a run with other settings, and a secret is for one issuer alone.
        let settings = &self.settings;
        let is_other = |named: &String| !is_same_issuer(named, &record.issuer);
        if settings.has_unbound_credentials() || settings.issuer.as_ref().is_some_and(is_other) {
            let name = &record.issuer;
            return Err(failed(format!(
                "the login is at {name:?}, which is not the named `issuer`"
            )));
        }
        let issuer = Issuer::find(&self.guard, &record.issuer).await?;
        if !issuer.has(ENDPOINT) {
            return Ok(Revocation::Unsupported);
        }
        let client = settings.client.clone().or(record.client.as_ref().map(Registration::client));
        let revoke = |token, hint| self.revoke_token(&issuer, client.as_ref(), token, hint);
        let Some(refresh) = &tokens.refresh else {
            return revoke(&tokens.access, "access_token").await;
        };
        // The refresh token comes first, since it lives longer. An issuer need not end the access
        // token with it, and need not be able to revoke that one at all (RFC 7009, section 2).
        let of_refresh = revoke(refresh, "refresh_token").await;
        let of_access = revoke(&tokens.access, "access_token").await;
        of_refresh.and_then(|revocation| of_access.map(|_| revocation))
    }

    async fn revoke_token(
        &self,
        issuer: &Issuer,
        client: Option<&OAuthClient>,
        token: &str,
        hint: &str,
    ) -> Result<Revocation> {
        let (url, http) = self.guard.client_for_post(issuer.endpoint(ENDPOINT)?).await?;
        let mut form = vec![("token", token.to_owned()), ("token_type_hint", hint.to_owned())];
        let mut request = http.post(url.clone());
        if let Some(client) = client {
            request = authenticate(request, &mut form, client, issuer)?;
        }
        let response = post(&url, with_form(request, &form), |_| Ok(())).await?;
        let (status, name) = (response.status(), &issuer.name);
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        // The issuer's own words are left out, since they may repeat the token.
        let cause = match answer["error"].as_str() {
            None if status.is_success() => return Ok(Revocation::Revoked),
            // What some issuers say of a token that has ended already, in place of a 200.
            Some("invalid_token") if status.as_u16() == 400 => return Ok(Revocation::Revoked),
            Some("unsupported_token_type") => return Ok(Revocation::Unsupported),
            Some("invalid_client") => "invalid_client".to_owned(),
            _ => format!("HTTP {status}"),
        };
        Err(failed(format!("the issuer {name:?} did not revoke the `{hint}`: {cause}")))
    }
}

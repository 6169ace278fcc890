//! Enterprise-managed authorization: exchanges a user's ID token for an ID-JAG (RFC 8693).

use super::{
    Assertion, OAuthClient, Result,
    account::Account,
    discovery::{Issuer, strings},
    failed,
    record::{Record, Scopes},
    token::{Grant, ID_JAG},
};

const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const REFRESH_TOKEN: &str = "urn:ietf:params:oauth:token-type:refresh_token";

/// The identity provider at which a user has signed in to the application, for
/// [`OAuth::enterprise`](super::OAuth::enterprise).
///
/// ```
/// use mcp_transport::connect::{Assertion, IdentityProvider, OAuth, OAuthClient};
///
/// # async fn current_id_token() -> mcp_core::Result<String> { Ok(String::new()) }
/// let id_token = Assertion::from_fn(current_id_token);
/// let provider = IdentityProvider::new("https://sso.example.com", OAuthClient::new("my-host"), id_token);
/// let oauth = OAuth::enterprise(OAuthClient::new("my-host-at-wiki"), provider)
///     .issuer("https://login.wiki.example");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct IdentityProvider {
    pub(super) issuer: String,
    client: OAuthClient,
    subject_token: Assertion,
    subject_token_type: &'static str,
}

impl IdentityProvider {
    /// Names the provider by its issuer identifier. `client` is the application as it is registered
    /// there, and `id_token` gives the user's current ID token, which goes to this provider alone.
    pub fn new(issuer: impl Into<String>, client: OAuthClient, id_token: Assertion) -> Self {
        Self {
            issuer: issuer.into(),
            client,
            subject_token: id_token,
            subject_token_type: ID_TOKEN,
        }
    }

    /// Is like [`new`](Self::new), but with a refresh token of the provider, such as an application
    /// gets for a sign-in by SAML.
    pub fn with_refresh_token(
        issuer: impl Into<String>,
        client: OAuthClient,
        refresh_token: Assertion,
    ) -> Self {
        Self { subject_token_type: REFRESH_TOKEN, ..Self::new(issuer, client, refresh_token) }
    }

    /// Returns an ID-JAG for `audience` and the record's resource, and the scopes that it allows.
    pub(super) async fn exchange(
        &self,
        account: &Account,
        audience: &Issuer,
        record: &Record,
    ) -> Result<(String, Scopes)> {
        let provider = Issuer::find(&account.guard, &self.issuer).await?;
        let subject_token = account.unless_abandoned(self.subject_token.read()).await??;
        let grant = Grant::TokenExchange {
            subject_token: &subject_token,
            subject_token_type: self.subject_token_type,
            audience: &audience.name,
            scopes: &record.scopes,
        };
        let answer = account
            .post_grant(&provider, Some(&self.client), &record.resource, grant, None)
            .await?;
        let answer = answer.map_err(|refusal| failed(refusal.message))?;
        // A token of another type may be good at the provider itself, so it must not be passed on.
        let id_jag = answer["access_token"].as_str();
        let id_jag = id_jag.filter(|_| answer["issued_token_type"] == ID_JAG).ok_or_else(|| {
            failed(format!(
                "the identity provider {:?} gave a token that is no ID-JAG",
                self.issuer
            ))
        })?;
        // The provider names the scopes if its policy has narrowed them.
        let scopes = match &answer["scope"] {
            scopes if scopes.is_null() => record.scopes.clone(),
            scopes => strings(scopes).map(String::from).collect(),
        };
        Ok((id_jag.to_owned(), scopes))
    }
}

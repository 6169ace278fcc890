//! Identifies the caller of an access token, and gives handlers that user's token at the provider.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use http::{header::AUTHORIZATION, request::Parts};
use mcp_core::{Caller, Context, Error, FromContext, async_trait, jsonrpc::RpcError};

use super::{
    AuthorizationServer,
    failure::{Failure, Result},
    grant::ENDED,
    now,
    seal::{Purpose, digest},
};
use crate::http::{Credentials, Rejection, Verifier};

impl AuthorizationServer {
    /// Returns true for one of this server's access tokens, even one that no longer works.
    pub(in crate::http::auth) fn has_issued(&self, token: &str) -> bool {
        self.keys.open::<String>(Purpose::AccessToken, token).is_some()
    }
}

#[async_trait]
impl Verifier for AuthorizationServer {
    /// It reads the grant for each request, so that a revocation takes effect at once.
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let invalid = |text: &str| Rejection::Invalid(text.to_owned());
        let id: Option<String> = self.keys.open(Purpose::AccessToken, credentials.token());
        let id = id.ok_or_else(|| Rejection::Foreign("The credentials are not valid.".into()))?;
        let grant = self.records.grant(&id).await.map_err(|failure| match failure {
            Failure::Refused(_, description) => invalid(description),
            Failure::Unavailable(cause) => Rejection::Unavailable(cause),
        })?;
        let presented = digest(credentials.token());
        let token = grant.access_tokens.into_iter().find(|token| token.digest == presented);
        let token = token.filter(|token| now() < token.expires_at);
        let token = token.ok_or_else(|| invalid("The token has expired or was revoked."))?;
        if self.rules.exclude(&grant.user) {
            return Err(invalid("This account may no longer use this server."));
        }
        Ok(Caller::new(grant.user.key)
            .with_scopes(token.scopes)
            .with_claims(grant.user.claims)
            .with_expiry(UNIX_EPOCH + Duration::from_secs(token.expires_at)))
    }
}

/// A handler's parameter that gives the user's access token at the provider, to call its API.
///
/// ```
/// use mcp_core::prelude::*;
/// use mcp_transport::http::ProviderToken;
/// # async fn list_repositories(token: &str) -> Result<String> { Ok(String::new()) }
///
/// #[tool]
/// async fn repositories(github: &ProviderToken) -> Result<String> {
///     list_repositories(&github.get().await?).await
/// }
/// ```
///
/// Ask for the API's scopes with [`SignIn::provider_scope`](super::SignIn::provider_scope). The call
/// fails unless the caller has signed in, so a handler that also serves stdio or API keys takes an
/// `Option<&ProviderToken>`.
#[derive(Clone)]
pub struct ProviderToken {
    server: Arc<AuthorizationServer>,
    grant: String,
}

impl ProviderToken {
    /// Returns the token, refreshed if it is about to expire. A long task calls this for each use.
    /// Never put the token into a result.
    ///
    /// # Errors
    ///
    /// If the provider or the store is unavailable, or the sign-in has ended. If the provider
    /// refuses to refresh the token, the sign-in ends, and the client's next request starts another.
    pub async fn get(&self) -> mcp_core::Result<String> {
        let token = self.fresh().await;
        if let Err(Failure::Refused(..)) = token {
            self.server.records.end_grant(&self.grant).await.map_err(for_handler)?;
        }
        token.map_err(for_handler)
    }

    async fn fresh(&self) -> Result<String> {
        let grant = self.server.records.grant(&self.grant).await?;
        if !grant.provider.is_due() {
            return Ok(grant.provider.access);
        }
        if grant.provider.refresh.is_none() {
            return Err(ENDED);
        }
        Ok(self.server.renew(&self.grant, grant.renewals).await?.0.access)
    }

    /// Returns the server and the grant that the request's bearer token names.
    fn named_in(head: &Parts) -> Option<Self> {
        let server = head.extensions.get::<Arc<AuthorizationServer>>()?.clone();
        let (_, token) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        Some(Self { grant: server.keys.open(Purpose::AccessToken, token.trim())?, server })
    }
}

fn for_handler(failure: Failure) -> Error {
    let (_, _, description) = failure.report();
    match failure {
        Failure::Refused(..) => Error::new(description),
        Failure::Unavailable(_) => RpcError::new(RpcError::BUSY, description).into(),
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for ProviderToken {
    async fn from_context(cx: &Context) -> mcp_core::Result<Self> {
        Ok(Self::optional(cx).await?.ok_or("This needs a caller who has signed in.")?)
    }

    async fn optional(cx: &Context) -> mcp_core::Result<Option<Self>> {
        let Some(token) = cx.get::<Arc<Parts>>().and_then(|head| Self::named_in(head)) else {
            return Ok(None);
        };
        // An API key or a layer may have identified the caller, and left the token unchecked.
        let grant = token.server.records.grant(&token.grant).await.map_err(for_handler)?;
        Ok((cx.caller().key() == Some(grant.user.key())).then_some(token))
    }
}

impl fmt::Debug for ProviderToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderToken").finish_non_exhaustive()
    }
}

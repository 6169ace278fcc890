//! Checks tokens by asking their issuer (RFC 7662).

mod cache;
mod endpoint;
mod lookups;

use std::{fmt, sync::Arc, time::Duration};

use mcp_core::{Caller, Runtime, async_trait, serde_json::Value};

use self::{endpoint::IntrospectionClient, lookups::Lookups};
use super::{
    Auth, Credentials, Rejection, Verifier,
    claims::{ClaimSet, LEEWAY},
    jwt::{claimed_issuer, claims_access, invalid, non_access_marker},
};
use crate::{TokioRuntime, issuer::is_same_issuer};

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// What a scope takes in memory beside its text.
const SCOPE_BYTES: usize = 64;

/// Describes an issuer that is asked about each token, by token introspection (RFC 7662). Use it
/// for opaque tokens, or to notice that a token has been revoked. It needs the feature `jwt`.
///
/// ```
/// use mcp_transport::http::{Auth, Introspection};
///
/// # fn example(secret: String) {
/// let issuer = Introspection::new("https://login.example.com", "https://mcp.example.com/mcp");
/// let auth = Auth::new().introspection(issuer.client("mcp-server", secret));
/// # }
/// ```
///
/// The issuer must say that the token is an active access token, with the audience in `aud` and
/// with an `exp`. The caller gets the same key and scopes as from a [`Jwt`](super::Jwt), and
/// handlers read the whole response as [`Claims`](mcp_core::Claims).
///
/// Responses are cached for 30 s, and concurrent requests with one token share one. A request gets
/// 503 while the issuer is down, and if too many unknown tokens have arrived just before.
#[derive(Clone)]
#[must_use]
pub struct Introspection {
    issuer: String,
    audience: String,
    client_id: String,
    secret: String,
    endpoint: Option<String>,
    cache_time: Duration,
    leeway: Duration,
    identity: Option<Vec<String>>,
    allows_untyped: bool,
}

impl Introspection {
    /// Accepts the tokens that `issuer` has made for `audience`, which is usually the URL at which
    /// clients reach this server. Set the [`client`](Self::client) too.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            audience: audience.into(),
            client_id: String::new(),
            secret: String::new(),
            endpoint: None,
            cache_time: Duration::from_secs(30),
            leeway: LEEWAY,
            identity: None,
            allows_untyped: false,
        }
    }

    /// Sets this server's own credentials at the issuer. They are sent by HTTP Basic, or in the form
    /// if the issuer's metadata accepts only that.
    pub fn client(self, id: impl Into<String>, secret: impl AsRef<str>) -> Self {
        // A secret that is read from a file ends in a line break.
        Self { client_id: id.into(), secret: secret.as_ref().trim().to_owned(), ..self }
    }

    /// Asks at this URL. By default it is the `introspection_endpoint` in the issuer's metadata.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets how long a response is reused, and so how long a revoked token may still pass. With
    /// zero, the issuer is asked for each request. Default: 30 s.
    pub fn cache_time(self, time: Duration) -> Self {
        Self { cache_time: time, ..self }
    }

    /// Sets how far the issuer's clock may differ from ours. Default: 5 s.
    pub fn leeway(self, leeway: Duration) -> Self {
        Self { leeway, ..self }
    }

    /// Sets the members that identify a caller, as [`Jwt::identity_claims`](super::Jwt::identity_claims) does.
    pub fn identity_claims(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { identity: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Accepts a response that has no `token_type`, which by default is refused because it may
    /// describe a refresh token. Use it only if the issuer never gives those this server's `aud`.
    pub fn allow_untyped(self) -> Self {
        Self { allows_untyped: true, ..self }
    }

    fn into_verifier(self) -> Result<IntrospectionVerifier, String> {
        if self.issuer.trim().is_empty() || self.audience.trim().is_empty() {
            return Err(
                "an `Introspection` needs an issuer and an audience, and one is empty".into()
            );
        }
        if self.client_id.trim().is_empty() || self.secret.is_empty() {
            return Err("an `Introspection` needs a `client` with an id and a secret".to_owned());
        }
        if self.identity.as_ref().is_some_and(Vec::is_empty) {
            return Err("`identity_claims` is empty, so all callers would be one".to_owned());
        }
        let lookups = Lookups::new(self.cache_time);
        Ok(IntrospectionVerifier { client: Arc::new(IntrospectionClient::new(self)?), lookups })
    }

    /// Returns the caller that an introspection response describes.
    fn caller(&self, response: &Value) -> Result<Caller, Rejection> {
        if response["active"] != true {
            // The token may be another verifier's, whose cause is then the better one.
            return Err(Rejection::Foreign("The token is unknown, expired or revoked.".to_owned()));
        }
        let issuer = &response["iss"];
        if !issuer.is_null() && !issuer.as_str().is_some_and(|it| is_same_issuer(it, &self.issuer))
        {
            return Err(invalid("The token is from another issuer (`iss`)."));
        }
        let claims = ClaimSet(response);
        claims.check_bearer()?;
        // `token_type_hint` is only a hint, so an issuer describes its refresh tokens too.
        let is_access =
            claims_access(response) || (self.allows_untyped && response["token_type"].is_null());
        if let Some(marker) = non_access_marker(&Value::Null, response) {
            return Err(invalid(format!("The token is not an access token (`{marker}`).")));
        }
        if !is_access {
            return Err(invalid("The issuer does not call this a bearer token (`token_type`)."));
        }
        if !claims.is_for(&self.audience) {
            return Err(invalid("The token is for another audience (`aud`)."));
        }
        Ok(Caller::new(claims.caller_key(&self.issuer, self.identity.as_deref())?)
            .with_expiry(claims.expiry(TokioRuntime::current().now(), self.leeway)?)
            .with_scopes(claims.scopes()))
    }
}

impl fmt::Debug for Introspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Introspection")
            .field("issuer", &self.issuer)
            .field("audience", &self.audience)
            .finish_non_exhaustive()
    }
}

impl Auth {
    /// Accepts the tokens for which an issuer vouches. As with [`jwt`](Self::jwt), the issuer and the
    /// audience go into the server's metadata.
    ///
    /// The issuer sees each token that no key or earlier verifier has accepted, except for a JWT that
    /// names another issuer. So add this verifier last.
    pub fn introspection(self, introspection: Introspection) -> Self {
        let verifier = introspection.clone().into_verifier();
        self.issuer_verifier(&introspection.issuer, &introspection.audience, verifier)
    }
}

struct IntrospectionVerifier {
    client: Arc<IntrospectionClient>,
    lookups: Arc<Lookups>,
}

#[async_trait]
impl Verifier for IntrospectionVerifier {
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let token = credentials.token();
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Rejection::Foreign(format!("The token has over {MAX_TOKEN_BYTES} bytes.")));
        }
        // One issuer must not learn the tokens of another.
        if claimed_issuer(token)
            .is_some_and(|it| !is_same_issuer(&it, &self.client.settings.issuer))
        {
            return Err(Rejection::Foreign("The token is from another issuer (`iss`).".to_owned()));
        }
        let ask = || {
            let (client, token) = (self.client.clone(), token.to_owned());
            async move {
                let response = client.introspect(&token).await.map_err(Rejection::Unavailable)?;
                let caller = client.settings.caller(&response)?;
                let scopes = ClaimSet(&response).scopes().map(|scope| scope.len() + SCOPE_BYTES);
                let bytes = response.to_string().len()
                    + caller.key().map_or(0, str::len)
                    + scopes.sum::<usize>();
                Ok((caller.with_claims(response), bytes))
            }
        };
        self.lookups.verdict(token, ask).await
    }
}

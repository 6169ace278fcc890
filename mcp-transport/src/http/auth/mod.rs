//! Authorization over HTTP: API keys, the resource server of OAuth 2.1, and signing in.

mod challenge;
mod check;
#[cfg(feature = "jwt")]
mod claims;
mod credentials;
#[cfg(feature = "jwt")]
mod introspection;
#[cfg(feature = "jwt")]
mod jwt;
#[cfg(feature = "sign-in")]
pub(crate) mod sign_in;

use std::{fmt, sync::Arc};

use mcp_core::{Caller, async_trait};

pub(super) use self::challenge::{Challenger, WELL_KNOWN};
pub use self::credentials::Credentials;
#[cfg(feature = "jwt")]
pub use self::{introspection::Introspection, jwt::Jwt};

/// How callers authenticate. Every route requires it, except the health check, CORS preflights,
/// public metadata and the routes of a sign-in. An invalid setting is reported when serving starts.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// use mcp_transport::http::Auth;
///
/// mcp_transport::run(server).auth(Auth::new().api_key(std::env::var("API_KEY")?)).await?;
/// # Ok(()) }
/// ```
///
/// Methods can be combined: API keys are tried first, and then the verifiers in order.
#[derive(Clone, Default)]
#[must_use]
pub struct Auth {
    /// The SHA-256 of each key, so that the time of a comparison does not reveal a key's length.
    keys: Vec<([u8; 32], Caller)>,
    key_header: Option<String>,
    verifiers: Vec<Arc<dyn Verifier>>,
    trusts_layers: bool,
    resource: Option<String>,
    issuers: Vec<String>,
    scopes: Vec<String>,
    /// An issuer, and what it wants before the name of each scope that a client asks for.
    scope_prefix: Option<(String, String)>,
    implied: Vec<(String, Vec<String>)>,
    settings_error: Option<String>,
    #[cfg(feature = "sign-in")]
    sign_in: Option<Arc<sign_in::SignIn>>,
    /// What `sign_in` becomes when serving starts.
    #[cfg(feature = "sign-in")]
    pub(super) authorization_server: Option<Arc<sign_in::AuthorizationServer>>,
}

/// Identifies the caller of a bearer token that API keys, JWTs and introspection do not cover.
///
/// ```
/// use mcp_core::{Caller, async_trait};
/// use mcp_transport::http::{Auth, Credentials, Rejection, Verifier};
///
/// struct Sessions;
/// # impl Sessions { async fn user_of(&self, _: &str) -> std::io::Result<Option<String>> { Ok(None) } }
///
/// #[async_trait]
/// impl Verifier for Sessions {
///     async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
///         let user = self.user_of(credentials.token()).await;
///         let user = user.map_err(|error| Rejection::Unavailable(error.to_string()))?;
///         let user = user.ok_or_else(|| Rejection::Invalid("The token is unknown.".into()))?;
///         Ok(Caller::new(user).with_scopes(["notes:read"]))
///     }
/// }
///
/// let auth = Auth::new().verifier(Sessions);
/// ```
#[async_trait]
pub trait Verifier: Send + Sync + 'static {
    /// Checks the token, including that it was issued for this server. It runs for each request.
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection>;
}

/// Why a [`Verifier`] rejects a token. The text must not contain the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// The token is invalid. The client gets 401 and this text.
    #[error("{0}")]
    Invalid(String),
    /// The token is of a kind or an issuer that this verifier does not know. The client gets 401,
    /// with this text only if no other verifier returns a more specific rejection.
    #[error("{0}")]
    Foreign(String),
    /// The token cannot be checked at the moment. The client gets 503, and this text is logged.
    #[error("{0}")]
    Unavailable(String),
}

impl Auth {
    /// Creates an `Auth` that accepts nobody. Add a key or a verifier, or serving fails to start.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts `key` as a bearer token of the caller `api-key`, who has all scopes. All such keys
    /// name the same caller, so one key can replace another.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        self.api_key_for(key, Caller::new("api-key").with_all_scopes())
    }

    /// Accepts `key` as a bearer token of `caller`.
    pub fn api_key_for(mut self, key: impl AsRef<str>, caller: Caller) -> Self {
        // A key that is read from a file ends in a line break, and no header could carry that.
        let key = key.as_ref().trim();
        let digest = check::digest(key.as_bytes());
        let error = if key.is_empty() {
            Some("an API key is empty")
        } else if key.chars().any(char::is_control) {
            Some("an API key has a line break or another control character")
        } else if self.keys.iter().any(|(known, owner)| *known == digest && *owner != caller) {
            Some("two callers have the same API key")
        } else {
            None
        };
        self.settings_error = self.settings_error.or(error.map(String::from));
        self.keys.push((digest, caller));
        self
    }

    /// Also accepts API keys in this header, such as `X-API-Key`.
    pub fn api_key_header(self, name: impl Into<String>) -> Self {
        Self { key_header: Some(name.into()), ..self }
    }

    /// Adds a verifier for bearer tokens.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.verifiers.push(Arc::new(verifier));
        self
    }

    /// Accepts a request whose extensions have a [`Caller`] that is not anonymous. Use it in an
    /// application whose own layers check credentials.
    pub fn trust_layers(self) -> Self {
        Self { trusts_layers: true, ..self }
    }

    /// Adds an authorization server from which clients get tokens. The server then publishes its
    /// protected resource metadata (RFC 9728), and its challenges point to that.
    pub fn authorization_server(mut self, issuer: impl Into<String>) -> Self {
        let issuer = issuer.into();
        if !self.issuers.contains(&issuer) {
            self.issuers.push(issuer);
        }
        self
    }

    /// Sets the URL at which clients reach this server, such as `https://mcp.example.com/mcp`. By
    /// default it is built from each request's `Host`, with `https` unless that is loopback, and
    /// from [`Config::paths`](super::Config::paths), which can be wrong for a mounted endpoint.
    pub fn resource(self, url: impl Into<String>) -> Self {
        Self { resource: Some(url.into()), ..self }
    }

    /// Requires `scope` for every request. Clients request these scopes when they first sign in.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Grants all scopes in `narrow` to every caller who has the scope `broad`.
    pub fn scope_implies(
        mut self,
        broad: impl Into<String>,
        narrow: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.implied.push((broad.into(), narrow.into_iter().map(Into::into).collect()));
        self
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auth")
            .field("keys", &self.keys.len())
            .field("issuers", &self.issuers)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

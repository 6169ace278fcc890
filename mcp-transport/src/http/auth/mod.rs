//! Who may call over HTTP: API keys, and the resource server of OAuth 2.1.

mod challenge;
mod check;
mod credentials;
#[cfg(feature = "jwt")]
mod jwt;

use std::{fmt, sync::Arc};

use mcp_core::{Caller, async_trait};

pub(super) use self::challenge::{Challenger, WELL_KNOWN};
pub use self::credentials::Credentials;
#[cfg(feature = "jwt")]
pub use self::jwt::Jwt;

/// How callers prove who they are. Every route needs that, apart from health, preflight and the
/// public metadata. A wrong setting is reported when serving starts.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// use mcp_transport::http::Auth;
///
/// mcp_transport::run(server).auth(Auth::new().api_key(std::env::var("API_KEY")?)).await?;
/// # Ok(()) }
/// ```
///
/// Several ways can be set at once: keys are tried first, and then the verifiers in order.
#[derive(Clone, Default)]
#[must_use]
pub struct Auth {
    /// The SHA-256 of each key, so that comparing takes as long for any length.
    keys: Vec<([u8; 32], Caller)>,
    key_header: Option<String>,
    verifiers: Vec<Arc<dyn Verifier>>,
    trusts_layers: bool,
    resource: Option<String>,
    issuers: Vec<String>,
    scopes: Vec<String>,
    implied: Vec<(String, Vec<String>)>,
    fault: Option<String>,
}

/// Says whose bearer token this is, for tokens that are neither keys nor JWTs.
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
    /// Checks the token, which must have been issued for this very server. It runs for each request.
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection>;
}

/// Why a [`Verifier`] does not take a token. No text may repeat the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// The token is no good. The client gets 401 and this text.
    #[error("{0}")]
    Invalid(String),
    /// It is not of the kind or the issuer that this verifier knows. The client gets 401, with this
    /// text only if no other verifier has more to say.
    #[error("{0}")]
    Foreign(String),
    /// It cannot be checked now. The client gets 503, and the log gets this text.
    #[error("{0}")]
    Unavailable(String),
}

impl Auth {
    /// One that nobody passes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes `key` as a bearer token. Whoever has it is the caller `api-key`, with all scopes, so
    /// a second key can take over from the first.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        self.api_key_for(key, Caller::new("api-key").with_all_scopes())
    }

    /// Takes `key` as a bearer token of `caller`.
    pub fn api_key_for(mut self, key: impl AsRef<str>, caller: Caller) -> Self {
        // A key that is read from a file ends in a line break, and no header could carry that.
        let key = key.as_ref().trim();
        let digest = check::digest(key.as_bytes());
        let fault = match key {
            "" => Some("an API key is empty"),
            _ if key.chars().any(char::is_control) => {
                Some("an API key has a line break or another control character")
            }
            _ => self
                .keys
                .iter()
                .any(|(known, owner)| *known == digest && *owner != caller)
                .then_some("two callers have the same API key"),
        };
        self.fault = self.fault.or(fault.map(String::from));
        self.keys.push((digest, caller));
        self
    }

    /// Takes API keys in this header too, such as `X-API-Key`.
    pub fn api_key_header(self, name: impl Into<String>) -> Self {
        Self { key_header: Some(name.into()), ..self }
    }

    /// Has `verifier` check bearer tokens.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.verifiers.push(Arc::new(verifier));
        self
    }

    /// Takes a request whose extensions have a [`Caller`] that is not anonymous, for an
    /// application whose own layers check credentials.
    pub fn trust_layers(self) -> Self {
        Self { trusts_layers: true, ..self }
    }

    /// Names an authorization server at which clients get tokens. With one, the server publishes
    /// its protected-resource metadata, and its challenges point there.
    pub fn authorization_server(mut self, issuer: impl Into<String>) -> Self {
        let issuer = issuer.into();
        if !self.issuers.contains(&issuer) {
            self.issuers.push(issuer);
        }
        self
    }

    /// Sets the URL under which clients reach this server, such as `https://mcp.example.com/mcp`.
    /// By default it is made from each request's `Host`, with `https` unless that is loopback, and
    /// from [`Config::paths`](super::Config::paths), which a mounted endpoint may not be at.
    pub fn resource(self, url: impl Into<String>) -> Self {
        Self { resource: Some(url.into()), ..self }
    }

    /// Has every request need `scope`. Clients ask for these when they first sign in.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Gives whoever has the scope `broad` all of `narrow` too.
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

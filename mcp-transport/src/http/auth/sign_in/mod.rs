//! Makes the server the authorization server of its own clients, while users sign in at a provider.
//!
//! Nothing is stored until the provider has named a user who may enter. Before that, a registration
//! lives in its sealed client id, and a sign-in in a sealed form and then a sealed cookie.

mod allow;
mod authorize;
mod bearer;
mod callback;
mod clients;
mod cookies;
mod documents;
mod failure;
mod form;
mod grant;
mod page;
mod provider;
mod records;
mod redirect;
mod renewal;
mod routes;
mod scopes;
mod seal;
mod server;
mod storage;
mod token;
mod user;

use std::{
    fmt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use mcp_core::{Runtime, backend::Store};

pub(crate) use self::storage::FOLDER_VARIABLE;
pub use self::{bearer::ProviderToken, provider::Endpoints, user::User};
pub(in crate::http) use self::{routes::SignInRoute, server::AuthorizationServer};
use super::Auth;
use crate::{TokioRuntime, connect::Reach};

/// Lets users sign in with Google, GitHub, Entra ID or another provider. It needs the feature
/// `sign-in`.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server, id: &str, secret: &str) -> mcp_core::Result<()> {
/// use mcp_transport::http::SignIn;
///
/// let sign_in = SignIn::google(id, secret).allow_domain("example.com");
/// mcp_transport::run(server).auth(sign_in.at("https://mcp.example.com")).await?;
/// # Ok(()) }
/// ```
///
/// At the provider, register the redirect URI `https://mcp.example.com/oauth/callback`. Clients
/// register with this server, and get its own tokens. Nobody may enter until an `allow` method
/// names them, and a user who matches any one rule may. An invalid setting is reported when
/// serving starts.
#[derive(Clone)]
#[must_use]
pub struct SignIn {
    public_url: String,
    provider: provider::Settings,
    rules: allow::Rules,
    scopes: scopes::Scopes,
    store: Option<Arc<dyn Store>>,
    folder: Option<PathBuf>,
    keys: Option<String>,
    token_time: Duration,
    sign_in_time: Duration,
    reach: Option<Reach>,
}

impl SignIn {
    fn new(provider: provider::Settings) -> Self {
        Self {
            public_url: String::new(),
            provider,
            rules: allow::Rules::default(),
            scopes: scopes::Scopes::default(),
            store: None,
            folder: None,
            keys: None,
            token_time: Duration::from_secs(60 * 60),
            sign_in_time: Duration::from_secs(30 * 24 * 60 * 60),
            reach: None,
        }
    }

    /// Returns the [`Auth`] of a server that clients reach below `public_url`, such as
    /// `https://mcp.example.com` or `https://example.com/tools`. It needs `https`, except on loopback.
    ///
    /// That URL is the issuer of the server's tokens. The resource is the same URL with one of the
    /// [`Config::paths`](crate::http::Config::paths), unless [`Auth::resource`] names another. If
    /// `public_url` already ends in such a path, that path is left out of the issuer.
    pub fn at(self, public_url: impl Into<String>) -> Auth {
        let settings = Self { public_url: public_url.into(), ..self };
        Auth { sign_in: Some(Arc::new(settings)), ..Auth::new() }
    }

    /// Keeps the database and its key in `folder`, unless `MCP_SIGN_IN_DIR` names another. Default:
    /// a folder in `$XDG_STATE_HOME/tenon` or `~/.local/state/tenon`, named after the public URL.
    ///
    /// A server with a [`backend`](crate::http::Config::backend) uses that, and no folder.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Keeps sign-ins in `store`, instead of the backend or a folder. It needs
    /// [`sealing_keys`](Self::sealing_keys) or `MCP_STATE_KEY`.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Sets the keys that encrypt records, tokens and client ids: 64 hex digits each, separated by
    /// commas. The first one seals, and any of them opens. Default: `MCP_STATE_KEY`, or else a key
    /// that is created in the [`folder`](Self::folder).
    pub fn sealing_keys(self, keys: impl Into<String>) -> Self {
        Self { keys: Some(keys.into()), ..self }
    }

    /// Sets how long an access token lasts, and so how soon the server notices that the provider
    /// has removed a user. Default: 1 hour.
    pub fn token_time(self, time: Duration) -> Self {
        Self { token_time: time, ..self }
    }

    /// Sets how long a client can refresh its tokens before the user must sign in again. Default:
    /// 30 days. It is at most a day if the provider offers no way to ask about the user again.
    pub fn sign_in_time(self, time: Duration) -> Self {
        Self { sign_in_time: time, ..self }
    }

    /// Sets the networks from which Client ID Metadata Documents are fetched. Default:
    /// [`Reach::Public`], or [`Reach::Loopback`] if the public URL is on loopback.
    ///
    /// Setting [`Reach::Loopback`] here also allows `http` on loopback, to develop a client.
    pub fn reach(self, reach: Reach) -> Self {
        Self { reach: Some(reach), ..self }
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").field("provider", &self.provider.name()).finish_non_exhaustive()
    }
}

/// Returns the seconds since 1970.
fn now() -> u64 {
    TokioRuntime::current().now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

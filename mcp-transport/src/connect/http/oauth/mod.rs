//! The client's side of OAuth 2.1.

mod account;
mod assertion;
mod challenge;
mod code_flow;
mod departures;
mod discovery;
mod dpop;
mod enterprise;
mod entry;
mod file;
mod identity;
mod login;
mod loopback;
pub(crate) mod reach;
mod record;
mod registration;
mod renew;
mod revocation;
mod silent_grant;
mod store;
mod token;
mod token_response;

use std::{fmt, sync::Arc};

use mcp_core::{BoxFuture, client::ClientError};

pub(super) use self::login::Login;
pub use self::{
    assertion::Assertion, enterprise::IdentityProvider, file::FileStore, identity::OAuthClient,
    reach::Reach, revocation::Revocation, store::TokenStore,
};
use super::Http;

type Result<T, E = ClientError> = std::result::Result<T, E>;
type Callback<T> = Arc<dyn Fn(String) -> BoxFuture<'static, mcp_core::Result<T>> + Send + Sync>;

/// Settings for getting OAuth tokens when a server asks for them. It needs the feature `oauth`.
///
/// ```
/// use mcp_transport::connect::{FileStore, Http, OAuth};
///
/// let login = OAuth::user("My host").store(FileStore::in_home(".my-host/tokens"));
/// let server = Http::new("https://mcp.example.com/mcp").oauth(login);
/// ```
///
/// The client finds the authorization server, registers if it must, refreshes its token, and asks
/// for further scopes when a call needs them. A wrong setting is reported when it is first needed.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    flow: Flow,
    client: Option<OAuthClient>,
    metadata_document: Option<String>,
    issuer: Option<String>,
    scopes: Vec<String>,
    redirect_uri: Option<String>,
    page: LoginPage,
    store: Option<Arc<dyn TokenStore>>,
    reach: Option<Reach>,
    requires_dpop: bool,
    assumes_pkce: bool,
    omits_resource: bool,
}

/// For whom the client acts, which decides its grant.
#[derive(Debug, Clone)]
enum Flow {
    /// Holds the application's name, as the user sees it.
    User(String),
    Machine,
    Workload(Assertion),
    Enterprise(Box<IdentityProvider>),
}

/// How the user gets to the login page, and how the authorization response comes back.
#[derive(Clone)]
enum LoginPage {
    Browser,
    OnLogin(Callback<()>),
    OwnRedirect(Callback<String>),
}

impl OAuth {
    /// Acts for a user, who logs in with the system's browser and sees the application as `name`.
    pub fn user(name: impl Into<String>) -> Self {
        Self::new(Flow::User(name.into()), None)
    }

    /// Acts without a user, by the client credentials grant: `client` needs a secret or a private
    /// key. Set its [`issuer`](Self::issuer) too.
    pub fn machine(client: OAuthClient) -> Self {
        Self::new(Flow::Machine, Some(client))
    }

    /// Acts as a workload, which presents a JWT from its platform and needs no registered client
    /// (workload identity federation). Set its [`issuer`](Self::issuer) too.
    pub fn workload(assertion: Assertion) -> Self {
        Self::new(Flow::Workload(assertion), None)
    }

    /// Acts for a user who has signed in at `provider`, without a login page (enterprise-managed
    /// authorization). `client` is the application as the MCP server's authorization server knows
    /// it. Set that [`issuer`](Self::issuer) too.
    pub fn enterprise(client: OAuthClient, provider: IdentityProvider) -> Self {
        Self::new(Flow::Enterprise(Box::new(provider)), Some(client))
    }

    fn new(flow: Flow, client: Option<OAuthClient>) -> Self {
        Self {
            flow,
            client,
            metadata_document: None,
            issuer: None,
            scopes: Vec::new(),
            redirect_uri: None,
            page: LoginPage::Browser,
            store: None,
            reach: None,
            requires_dpop: false,
            assumes_pkce: false,
            omits_resource: false,
        }
    }

    /// Uses a client that was registered beforehand. Set its [`issuer`](Self::issuer) too.
    pub fn client(self, client: OAuthClient) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Uses the `https` URL of your Client ID Metadata Document as the client's id, wherever the
    /// authorization server supports that. Elsewhere the client registers itself.
    pub fn metadata_document(self, url: impl Into<String>) -> Self {
        Self { metadata_document: Some(url.into()), ..self }
    }

    /// Accepts only this authorization server. Write its identifier as its metadata does.
    ///
    /// A client with a secret, a key or an [`Assertion`] needs this. By default a client uses the
    /// first authorization server that the MCP server names.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes in place of those in the server's metadata. Those that a challenge
    /// names are still added.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Accepts only tokens that are bound to a key of the client (DPoP, RFC 9449). By default the
    /// client uses DPoP only if the server requires it.
    ///
    /// Each login gets a new key, which is kept with its tokens, in the [`store`](Self::store) too.
    pub fn dpop(self) -> Self {
        Self { requires_dpop: true, ..self }
    }

    /// Keeps tokens and registrations in `store`. By default they are only in memory.
    pub fn store(self, store: impl TokenStore) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Sets where the URLs that a server names may lead. Default: [`Reach::Loopback`] for a server
    /// whose own URL is on loopback, and [`Reach::Public`] for any other.
    pub fn reach(self, reach: Reach) -> Self {
        Self { reach: Some(reach), ..self }
    }

    /// Listens for the browser at this loopback URL, such as `http://127.0.0.1:3000/callback`.
    /// By default that is `/callback` on a free port of 127.0.0.1.
    pub fn redirect_uri(self, uri: impl Into<String>) -> Self {
        Self { redirect_uri: Some(uri.into()), ..self }
    }

    /// Calls `show` with the URL of the login page, instead of opening the system's browser. The
    /// client still listens for the redirect. An error from `show` ends the login.
    pub fn on_login<F>(self, show: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = mcp_core::Result<()>> + Send + 'static,
    {
        Self { page: LoginPage::OnLogin(Arc::new(move |url| Box::pin(show(url)))), ..self }
    }

    /// Lets the application receive the redirect itself, at the `https` or loopback URL `uri`.
    /// `visit` brings the user to the login page, and returns the URL that they were redirected to.
    pub fn own_redirect<F>(
        self,
        uri: impl Into<String>,
        visit: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = mcp_core::Result<String>> + Send + 'static,
    {
        let page = LoginPage::OwnRedirect(Arc::new(move |url| Box::pin(visit(url))));
        Self { page, ..self.redirect_uri(uri) }
    }

    /// Returns true if the client has a secret or a key, but no issuer to which they are limited.
    fn has_unbound_credentials(&self) -> bool {
        let is_confidential =
            |client: &OAuthClient| !matches!(client.credential, identity::Credential::None);
        self.issuer.is_none() && self.client.as_ref().is_some_and(is_confidential)
    }

    /// Returns true if the client has an assertion, but no issuer to which it is limited.
    fn has_unbound_assertion(&self) -> bool {
        self.issuer.is_none() && matches!(self.flow, Flow::Workload(_) | Flow::Enterprise(_))
    }

    /// Returns the application's name, if its user logs in on a page.
    fn name(&self) -> Option<&str> {
        if let Flow::User(name) = &self.flow { Some(name) } else { None }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("flow", &self.flow)
            .field("client", &self.client)
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}

impl Http {
    /// Uses `oauth` to get tokens, unless an `Authorization` header is set. Clones share tokens.
    pub fn oauth(self, oauth: OAuth) -> Self {
        // A wrong URL is reported on connecting.
        let login = self.url().ok().map(|url| Arc::new(Login::new(oauth, url)));
        Self { login, ..self }
    }
}

/// Returns the error for a failure that a retry will not fix.
fn failed(cause: impl Into<String>) -> ClientError {
    ClientError::unauthorized(cause)
}

/// Returns the error for a failure that a retry may fix. The call has not run.
fn unavailable(cause: impl Into<String>) -> ClientError {
    ClientError::lost(cause).unsent()
}

//! Names the provider at which users sign in.

use reqwest::Url;

use crate::http::SignIn;

const GOOGLE: &str = "https://accounts.google.com";
const GITHUB: &str = "https://github.com";
const ENTRA: &str = "https://login.microsoftonline.com";

#[derive(Clone)]
pub(in crate::http::auth::sign_in) enum Kind {
    OpenId,
    Google,
    GitHub,
    /// With a tenant's id, or a name for many tenants.
    Entra(String),
    Explicit(Endpoints),
}

#[derive(Clone)]
pub(in crate::http::auth::sign_in) struct Settings {
    pub kind: Kind,
    /// The issuer, or the URL below which a preset has its endpoints.
    pub(super) url: String,
    pub client_id: String,
    pub(super) client_secret: String,
    pub(super) scopes: Vec<String>,
    pub(super) parameters: Vec<(String, String)>,
}

impl Settings {
    /// Returns what users call the provider.
    pub fn name(&self) -> String {
        match self.kind {
            Kind::Google => "Google".to_owned(),
            Kind::GitHub => "GitHub".to_owned(),
            Kind::Entra(_) => "Microsoft".to_owned(),
            _ => Url::parse(&self.url).map(|url| url.authority().to_owned()).unwrap_or_default(),
        }
    }
}

/// The endpoints of a provider that has no OpenID discovery, for [`SignIn::endpoints`].
///
/// ```
/// use mcp_transport::http::{Endpoints, SignIn};
///
/// let endpoints = Endpoints::new("https://id.example.com/authorize", "https://id.example.com/token")
///     .user_info("https://api.example.com/me")
///     .subject_claim("id");
/// let sign_in = SignIn::endpoints(endpoints, "id", "secret").provider_scope("profile");
/// ```
///
/// It needs [`user_info`](Self::user_info), [`id_tokens`](Self::id_tokens) or both. An address
/// counts as verified only if the provider sends `email_verified` with `email`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Endpoints {
    pub(super) authorization: String,
    pub(super) token: String,
    pub(super) user_info: Option<String>,
    /// The issuer of ID tokens, and the URL of its keys.
    pub(super) id_tokens: Option<(String, String)>,
    pub(super) subject_claim: String,
    pub(super) has_secret_in_body: bool,
}

impl Endpoints {
    /// Names the authorization endpoint and the token endpoint.
    pub fn new(authorization: impl Into<String>, token: impl Into<String>) -> Self {
        Self {
            authorization: authorization.into(),
            token: token.into(),
            user_info: None,
            id_tokens: None,
            subject_claim: "sub".to_owned(),
            has_secret_in_body: false,
        }
    }

    /// Names the URL that describes the bearer of an access token, as a JSON object.
    pub fn user_info(self, url: impl Into<String>) -> Self {
        Self { user_info: Some(url.into()), ..self }
    }

    /// Asks for ID tokens, which must be from `issuer`, and signed with a key at `keys_url`.
    pub fn id_tokens(self, issuer: impl Into<String>, keys_url: impl Into<String>) -> Self {
        Self { id_tokens: Some((issuer.into(), keys_url.into())), ..self }
    }

    /// Names the claim that identifies a user for ever. Default: `sub`.
    pub fn subject_claim(self, name: impl Into<String>) -> Self {
        Self { subject_claim: name.into(), ..self }
    }

    /// Sends the client's secret in the request's body, instead of by HTTP Basic.
    pub fn secret_in_body(self) -> Self {
        Self { has_secret_in_body: true, ..self }
    }
}

pub(in crate::http::auth::sign_in) fn is_tenant_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

impl SignIn {
    fn with(kind: Kind, url: &str, id: impl Into<String>, secret: impl Into<String>) -> Self {
        // A value that is read from a file ends in a line break.
        Self::new(Settings {
            kind,
            url: url.trim().to_owned(),
            client_id: id.into().trim().to_owned(),
            client_secret: secret.into().trim().to_owned(),
            scopes: Vec::new(),
            parameters: Vec::new(),
        })
    }

    /// Uses the provider whose OpenID discovery is below `issuer`, with the id and the secret of the
    /// client that you have registered there.
    ///
    /// `https://accounts.google.com`, `https://github.com` and
    /// `https://login.microsoftonline.com/TENANT/v2.0` give the ready settings for those.
    pub fn openid(
        issuer: impl AsRef<str>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let url = issuer.as_ref().trim().trim_end_matches('/');
        let tenant =
            url.strip_prefix(ENTRA).and_then(|it| it.strip_prefix('/')?.strip_suffix("/v2.0"));
        match (url, tenant) {
            (GOOGLE, _) => Self::google(client_id, client_secret),
            (GITHUB, _) => Self::github(client_id, client_secret),
            (_, Some(tenant)) => Self::entra(tenant, client_id, client_secret),
            _ => Self::with(Kind::OpenId, issuer.as_ref(), client_id, client_secret),
        }
    }

    /// Uses Google, with an OAuth client of the type "Web application".
    pub fn google(client_id: impl Into<String>, client_secret: impl Into<String>) -> Self {
        Self::with(Kind::Google, GOOGLE, client_id, client_secret)
    }

    /// Uses GitHub, with an OAuth app or a GitHub App.
    pub fn github(client_id: impl Into<String>, client_secret: impl Into<String>) -> Self {
        Self::with(Kind::GitHub, GITHUB, client_id, client_secret)
    }

    /// Uses Microsoft Entra ID. `tenant` is a tenant's id, or `organizations`, `common` or
    /// `consumers` for an application that serves many.
    pub fn entra(
        tenant: impl AsRef<str>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let tenant = tenant.as_ref().trim().to_ascii_lowercase();
        Self::with(Kind::Entra(tenant), ENTRA, client_id, client_secret)
    }

    /// Uses an OAuth provider that has no OpenID discovery.
    pub fn endpoints(
        endpoints: Endpoints,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
    ) -> Self {
        let url = endpoints.authorization.clone();
        Self::with(Kind::Explicit(endpoints), &url, client_id, client_secret)
    }

    /// Moves Google, GitHub or Entra ID to another URL: GitHub Enterprise, a national cloud such as
    /// `https://login.microsoftonline.us`, or a mock.
    pub fn provider_url(mut self, url: impl AsRef<str>) -> Self {
        self.provider.url = url.as_ref().trim().trim_end_matches('/').to_owned();
        self
    }

    /// Also asks the provider for `scope`, for handlers that call its API with a
    /// [`ProviderToken`](crate::http::ProviderToken).
    pub fn provider_scope(mut self, scope: impl Into<String>) -> Self {
        self.provider.scopes.push(scope.into());
        self
    }

    /// Adds a parameter to the provider's authorization request, such as Auth0's `audience`. A
    /// `prompt` replaces the default one.
    pub fn provider_parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.provider.parameters.push((name.into(), value.into()));
        self
    }
}

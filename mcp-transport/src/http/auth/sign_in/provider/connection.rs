//! Finds a provider's endpoints, and sends requests to them.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header::ACCEPT};
use mcp_core::serde_json::{self, Value};
use reqwest::{Client, RequestBuilder, Url, redirect::Policy};

use super::{Endpoints, Kind, Settings, github, is_tenant_id};
use crate::{
    http::auth::{
        jwt::id_token::IdTokens,
        sign_in::failure::{Failure, Result},
    },
    issuer::{client, document, is_outage, is_same_issuer, secure_url},
    outbound::{client_for, is_loopback, origin, read_limited, root_cause},
    util::excerpt,
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 128 << 10;
const OPENID_SCOPES: [&str; 3] = ["openid", "email", "profile"];
const OFFLINE: &str = "offline_access";

pub(in crate::http::auth::sign_in) struct Connection {
    pub(super) endpoints: Endpoints,
    pub(super) authorization: Url,
    pub(super) token: Remote,
    pub(super) user_info: Option<Remote>,
    pub(super) id_tokens: Option<IdTokens>,
    pub scopes: Vec<String>,
    /// What the provider needs in the authorization request to issue a refresh token.
    pub(super) parameters: &'static [(&'static str, &'static str)],
    /// Whether its authorization responses have `iss` (RFC 9207).
    pub(super) names_issuer: bool,
}

/// An endpoint, with a client that follows no redirect.
pub(super) struct Remote {
    pub url: Url,
    pub http: Client,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Null unless the body is JSON.
    pub body: Value,
}

impl Connection {
    /// Returns `None` for a provider that has discovery.
    pub(super) fn fixed(
        settings: &Settings,
        reads_organizations: bool,
    ) -> Result<Option<Self>, String> {
        let base = &settings.url;
        let connection = match &settings.kind {
            Kind::OpenId | Kind::Google => return Ok(None),
            Kind::GitHub => {
                let scopes = ["user:email", "read:org"];
                Self::new(
                    settings,
                    github::endpoints(base),
                    &scopes[..1 + usize::from(reads_organizations)],
                )
            }
            Kind::Entra(tenant) => {
                let many = ["organizations", "common", "consumers"];
                if !is_tenant_id(tenant) && !many.contains(&tenant.as_str()) {
                    return Err(format!("{tenant:?} is not a tenant's id, which is a GUID"));
                }
                let url = |path| format!("{base}/{tenant}/{path}");
                let endpoints =
                    Endpoints::new(url("oauth2/v2.0/authorize"), url("oauth2/v2.0/token"))
                        .id_tokens(url("v2.0"), url("discovery/v2.0/keys"))
                        .secret_in_body();
                Self::new(settings, endpoints, &[&OPENID_SCOPES[..], &[OFFLINE]].concat())
            }
            Kind::Explicit(Endpoints { user_info: None, id_tokens: None, .. }) => {
                return Err("`Endpoints` needs `user_info` or `id_tokens`".to_owned());
            }
            Kind::Explicit(endpoints) => {
                let scopes = if endpoints.id_tokens.is_some() { &OPENID_SCOPES[..] } else { &[] };
                Self::new(settings, endpoints.clone(), scopes)
            }
        };
        connection.map(Some)
    }

    pub(super) async fn discover(settings: &Settings) -> Result<Self, String> {
        let base = settings.url.trim_end_matches('/');
        let url = secure_url(&format!("{base}/.well-known/openid-configuration"))?;
        let metadata = document(&client(&url)?, &url).await.map_err(|miss| miss.to_string())?;
        let metadata = Value::from(metadata);
        let issuer = metadata["issuer"].as_str().unwrap_or_default();
        if !is_same_issuer(issuer, &settings.url) {
            return Err(format!("{url} is that of the issuer {:?}", excerpt(issuer)));
        }
        let endpoint = |name: &str| {
            let text = metadata[name].as_str().ok_or_else(|| format!("{url} has no `{name}`"))?;
            if is_loopback(&secure_url(text)?) && !is_loopback(&url) {
                return Err(format!("{url} has its `{name}` on loopback"));
            }
            Ok(text)
        };
        let lists = |name: &str, item: &str| {
            metadata[name].as_array().map(|items| items.iter().any(|it| it == item))
        };
        let mut endpoints =
            Endpoints::new(endpoint("authorization_endpoint")?, endpoint("token_endpoint")?)
                .id_tokens(issuer, endpoint("jwks_uri")?);
        if metadata["userinfo_endpoint"].is_string() {
            endpoints = endpoints.user_info(endpoint("userinfo_endpoint")?);
        }
        if lists("token_endpoint_auth_methods_supported", "client_secret_basic") == Some(false) {
            endpoints = endpoints.secret_in_body();
        }
        let mut scopes = OPENID_SCOPES.to_vec();
        scopes.retain(|it| *it == "openid" || lists("scopes_supported", it) != Some(false));
        // Without `prompt=consent`, Google gives a refresh token only at a user's first sign-in, and
        // others ignore `offline_access` (OpenID Connect Core, section 11).
        let mut parameters: &[_] = &[];
        if let Kind::Google = settings.kind {
            parameters = &[("access_type", "offline"), ("prompt", "consent")];
        } else if lists("scopes_supported", OFFLINE) == Some(true) {
            parameters = &[("prompt", "consent")];
            scopes.push(OFFLINE);
        }
        let names_issuer = metadata["authorization_response_iss_parameter_supported"] == true;
        Ok(Self { parameters, names_issuer, ..Self::new(settings, endpoints, &scopes)? })
    }

    fn new(settings: &Settings, endpoints: Endpoints, scopes: &[&str]) -> Result<Self, String> {
        let id_tokens = endpoints.id_tokens.as_ref();
        let id_tokens =
            id_tokens.map(|(issuer, keys)| IdTokens::new(issuer, &settings.client_id, keys));
        let added = settings.scopes.iter().filter(|scope| !scopes.contains(&scope.as_str()));
        Ok(Self {
            authorization: secure_url(&endpoints.authorization)?,
            token: Remote::new(&endpoints.token)?,
            user_info: endpoints.user_info.as_deref().map(Remote::new).transpose()?,
            id_tokens: id_tokens.transpose()?,
            scopes: scopes.iter().map(ToString::to_string).chain(added.cloned()).collect(),
            parameters: &[],
            names_issuer: false,
            endpoints,
        })
    }
}

impl Remote {
    fn new(url: &str) -> Result<Self, String> {
        let url = secure_url(url)?;
        let http = client_for(&url).redirect(Policy::none()).build();
        Ok(Self { url, http: http.map_err(|error| root_cause(&error))? })
    }

    /// Gets the endpoint's URL with `suffix`, as the bearer of `token`.
    pub async fn get(&self, suffix: &str, token: &str) -> Result<Answer> {
        let request = self.http.get(format!("{}{suffix}", self.url)).bearer_auth(token);
        self.send(request.header(ACCEPT, "application/json")).await
    }

    /// Sends a request, with limits on size and time. An outage is an error, and a refusal is not.
    pub async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let broken = |error: reqwest::Error| self.failed(&root_cause(&error.without_url()));
        let response = request.timeout(TIMEOUT).send().await.map_err(broken)?;
        let (status, headers) = (response.status(), response.headers().clone());
        if is_outage(status) {
            return Err(self.failed(&format!("HTTP {status}")));
        }
        let body = read_limited(response, MAX_BYTES).await.map_err(broken)?;
        if body.len() > MAX_BYTES {
            return Err(self.failed(&format!("its answer has more than {MAX_BYTES} bytes")));
        }
        Ok(Answer { status, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }

    pub fn failed(&self, cause: &str) -> Failure {
        let (origin, path) = (origin(&self.url), self.url.path());
        Failure::Unavailable(format!("the request to {origin}{path} failed: {cause}"))
    }
}

//! Checks the settings of a sign-in, and starts the authorization server.

use std::{sync::Arc, time::Duration};

use mcp_core::serde_json::{Value, json};
use reqwest::Url;

use super::{
    SignIn,
    allow::Rules,
    clients::{AUTH_METHODS, GRANT_TYPES},
    cookies::Cookies,
    documents::Documents,
    failure::{Failure, Result},
    form::Form,
    provider::Provider,
    records::Records,
    scopes::Scopes,
    seal::{Keys, digest},
    storage,
};
use crate::{
    http::{Auth, Config},
    issuer::secure_url,
    outbound::{http_url, origin},
};

const MAX_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

pub(in crate::http) struct AuthorizationServer {
    /// The public URL, without a trailing slash.
    pub(super) issuer: String,
    pub(super) origin: String,
    /// The MCP server's name, for the consent page.
    pub(super) name: String,
    /// The URLs by which a client may name this server in `resource`.
    resources: Vec<String>,
    pub(super) provider: Provider,
    pub(super) rules: Rules,
    pub(super) scopes: Scopes,
    pub(super) keys: Keys,
    pub(super) records: Records,
    pub(super) documents: Documents,
    pub(super) cookies: Cookies,
    pub(super) token_time: Duration,
    pub(super) sign_in_time: Duration,
}

/// Returns the URL without the differences that do not matter: the case of the scheme and the host,
/// a default port, and a trailing slash.
fn canonical(url: &str) -> Option<String> {
    Some(http_url(url)?.as_str().trim_end_matches('/').to_owned())
}

impl AuthorizationServer {
    /// If the `Auth` of `config` has a sign-in, starts its server and makes the `Auth` trust that.
    pub fn install(mut config: Config, name: Option<&str>) -> Result<Config, String> {
        let Some(auth) = &config.auth else { return Ok(config) };
        let Some(settings) = &auth.sign_in else { return Ok(config) };
        let server = Self::start(settings, auth, &config, name);
        let server = Arc::new(server.map_err(|cause| format!("the sign-in: {cause}"))?);
        if let Some(auth) = &mut config.auth {
            // Clients take the first issuer.
            auth.issuers.insert(0, server.issuer.clone());
            auth.verifiers.insert(0, server.clone());
            auth.authorization_server = Some(server);
        }
        Ok(config)
    }

    fn start(
        settings: &SignIn,
        auth: &Auth,
        config: &Config,
        name: Option<&str>,
    ) -> Result<Self, String> {
        let url = secure_url(settings.public_url.trim())
            .map_err(|cause| format!("the public URL {cause}"))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err("the public URL has a query or a fragment".to_owned());
        }
        let issuer = issuer_at(&url, auth, config);
        let times = [settings.token_time, settings.sign_in_time];
        if times.iter().any(|time| !(Duration::from_secs(1)..=MAX_TIME).contains(time)) {
            return Err("`token_time` and `sign_in_time` must be from 1 s to 10 years".to_owned());
        }
        let rules = settings.rules.checked(&settings.provider.kind)?;
        let scopes = settings.scopes.with_required(&auth.scopes)?;
        let callback = format!("{issuer}/oauth/callback");
        let provider = Provider::new(&settings.provider, callback, rules.organizations())?;
        let (store, keys) = storage::open(settings, config.backend.as_ref(), &issuer)?;
        // With another provider the grants are missing, so that it never gets the old one's tokens.
        let realm =
            digest(&json!([issuer, provider.issuer, settings.provider.client_id]).to_string());
        let prefix = &issuer[origin(&url).len()..];
        let paths = config.paths.iter().chain(&config.sse_path);
        let resources =
            paths.map(|path| origin(&url) + &with_prefix(prefix, path)).chain([issuer.clone()]);
        Ok(Self {
            resources: resources
                .chain(auth.resource.clone())
                .flat_map(|it| canonical(&it))
                .collect(),
            origin: origin(&url),
            name: name.unwrap_or(url.authority()).to_owned(),
            issuer,
            provider,
            rules,
            scopes,
            records: Records {
                store,
                keys: keys.clone(),
                prefix: format!("sign-in:{}:", &realm[..16]),
            },
            keys,
            documents: Documents::new(settings.reach, &url),
            cookies: Cookies { is_secure: url.scheme() == "https" },
            token_time: settings.token_time,
            sign_in_time: settings.sign_in_time,
        })
    }

    /// Returns the origin of the public URL, and its path without a trailing slash.
    pub fn location(&self) -> (&str, &str) {
        self.issuer.split_at(self.origin.len())
    }

    /// Returns the path at which clients reach one of the paths in the `Config`.
    pub fn public_path(&self, served: &str) -> String {
        with_prefix(self.location().1, served)
    }

    pub(super) fn url_of(&self, endpoint: &str) -> String {
        format!("{}/oauth/{endpoint}", self.issuer)
    }

    /// Tokens work only here, so a client that wants one for another resource is told (RFC 8707).
    pub(super) fn check_resources(&self, form: &Form) -> Result<()> {
        let is_ours = |url| canonical(url).is_some_and(|url| self.resources.contains(&url));
        let refusal = Failure::Refused("invalid_target", "The resource is not this server.");
        form.resources().all(is_ours).then_some(()).ok_or(refusal)
    }

    /// Returns the metadata of RFC 8414.
    pub(super) fn metadata(&self) -> Value {
        let mut metadata = json!({
            "issuer": self.issuer,
            "authorization_endpoint": self.url_of("authorize"),
            "token_endpoint": self.url_of("token"),
            "registration_endpoint": self.url_of("register"),
            "revocation_endpoint": self.url_of("revoke"),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
        });
        // Some clients ask for all that is listed, so the scopes of a step-up are not.
        if !self.scopes.required.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes.required);
        }
        metadata
    }
}

/// A path already has the prefix unless a proxy or a router removes that.
fn with_prefix(prefix: &str, path: &str) -> String {
    let has_prefix = path.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('/'));
    if has_prefix { path.to_owned() } else { format!("{prefix}{path}") }
}

/// An author may well give the URL that clients get, which ends in the endpoint's path.
fn issuer_at(url: &Url, auth: &Auth, config: &Config) -> String {
    let path = url.path().trim_end_matches('/');
    let mut served = config.paths.iter().filter(|_| auth.resource.is_none());
    let prefix = served.find_map(|served| path.strip_suffix(served.trim_end_matches('/')));
    origin(url) + prefix.unwrap_or(path)
}

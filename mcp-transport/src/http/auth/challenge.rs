//! Tells a client how to get credentials: `WWW-Authenticate`, and the metadata of RFC 9728.

use http::{HeaderValue, StatusCode, Uri, header::HOST, request::Parts, uri::Authority};
use mcp_core::{engine::check_scope, serde_json::json};

use super::Auth;
use crate::http::{Config, Response, access::is_loopback_name, config::same_path, respond};

pub(in crate::http) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// Builds the challenges and the metadata for one request, with the URL that its client used.
pub(crate) struct Challenger<'a> {
    config: &'a Config,
    /// The request's `Host` and URI. `None` without authorization, where nothing needs them.
    target: Option<Box<(Option<HeaderValue>, Uri)>>,
}

impl<'a> Challenger<'a> {
    pub fn new(config: &'a Config, head: &Parts) -> Self {
        let target = |_| Box::new((head.headers.get(HOST).cloned(), head.uri.clone()));
        Self { config, target: config.auth.as_ref().map(target) }
    }

    /// Returns the origin and the path of the requested resource, or `None` without an issuer.
    fn resource(&self) -> Option<(&Auth, String, String)> {
        let (host, uri) = self.target.as_deref()?;
        let path = uri.path().strip_prefix(WELL_KNOWN).unwrap_or(uri.path());
        let auth = self.config.auth.as_ref().filter(|auth| !auth.issuers.is_empty())?;
        if let Some(url) = &auth.resource {
            let path_start = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
            return Some((auth, url[..path_start].to_owned(), url[path_start..].to_owned()));
        }
        let mut served = self.config.paths.iter().chain(&self.config.sse_path);
        #[cfg(feature = "sign-in")]
        if let Some(server) = &auth.authorization_server {
            let is_asked =
                |it: &&String| same_path(it, path) || same_path(&server.public_path(it), path);
            let path = server.public_path(served.clone().find(is_asked).or(served.next())?);
            return Some((auth, server.location().0.to_owned(), path));
        }
        let host = host.as_ref().and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.or(uri.authority().cloned())?;
        let scheme = if is_loopback_name(host.host()) { "http" } else { "https" };
        let path = served.clone().find(|known| same_path(known, path)).or(served.next())?;
        Some((auth, format!("{scheme}://{host}"), path.clone()))
    }

    /// Returns a `WWW-Authenticate` value. Besides `extra`, it names the scopes that every request
    /// needs, so that a client which requests exactly the named scopes does not lose those.
    pub fn challenge(&self, error: Option<&str>, extra: &[&str]) -> HeaderValue {
        let metadata = self.metadata_url();
        let required = self.config.auth.as_ref().map_or(&[][..], |auth| &auth.scopes);
        // A handler may have built a scope from a caller's text, so invalid ones are dropped.
        let extra = extra.iter().copied().filter(|scope| {
            check_scope(scope).is_ok() && !required.iter().any(|required| required == scope)
        });
        let scopes = self.advertised(required.iter().map(String::as_str).chain(extra));
        let scope = (!scopes.is_empty()).then(|| scopes.join(" "));
        let parameters = [
            ("error", error),
            ("scope", scope.as_deref()),
            ("resource_metadata", metadata.as_deref()),
        ];
        let mut challenge = "Bearer ".to_owned();
        for (name, value) in parameters {
            challenge.extend(value.map(|value| format!("{name}=\"{value}\", ")));
        }
        (challenge + "realm=\"mcp\"").try_into().unwrap_or(HeaderValue::from_static("Bearer"))
    }

    /// Refuses a caller who lacks one of `scopes`.
    pub(in crate::http) fn insufficient_scope(&self, scopes: &[&str]) -> respond::Refusal {
        let error = mcp_core::jsonrpc::RpcError::insufficient_scope(scopes);
        respond::Refusal::from_error(StatusCode::FORBIDDEN, error)
            .with_challenge(self.challenge(Some("insufficient_scope"), scopes))
    }

    /// Returns `scopes` as the first issuer names them, since clients choose that one by default.
    fn advertised<'s>(&self, scopes: impl Iterator<Item = &'s str>) -> Vec<String> {
        let prefix = self.config.auth.as_ref().and_then(|auth| {
            auth.scope_prefix.as_ref().filter(|(issuer, _)| Some(issuer) == auth.issuers.first())
        });
        let prefix = prefix.map_or("", |(_, prefix)| prefix);
        scopes.map(|scope| [prefix, scope.strip_prefix(prefix).unwrap_or(scope)].concat()).collect()
    }

    fn metadata_url(&self) -> Option<String> {
        let (_, origin, path) = self.resource()?;
        Some(format!("{origin}{WELL_KNOWN}{}", if path == "/" { "" } else { &path }))
    }

    pub fn metadata(&self) -> Response {
        let Some((auth, origin, path)) = self.resource() else {
            let message = "Not found. This MCP server does not use OAuth.";
            return respond::text(StatusCode::NOT_FOUND, message);
        };
        let mut metadata = json!({
            "resource": origin + &path,
            "authorization_servers": auth.issuers,
            "bearer_methods_supported": ["header"],
        });
        if !auth.scopes.is_empty() {
            metadata["scopes_supported"] =
                json!(self.advertised(auth.scopes.iter().map(String::as_str)));
        }
        respond::json(StatusCode::OK, metadata.to_string())
    }
}

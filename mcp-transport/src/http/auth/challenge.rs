//! Tells a client how to get credentials: `WWW-Authenticate`, and the metadata of RFC 9728.

use http::{HeaderValue, StatusCode, Uri, header::HOST, request::Parts, uri::Authority};
use mcp_core::{engine::check_scope, serde_json::json};

use super::Auth;
use crate::http::{Config, Response, access::is_loopback_name, config::same_path, respond};

pub(in crate::http) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The server as one request's client knows it.
pub(crate) struct Challenger<'a> {
    config: &'a Config,
    /// The `Host` and the target. Without authorization nothing needs them.
    asked: Option<Box<(Option<HeaderValue>, Uri)>>,
}

impl<'a> Challenger<'a> {
    pub fn new(config: &'a Config, head: &Parts) -> Self {
        let asked = |_| Box::new((head.headers.get(HOST).cloned(), head.uri.clone()));
        Self { config, asked: config.auth.as_ref().map(asked) }
    }

    /// The origin and the path of the resource that is asked for, if tokens can be had for it.
    fn resource(&self) -> Option<(&Auth, String, String)> {
        let (host, uri) = self.asked.as_deref()?;
        let path = uri.path().strip_prefix(WELL_KNOWN).unwrap_or(uri.path());
        let auth = self.config.auth.as_ref().filter(|auth| !auth.issuers.is_empty())?;
        if let Some(url) = &auth.resource {
            let path_start = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
            return Some((auth, url[..path_start].to_owned(), url[path_start..].to_owned()));
        }
        let host = host
            .as_ref()
            .and_then(|host| Authority::try_from(host.as_bytes()).ok())
            .or(uri.authority().cloned())?;
        let scheme = if is_loopback_name(host.host()) { "http" } else { "https" };
        let mut served = self.config.paths.iter().chain(&self.config.sse_path);
        let path = served.clone().find(|known| same_path(known, path)).or(served.next())?;
        Some((auth, format!("{scheme}://{host}"), path.clone()))
    }

    /// It names the scopes of every request beside the `further` ones: a client that asks for just
    /// what a challenge names must not lose those.
    pub fn challenge(&self, error: Option<&str>, further: &[&str]) -> HeaderValue {
        let metadata = self.metadata_url();
        let basic = self.config.auth.as_ref().map_or(&[][..], |auth| &auth.scopes);
        // A handler may have made a scope of a caller's text.
        let further = further.iter().copied().filter(|scope| {
            check_scope(scope).is_ok() && !basic.iter().any(|basic| basic == scope)
        });
        let mut scopes = String::new();
        for scope in basic.iter().map(String::as_str).chain(further) {
            scopes += &format!(" {scope}");
        }
        let mut challenge = "Bearer ".to_owned();
        for (name, value) in [
            ("error", error),
            ("scope", scopes.get(1..)),
            ("resource_metadata", metadata.as_deref()),
        ] {
            challenge.extend(value.map(|value| format!("{name}=\"{value}\", ")));
        }
        (challenge + "realm=\"mcp\"").try_into().unwrap_or(HeaderValue::from_static("Bearer"))
    }

    /// Refuses a caller who lacks one of `scopes`.
    pub(in crate::http) fn lacking(&self, scopes: &[&str]) -> respond::Refusal {
        let error = mcp_core::jsonrpc::RpcError::insufficient_scope(scopes);
        respond::Refusal::with(StatusCode::FORBIDDEN, error)
            .with_challenge(self.challenge(Some("insufficient_scope"), scopes))
    }

    pub fn metadata(&self) -> Response {
        match self.describe() {
            Some(metadata) => respond::json(StatusCode::OK, metadata),
            None => respond::text(
                StatusCode::NOT_FOUND,
                "Not found. This MCP server does not use OAuth.",
            ),
        }
    }

    fn metadata_url(&self) -> Option<String> {
        let (_, origin, path) = self.resource()?;
        Some(format!("{origin}{WELL_KNOWN}{}", if path == "/" { "" } else { &path }))
    }

    fn describe(&self) -> Option<String> {
        let (auth, origin, path) = self.resource()?;
        let mut metadata = json!({
            "resource": origin + &path,
            "authorization_servers": auth.issuers,
            "bearer_methods_supported": ["header"],
        });
        if !auth.scopes.is_empty() {
            metadata["scopes_supported"] = json!(auth.scopes);
        }
        Some(metadata.to_string())
    }
}

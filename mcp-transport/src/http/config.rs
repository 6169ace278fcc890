//! The settings of an HTTP server.

use std::{net::SocketAddr, time::Duration};

use mcp_core::{Limits, backend::Backend};

use super::Auth;

/// Paths, origins, hosts, authorization and limits. Invalid values are reported when serving
/// starts.
///
/// ```
/// use mcp_transport::http::Config;
///
/// let config = Config::new()
///     .paths(["/mcp", "/jsonrpc"])
///     .sse_path(None)
///     .allowed_origins(["https://app.example.com"]);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(crate) paths: Vec<String>,
    pub(crate) sse_path: Option<String>,
    pub(crate) health_path: Option<String>,
    pub(crate) origins: Option<Vec<String>>,
    pub(crate) hosts: Option<Vec<String>>,
    pub(super) address: Option<SocketAddr>,
    pub(crate) limits: Limits,
    pub(crate) close_streams_after: Option<Duration>,
    pub(super) backend: Option<Backend>,
    pub(crate) auth: Option<Auth>,
    #[cfg(feature = "metrics")]
    pub(super) metrics: Option<super::Metrics>,
}

impl Config {
    /// Returns the defaults: `/mcp`, `/sse` and `/health` are served, without authorization.
    pub fn new() -> Self {
        Self {
            paths: vec!["/mcp".to_owned()],
            sse_path: Some("/sse".to_owned()),
            health_path: Some("/health".to_owned()),
            origins: None,
            hosts: None,
            address: None,
            limits: Limits::default(),
            close_streams_after: None,
            backend: None,
            auth: None,
            #[cfg(feature = "metrics")]
            metrics: None,
        }
    }

    /// Sets the paths of Streamable HTTP. Default: `/mcp`.
    pub fn paths(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { paths: strings(paths), ..self }
    }

    /// Sets the path of the older HTTP+SSE transport; `None` turns it off. Default: `/sse`.
    pub fn sse_path(self, path: Option<&str>) -> Self {
        Self { sse_path: path.map(String::from), ..self }
    }

    /// Sets the path where a health check's `GET` gets 200; `None` turns it off. Default:
    /// `/health`.
    pub fn health_path(self, path: Option<&str>) -> Self {
        Self { health_path: path.map(String::from), ..self }
    }

    /// Sets the origins of web pages that may call, such as `https://app.example.com`, or `*`.
    ///
    /// The list also controls CORS. It replaces the default: the loopback origins on the server's
    /// own port. Requests without an `Origin`, such as those from programs, are always allowed.
    pub fn allowed_origins(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { origins: Some(strings(origins)), ..self }
    }

    /// Sets the allowed values of `Host`, such as `mcp.example.com`, or `*` for all. An entry
    /// without a port matches any port.
    ///
    /// A server on loopback always accepts loopback names, and by default no others. Any other
    /// server accepts all names by default.
    pub fn allowed_hosts(self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { hosts: Some(strings(hosts)), ..self }
    }

    /// Tells a mounted [`Endpoint`](super::Endpoint) where its application listens, which decides
    /// the default origins and hosts. Without it, those are no origins and only loopback hosts.
    pub fn local_addr(self, address: SocketAddr) -> Self {
        Self { address: Some(address), ..self }
    }

    /// Closes the connection of a call's event stream after `time`, for a proxy that limits how
    /// long a response may take. The call keeps running, and the client resumes the stream a second
    /// later. By default the connection stays open until the reply.
    ///
    /// This applies only to sessions of revision 2025-11-25, and not if [`Limits::replay_time`] is
    /// zero. With several replicas, all requests of a session must reach the same one.
    pub fn close_streams_after(self, time: Duration) -> Self {
        Self { close_streams_after: Some(time), ..self }
    }

    /// Requires callers to authenticate. By default anybody may call.
    pub fn auth(self, auth: Auth) -> Self {
        Self { auth: Some(auth), ..self }
    }

    /// Makes the server one of several replicas, which share tasks, change notifications and
    /// sessions through `backend`. They all need the same `MCP_STATE_KEY`.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Records metrics, and serves them to Prometheus.
    #[cfg(feature = "metrics")]
    pub fn metrics(self, metrics: super::Metrics) -> Self {
        Self { metrics: Some(metrics), ..self }
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    #[cfg(feature = "sign-in")]
    pub(super) fn authorization_server(
        &self,
    ) -> Option<&std::sync::Arc<super::auth::sign_in::AuthorizationServer>> {
        self.auth.as_ref()?.authorization_server.as_ref()
    }

    pub(super) fn check_paths(&self) -> Result<(), String> {
        let mut taken = Vec::new();
        let paths = self.paths.iter().chain(&self.sse_path).chain(&self.health_path);
        #[cfg(feature = "metrics")]
        let paths = paths.chain(self.metrics.as_ref().map(|metrics| &metrics.path));
        for path in paths {
            let parsed = path.parse::<http::uri::PathAndQuery>();
            if !path.starts_with('/') || !parsed.is_ok_and(|parsed| parsed.path() == path) {
                return Err(format!("{path:?} is not a path such as \"/mcp\""));
            }
            if taken.iter().any(|other: &&String| same_path(other, path)) {
                return Err(format!("the path {path:?} is used twice"));
            }
            taken.push(path);
        }
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

/// Compares paths without trailing slashes. MCP hosts add one, and do not follow a POST's redirect.
pub(super) fn same_path(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

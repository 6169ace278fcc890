//! Keeps web pages out that have no business here: the `Origin` and `Host` checks, and CORS.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderValue, StatusCode, Uri, header::*, request::Parts, uri::Authority};

use super::{
    Config, Response,
    respond::{self, Refusal},
};
use crate::util::excerpt;

const ANY: &str = "*";

/// Where the server listens.
#[derive(Clone, Copy)]
pub(super) enum Bind {
    Tcp(SocketAddr),
    /// A Unix socket, which no browser reaches except through a proxy.
    #[cfg(unix)]
    Unix,
    Unknown,
}

#[derive(Debug, Clone)]
pub(super) struct Access {
    origins: Vec<String>,
    /// `None` takes any.
    hosts: Option<Vec<Authority>>,
    takes_loopback_names: bool,
}

impl Access {
    pub fn new(config: &Config, bind: Bind) -> Result<Self, String> {
        let (is_loopback, port) = match bind {
            Bind::Tcp(address) => (address.ip().to_canonical().is_loopback(), Some(address.port())),
            #[cfg(unix)]
            Bind::Unix => (false, None),
            Bind::Unknown => (true, None),
        };
        let mut access = Self {
            origins: Vec::new(),
            hosts: is_loopback.then(Vec::new),
            takes_loopback_names: is_loopback,
        };
        let own = port.map(|port| {
            let mut own = Vec::new();
            for name in &["localhost", "127.0.0.1", "[::1]"] {
                own.push(format!("http://{name}:{port}"));
            }
            own
        });
        for origin in config.origins.as_ref().or(own.as_ref()).into_iter().flatten() {
            access.origins.push(canonical_origin(origin)?);
        }
        if let Some(names) = &config.hosts {
            let mut hosts = Vec::new();
            for name in names.iter().filter(|name| *name != ANY) {
                hosts.push(parse_host(name)?);
            }
            access.hosts = (hosts.len() == names.len()).then_some(hosts);
        }
        Ok(access)
    }

    /// Refuses a foreign page, or a foreign name that was pointed at this machine.
    pub fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let mut origins = request.headers.get_all(ORIGIN).iter().map(HeaderValue::as_bytes);
        if let Some(origin) = origins.find(|origin| !self.takes_origin(origin)) {
            return Err(refusal("origin", "ORIGINS", origin));
        }
        let in_target = request.uri.authority().map(|host| host.as_str().as_bytes());
        let in_headers = request.headers.get_all(HOST).iter().map(HeaderValue::as_bytes);
        match in_headers.chain(in_target).find(|host| !self.takes_host(host)) {
            Some(host) => Err(refusal("host", "HOSTS", host)),
            None => Ok(()),
        }
    }

    fn takes_origin(&self, origin: &[u8]) -> bool {
        self.origins
            .iter()
            .any(|allowed| allowed == ANY || allowed.as_bytes().eq_ignore_ascii_case(origin))
    }

    fn takes_host(&self, host: &[u8]) -> bool {
        let Some(allowed) = &self.hosts else { return true };
        if self.takes_loopback_names && is_usual_loopback(host) {
            return true;
        }
        Authority::try_from(host).is_ok_and(|given| {
            let fits = |allowed: &Authority| {
                allowed.host().eq_ignore_ascii_case(given.host())
                    && allowed.port().is_none_or(|port| given.port() == Some(port))
            };
            (self.takes_loopback_names && is_loopback_name(given.host()))
                || allowed.iter().any(fits)
        })
    }
}

fn refusal(header: &str, variable: &str, value: &[u8]) -> Refusal {
    let value = excerpt(&String::from_utf8_lossy(value));
    let message = format!(
        "The {header} `{value}` is not allowed. Add it to `--allowed-{header}s`, \
         MCP_ALLOWED_{variable} or `Config::allowed_{header}s`."
    );
    Refusal::new(StatusCode::FORBIDDEN, message)
}

/// What nearly every local client sends, which need not be parsed.
fn is_usual_loopback(host: &[u8]) -> bool {
    let port = host.strip_prefix(b"127.0.0.1:").or(host.strip_prefix(b"localhost:"));
    port.is_some_and(|port| port.iter().all(u8::is_ascii_digit))
}

pub(super) fn is_loopback_name(name: &str) -> bool {
    let last_label = name.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    last_label.eq_ignore_ascii_case("localhost")
        || name
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

/// An origin as a browser writes it: no path, and no default port.
fn canonical_origin(origin: &str) -> Result<String, String> {
    if origin == ANY || origin == "null" {
        return Ok(origin.to_owned());
    }
    let uri = origin
        .to_ascii_lowercase()
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.path() == "/" && !origin.contains(['*', '?', '@']));
    let written = uri.and_then(|uri| {
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        let has_default_port =
            matches!((scheme, authority.port_u16()), ("http", Some(80)) | ("https", Some(443)));
        Some(format!(
            "{scheme}://{}",
            if has_default_port { authority.host() } else { authority.as_str() }
        ))
    });
    written.ok_or(format!(
        "the allowed origin {origin:?} is not one such as \"https://app.example.com\""
    ))
}

fn parse_host(host: &str) -> Result<Authority, String> {
    let parsed = host.parse().ok().filter(|_| !host.contains(['*', '@']));
    parsed.ok_or(format!("the allowed host {host:?} is not one such as \"mcp.example.com\""))
}

/// The answer to a browser that asks what it may send.
pub(super) fn preflight(request: &HeaderMap) -> Response {
    let mut response = respond::empty(StatusCode::NO_CONTENT);
    response
        .headers_mut()
        .append(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    response.headers_mut().append(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    // No fixed list would do: each tool can have `Mcp-Param-*` headers of its own.
    for asked in request.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().append(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

/// Lets the page at `origin`, which has passed the check, read a response.
pub(super) fn share_with(origin: HeaderValue, response: &mut Response) {
    const EXPOSED: &str = "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After";
    response.headers_mut().append(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.headers_mut().append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED));
    response.headers_mut().append(VARY, HeaderValue::from_static("Origin"));
}

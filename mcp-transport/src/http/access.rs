//! Controls which web pages may call: the `Origin` and `Host` checks, and CORS.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderValue, StatusCode, Uri, header::*, request::Parts, uri::Authority};

use super::{
    Config, Response,
    respond::{self, Refusal, add_header},
};
use crate::util::excerpt;

const ANY: &str = "*";
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Where the server listens.
#[derive(Clone, Copy)]
pub(super) enum BindAddress {
    Tcp(SocketAddr),
    /// A Unix socket, which no browser reaches except through a proxy.
    #[cfg(unix)]
    Unix,
    Unknown,
}

#[derive(Debug, Clone)]
pub(super) struct Access {
    origins: Vec<String>,
    /// `None` allows any host.
    hosts: Option<Vec<Authority>>,
    allows_loopback: bool,
}

impl Access {
    pub fn new(config: &Config, bind: BindAddress) -> Result<Self, String> {
        let (is_loopback, port) = match bind {
            BindAddress::Tcp(address) => {
                (address.ip().to_canonical().is_loopback(), Some(address.port()))
            }
            #[cfg(unix)]
            BindAddress::Unix => (false, None),
            BindAddress::Unknown => (true, None),
        };
        let origins = match (&config.origins, port) {
            (Some(origins), _) => origins.clone(),
            (None, Some(port)) => LOOPBACK_HOSTS.map(|host| format!("http://{host}:{port}")).into(),
            (None, None) => Vec::new(),
        };
        let origins =
            origins.iter().map(|origin| canonical_origin(origin)).collect::<Result<_, _>>()?;
        let mut hosts = is_loopback.then(Vec::<Authority>::new);
        if let Some(names) = &config.hosts {
            let named = names.iter().filter(|name| *name != ANY).map(|name| parse_host(name));
            let named = named.collect::<Result<_, _>>()?;
            hosts = names.iter().all(|name| name != ANY).then_some(named);
        }
        // A sign-in's public URL says under which name a proxy forwards requests.
        #[cfg(feature = "sign-in")]
        if let (Some(hosts), Some(server)) = (&mut hosts, config.authorization_server()) {
            let origin = server.location().0.parse::<Uri>().ok();
            hosts.extend(origin.and_then(|origin| origin.host()?.parse::<Authority>().ok()));
        }
        Ok(Self { origins, hosts, allows_loopback: is_loopback })
    }

    /// Refuses an `Origin` or a `Host` that is not allowed. The latter stops DNS rebinding.
    pub fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let mut origins = request.headers.get_all(ORIGIN).iter().map(HeaderValue::as_bytes);
        if let Some(origin) = origins.find(|origin| !self.allows_origin(origin)) {
            return Err(refusal("origin", "ORIGINS", origin));
        }
        let in_target = request.uri.authority().map(|host| host.as_str().as_bytes());
        let in_headers = request.headers.get_all(HOST).iter().map(HeaderValue::as_bytes);
        match in_headers.chain(in_target).find(|host| !self.allows_host(host)) {
            Some(host) => Err(refusal("host", "HOSTS", host)),
            None => Ok(()),
        }
    }

    fn allows_origin(&self, origin: &[u8]) -> bool {
        self.origins
            .iter()
            .any(|allowed| allowed == ANY || allowed.as_bytes().eq_ignore_ascii_case(origin))
    }

    fn allows_host(&self, host: &[u8]) -> bool {
        let Some(allowed) = &self.hosts else { return true };
        if self.allows_loopback && is_usual_loopback(host) {
            return true;
        }
        Authority::try_from(host).is_ok_and(|given| {
            let matches = |allowed: &Authority| {
                allowed.host().eq_ignore_ascii_case(given.host())
                    && allowed.port().is_none_or(|port| given.port() == Some(port))
            };
            (self.allows_loopback && is_loopback_name(given.host())) || allowed.iter().any(matches)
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

/// Recognizes, without parsing it, the `Host` that nearly every local client sends.
fn is_usual_loopback(host: &[u8]) -> bool {
    let port = host.strip_prefix(b"127.0.0.1:").or(host.strip_prefix(b"localhost:"));
    port.is_some_and(|port| port.iter().all(u8::is_ascii_digit))
}

pub(super) fn is_loopback_name(name: &str) -> bool {
    let last_label = name.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    let ip = || name.trim_matches(['[', ']']).parse::<IpAddr>();
    last_label.eq_ignore_ascii_case("localhost")
        || ip().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Returns `origin` as a browser writes it: in lowercase, without a path or a default port.
fn canonical_origin(origin: &str) -> Result<String, String> {
    if origin == ANY || origin == "null" {
        return Ok(origin.to_owned());
    }
    let uri = origin.to_ascii_lowercase().parse::<Uri>().ok();
    let uri = uri.filter(|uri| uri.path() == "/" && !origin.contains(['*', '?', '@']));
    let canonical = uri.and_then(|uri| {
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        let has_default_port =
            matches!((scheme, authority.port_u16()), ("http", Some(80)) | ("https", Some(443)));
        let host = if has_default_port { authority.host() } else { authority.as_str() };
        Some(format!("{scheme}://{host}"))
    });
    canonical.ok_or(format!(
        "the allowed origin {origin:?} is not one such as \"https://app.example.com\""
    ))
}

fn parse_host(host: &str) -> Result<Authority, String> {
    let parsed = host.parse().ok().filter(|_| !host.contains(['*', '@']));
    parsed.ok_or(format!("the allowed host {host:?} is not one such as \"mcp.example.com\""))
}

/// Answers a CORS preflight request.
pub(super) fn preflight(request: &HeaderMap) -> Response {
    let mut response = respond::empty(StatusCode::NO_CONTENT);
    add_header(&mut response, ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE");
    add_header(&mut response, ACCESS_CONTROL_MAX_AGE, "7200");
    // All requested headers are allowed, because each tool can have its own `Mcp-Param-*` headers.
    for asked in request.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().append(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

/// Adds the CORS headers that let a page at `origin` read `response`. Check the origin first.
pub(super) fn allow_origin(origin: HeaderValue, response: &mut Response) {
    const EXPOSED: &str = "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After";
    response.headers_mut().append(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    add_header(response, ACCESS_CONTROL_EXPOSE_HEADERS, EXPOSED);
    add_header(response, VARY, "Origin");
}

//! Helpers for HTTP requests to other servers: MCP servers and authorization servers.

use std::{error::Error, net::IpAddr};

use reqwest::{ClientBuilder, Response, Url};

const USER_AGENT: &str = concat!("tenon/", env!("CARGO_PKG_VERSION"));

/// Returns a builder with the settings that every client for the origin of `url` needs.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let mut client = reqwest::Client::builder().referer(false).user_agent(USER_AGENT);
    if is_loopback(url) {
        client = client.no_proxy();
    }
    // Loading the system's certificates takes time, and fails where there are none.
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    client
}

/// Reads the body, but stops once it is longer than `limit`. The caller checks the length.
pub(crate) async fn read_limited(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Parses `text`, if it is an `http` or `https` URL.
pub(crate) fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Returns the text of the innermost source of `error`, which says what really happened.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

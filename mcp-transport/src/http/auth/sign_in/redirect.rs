//! Checks a client's redirect URIs, and sends the browser to one.

use http::{HeaderValue, StatusCode, header::LOCATION};
use oauth2::url::form_urlencoded;
use reqwest::Url;

use crate::{
    http::{Response, respond},
    outbound::is_loopback,
};

const MAX_BYTES: usize = 512;
/// Schemes that a browser or the system handles itself, so that they lead to no client.
const FORBIDDEN_SCHEMES: [&str; 20] = [
    "about",
    "blob",
    "chrome",
    "content",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "jar",
    "javascript",
    "mailto",
    "ms-msdt",
    "resource",
    "search-ms",
    "smb",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// Schemes that open a web page in a particular browser, as `x-safari-https` does. The consent page
/// would name an application, while the code goes to a website.
const BROWSERS: [&str; 6] =
    ["brave", "firefox", "firefox-focus", "googlechrome", "googlechromes", "microsoft-edge"];

/// Where a redirect URI leads.
#[derive(PartialEq)]
pub(super) enum Destination {
    /// The host, with its port. A name beyond ASCII is in Punycode, so it imitates no other.
    Website(String),
    /// A program that listens on the user's machine, with its host and port.
    Loopback(String),
    /// The application that handles this scheme (RFC 8252, section 7.1).
    Application(String),
}

impl Destination {
    /// Returns `None` unless `uri` may be a redirect URI.
    pub fn of(uri: &str) -> Option<Self> {
        // A browser drops white space and reads `\` as `/`, so the text would not show the target.
        let is_plain = uri.bytes().all(|byte| byte.is_ascii_graphic() && !b"#\\".contains(&byte));
        let url = Url::parse(uri).ok().filter(|_| is_plain && uri.len() <= MAX_BYTES)?;
        if !url.username().is_empty() || url.password().is_some() || url.cannot_be_a_base() {
            return None;
        }
        let host = url.authority().to_owned();
        match url.scheme() {
            // Without the slashes, a browser would take it for a path on this server.
            "http" | "https" if !uri[url.scheme().len()..].starts_with("://") => None,
            "http" | "https" if is_loopback(&url) => Some(Self::Loopback(host)),
            "https" => Some(Self::Website(host)),
            scheme if FORBIDDEN_SCHEMES.contains(&scheme) || opens_browser(scheme) => None,
            scheme => Some(Self::Application(format!("{scheme}:"))),
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Website(name) | Self::Loopback(name) | Self::Application(name)) = self;
        name
    }
}

fn opens_browser(scheme: &str) -> bool {
    scheme.ends_with("http") || scheme.ends_with("https") || BROWSERS.contains(&scheme)
}

/// Compares as text. Only the port of a loopback URI may differ (RFC 8252, section 7.3).
pub(super) fn matches(registered: &str, requested: &str) -> bool {
    registered == requested
        || without_loopback_port(requested)
            .is_some_and(|requested| Some(requested) == without_loopback_port(registered))
}

fn without_loopback_port(uri: &str) -> Option<(&str, &str)> {
    let Destination::Loopback(_) = Destination::of(uri)? else { return None };
    let rest = uri.strip_prefix("http://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = authority.trim_end_matches(|it: char| it.is_ascii_digit()).strip_suffix(':');
    Some((host.unwrap_or(authority), path))
}

/// Returns the URL of an authorization response. It names the issuer, as RFC 9207 asks.
pub(super) fn response_url(
    redirect_uri: &str,
    state: Option<&str>,
    issuer: &str,
    outcome: &[(&str, &str)],
) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(outcome).extend_pairs(state.map(|state| ("state", state)));
    let separator = if redirect_uri.contains('?') { '&' } else { '?' };
    format!("{redirect_uri}{separator}{}", query.append_pair("iss", issuer).finish())
}

/// The status is 303, so that the browser does not repeat a POST there (RFC 9700, section 4.12).
pub(super) fn see_other(url: &str) -> Response {
    let mut response = respond::empty(StatusCode::SEE_OTHER);
    response.headers_mut().extend(HeaderValue::from_str(url).ok().map(|url| (LOCATION, url)));
    response
}

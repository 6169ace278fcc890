//! Finds what an authorization server says about itself, by RFC 8414 or OpenID Connect Discovery.

use std::time::Duration;

use http::{StatusCode, header::ACCEPT};
use mcp_core::{Object, serde_json};
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};

use crate::{
    outbound::{causes, client_for, is_loopback, read},
    util::excerpt,
};

const MOST_BYTES: usize = 1 << 20;
const MOST_REDIRECTS: usize = 3;
const TIME_FOR_A_DOCUMENT: Duration = Duration::from_secs(5);

/// A URL that may be trusted with keys and tokens: `https`, or `http` on loopback.
pub(crate) fn secure_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        format!("{:?} is not a URL such as \"https://example.com/path\"", excerpt(text))
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(format!("the URL at {} has a user or a password", origin(&url)));
    }
    if url.scheme() == "http" && !is_loopback(&url) {
        return Err(format!("{} needs https, since it is not on loopback", origin(&url)));
    }
    Ok(url)
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// A client for documents at the origin of `url`. It follows redirects only within that.
#[cfg(feature = "jwt")]
pub(crate) fn client(url: &Url) -> Result<Client, String> {
    client_builder(url).build().map_err(|error| causes(&error))
}

pub(crate) fn client_builder(url: &Url) -> ClientBuilder {
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    client_for(url).redirect(redirects)
}

/// Whether `status` says to try again later, and nothing about the request.
pub(crate) fn is_outage(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// Why there is no document.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Miss {
    /// The server has answered with something else.
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Unreachable(String),
}

/// The JSON object at `url`, within bounds of size and time.
pub(crate) async fn document(client: &Client, url: &Url) -> Result<Object, Miss> {
    let place = format!("{}{}", origin(url), url.path());
    let absent = |cause: &str| Miss::Absent(format!("{place} {cause}"));
    let failed = |error: reqwest::Error| {
        Miss::Unreachable(format!("cannot get {place}: {}", causes(&error.without_url())))
    };
    let request = client.get(url.clone()).header(ACCEPT, "application/json");
    let response = request.timeout(TIME_FOR_A_DOCUMENT).send().await.map_err(failed)?;
    let status = response.status();
    if is_outage(status) {
        return Err(Miss::Unreachable(format!("{place} answered HTTP {status}")));
    }
    if !status.is_success() {
        return Err(absent(&format!("answered HTTP {status}")));
    }
    let body = read(response, MOST_BYTES).await.map_err(failed)?;
    if body.len() > MOST_BYTES {
        return Err(absent(&format!("has more than {MOST_BYTES} bytes")));
    }
    serde_json::from_slice(&body).map_err(|_| absent("is not a JSON object"))
}

/// Whether two identifiers name one issuer. They are compared as text, except that an empty path
/// equals `/` (RFC 3986, section 6.2.3): Google's servers name theirs with it, and its metadata
/// without.
pub(crate) fn is_same_issuer(one: &str, other: &str) -> bool {
    fn without_root(issuer: &str) -> &str {
        issuer.strip_suffix('/').filter(|rest| rest.matches('/').count() == 2).unwrap_or(issuer)
    }
    without_root(one) == without_root(other)
}

/// The first metadata of `issuer` that names this very issuer, and has the member `needed`.
pub(crate) async fn discover(client: &Client, issuer: &str, needed: &str) -> Result<Object, Miss> {
    let mut misses = Vec::new();
    for url in metadata_urls(&secure_url(issuer).map_err(Miss::Absent)?) {
        misses.push(match document(client, &url).await {
            Ok(metadata) => match metadata.get("issuer").and_then(|named| named.as_str()) {
                Some(named) if !is_same_issuer(named, issuer) => {
                    format!("{url} is that of the issuer {:?}", excerpt(named))
                }
                Some(_) if metadata.contains_key(needed) => return Ok(metadata),
                Some(_) => format!("{url} has no `{needed}`"),
                None => format!("{url} has no `issuer`"),
            },
            Err(Miss::Absent(cause)) => cause,
            Err(unreachable) => return Err(unreachable),
        });
    }
    Err(Miss::Absent(format!("the issuer {issuer:?} has no metadata: {}", misses.join("; "))))
}

/// In the order that the specification gives.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let tenant = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{tenant}"),
        format!("/.well-known/openid-configuration{tenant}"),
        format!("{tenant}/.well-known/openid-configuration"),
    ];
    paths.dedup();
    let at = |path: &String| {
        let mut url = issuer.clone();
        url.set_path(path);
        url
    };
    paths.iter().map(at).collect()
}

//! Fetches an authorization server's metadata, by RFC 8414 or OpenID Connect Discovery.

use std::time::Duration;

use http::{StatusCode, header::ACCEPT};
use mcp_core::{Object, serde_json};
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};

use crate::{
    outbound::{client_for, http_url, is_loopback, origin, read_limited, root_cause},
    util::excerpt,
};

const MAX_BYTES: usize = 1 << 20;
pub(crate) const MAX_REDIRECTS: usize = 3;
pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Parses a URL that may be trusted with keys and tokens: `https`, or `http` on loopback.
pub(crate) fn secure_url(text: &str) -> Result<Url, String> {
    let url = http_url(text).ok_or_else(|| {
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

/// Builds a client for documents at the origin of `url`. It follows no redirect to another origin.
#[cfg(feature = "jwt")]
pub(crate) fn client(url: &Url) -> Result<Client, String> {
    client_builder(url).build().map_err(|error| root_cause(&error))
}

pub(crate) fn client_builder(url: &Url) -> ClientBuilder {
    let origin = url.origin();
    client_for(url).redirect(Policy::custom(move |attempt| {
        let is_within = attempt.url().origin() == origin;
        if is_within && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }))
}

/// Returns true if `status` means "try again later", and says nothing about the request.
pub(crate) fn is_outage(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// Why a document could not be fetched.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    /// The server answered, but not with the document.
    #[error("{0}")]
    Absent(String),
    /// The request failed or the server has an outage, so a retry may help.
    #[error("{0}")]
    Unreachable(String),
}

/// Fetches the JSON object at `url`, with limits on size and time.
pub(crate) async fn document(client: &Client, url: &Url) -> Result<Object, FetchError> {
    let location = format!("{}{}", origin(url), url.path());
    let absent = |cause: &str| FetchError::Absent(format!("{location} {cause}"));
    let failed = |error: reqwest::Error| {
        FetchError::Unreachable(format!(
            "cannot get {location}: {}",
            root_cause(&error.without_url())
        ))
    };
    let request = client.get(url.clone()).header(ACCEPT, "application/json");
    let response = request.timeout(FETCH_TIMEOUT).send().await.map_err(failed)?;
    let status = response.status();
    if is_outage(status) {
        return Err(FetchError::Unreachable(format!("{location} answered HTTP {status}")));
    }
    if !status.is_success() {
        return Err(absent(&format!("answered HTTP {status}")));
    }
    let body = read_limited(response, MAX_BYTES).await.map_err(failed)?;
    if body.len() > MAX_BYTES {
        return Err(absent(&format!("has more than {MAX_BYTES} bytes")));
    }
    serde_json::from_slice(&body).map_err(|_| absent("is not a JSON object"))
}

/// Returns true if two identifiers name the same issuer. They are compared as text, except that an
/// empty path equals `/` (RFC 3986, section 6.2.3): Google's servers name their issuer with the
/// slash, and its metadata without.
pub(crate) fn is_same_issuer(one: &str, other: &str) -> bool {
    fn without_root(issuer: &str) -> &str {
        issuer.strip_suffix('/').filter(|rest| rest.matches('/').count() == 2).unwrap_or(issuer)
    }
    without_root(one) == without_root(other)
}

/// Returns the first metadata document of `issuer` that names it and has the member `needed`.
pub(crate) async fn discover(
    client: &Client,
    issuer: &str,
    needed: &str,
) -> Result<Object, FetchError> {
    let mut failures = Vec::new();
    for url in metadata_urls(&secure_url(issuer).map_err(FetchError::Absent)?) {
        failures.push(match document(client, &url).await {
            Ok(metadata) => match metadata.get("issuer").and_then(|named| named.as_str()) {
                Some(named) if !is_same_issuer(named, issuer) => {
                    format!("{url} is that of the issuer {:?}", excerpt(named))
                }
                Some(_) if metadata.contains_key(needed) => return Ok(metadata),
                Some(_) => format!("{url} has no `{needed}`"),
                None => format!("{url} has no `issuer`"),
            },
            Err(FetchError::Absent(cause)) => cause,
            Err(unreachable) => return Err(unreachable),
        });
    }
    Err(FetchError::Absent(format!(
        "the issuer {issuer:?} has no metadata: {}",
        failures.join("; ")
    )))
}

/// Returns the well-known URLs of an issuer's metadata, in the specification's order.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let tenant = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{tenant}"),
        format!("/.well-known/openid-configuration{tenant}"),
        format!("{tenant}/.well-known/openid-configuration"),
    ];
    paths.dedup();
    let with_path = |path: &String| {
        let mut url = issuer.clone();
        url.set_path(path);
        url
    };
    paths.iter().map(with_path).collect()
}

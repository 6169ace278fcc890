//! Sends a request, and reads its response within a limit.

use std::{error::Error, net::IpAddr, sync::OnceLock};

use reqwest::{
    Client, Request, StatusCode, Url,
    header::{HeaderMap, LOCATION},
    redirect, retry,
};

use crate::Result;

const MAX_REDIRECTS: usize = 5;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// It is cut off just past the limit.
    pub body: Vec<u8>,
}

pub enum Failure {
    NotSent(String),
    /// The request may have reached the API.
    Broken(String),
}

/// The clients of one API. Each is made for its first request, since loading the system's
/// certificates takes time, and fails where there are none.
#[derive(Default)]
pub struct Clients([OnceLock<Result<Client>>; 4]);

impl Clients {
    pub fn for_url(&self, url: &Url) -> Result<Client> {
        let (is_plain, is_local) = (url.scheme() == "http", is_loopback(url));
        let build = || {
            let mut client = Client::builder()
                .user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .retry(retry::never());
            client = if is_local { client.no_proxy() } else { client };
            client = if is_plain { client.tls_certs_only([]) } else { client };
            client.build().map_err(|error| root_cause(&error))
        };
        self.0[2 * usize::from(is_plain) + usize::from(is_local)].get_or_init(build).clone()
    }
}

/// Follows a redirect only within the origin, and only for a method that changes nothing. So no
/// credential goes elsewhere, and no write is sent twice.
pub async fn send(
    client: &Client,
    mut request: Request,
    limit: usize,
) -> Result<Response, Failure> {
    let failure = |error: reqwest::Error| {
        let kind = if error.is_connect() { Failure::NotSent } else { Failure::Broken };
        // The URL may hold a credential.
        kind(root_cause(&error.without_url()))
    };
    let mut redirects = 0..MAX_REDIRECTS;
    loop {
        let again = request.method().is_safe().then(|| request.try_clone()).flatten();
        let mut response = client.execute(request).await.map_err(failure)?;
        let (status, from) = (response.status(), response.url());
        let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
        let next = location.and_then(|location| from.join(location.to_str().ok()?).ok());
        let next = next.filter(|next| next.origin() == from.origin() && redirects.next().is_some());
        if let (Some(again), Some(next)) = (again, next) {
            request = again;
            *request.url_mut() = next;
            continue;
        }
        let mut body = Vec::new();
        while body.len() <= limit
            && let Some(chunk) = response.chunk().await.map_err(failure)?
        {
            body.extend_from_slice(&chunk);
        }
        return Ok(Response { status, headers: std::mem::take(response.headers_mut()), body });
    }
}

/// Parses `text`, if it is an `http` or `https` URL.
pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.rsplit('.').next() == Some("localhost")
        || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

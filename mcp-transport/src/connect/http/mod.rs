//! Connects a client to a server at a URL.

mod cookies;
mod events;
mod link;
#[cfg(feature = "oauth")]
pub(super) mod oauth;
mod redirect;
mod requester;
mod retry_after;
mod session;

use std::{fmt, sync::Arc};

use http::{HeaderMap, HeaderName, HeaderValue};
use mcp_core::{
    BoxFuture, Runtime,
    client::{ClientError, Connect, Dial, Inbox, Link},
};
use reqwest::Url;

use self::{link::HttpLink, requester::Requester};
use crate::{
    TokioRuntime,
    outbound::{http_url, origin},
    util::excerpt,
};

/// A server at an `http:` or `https:` URL, on Streamable HTTP or the older HTTP+SSE transport.
///
/// By default the client detects the transport. It follows a redirect only within the URL's origin,
/// so headers never leave that origin. Cookies are kept in memory for as long as the connection
/// lasts. An invalid URL or header is reported when the client connects.
///
/// ```
/// let server = mcp_transport::connect::Http::new("https://mcp.example.com/mcp")
///     .header("X-Tenant", "acme");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Http {
    url: String,
    headers: Vec<(String, String)>,
    only_transport: Option<HttpTransport>,
    #[cfg(feature = "oauth")]
    login: Option<Arc<oauth::Login>>,
}

#[derive(Clone, Copy, PartialEq)]
enum HttpTransport {
    Streamable,
    Sse,
}

impl Http {
    /// Describes the server at `url`. Nothing is sent until a client connects.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            headers: Vec::new(),
            only_transport: None,
            #[cfg(feature = "oauth")]
            login: None,
        }
    }

    /// Sends a header with every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends `token` as `Authorization: Bearer`.
    pub fn bearer(self, token: impl AsRef<str>) -> Self {
        self.header("Authorization", format!("Bearer {}", token.as_ref()))
    }

    /// Uses only Streamable HTTP, and never falls back to HTTP+SSE.
    pub fn streamable_only(self) -> Self {
        Self { only_transport: Some(HttpTransport::Streamable), ..self }
    }

    /// Uses only the older HTTP+SSE transport, without trying Streamable HTTP first.
    pub fn sse_only(self) -> Self {
        Self { only_transport: Some(HttpTransport::Sse), ..self }
    }

    fn url(&self) -> Result<Url, ClientError> {
        let cause = "the server's URL is not one such as https://example.com/mcp";
        http_url(&self.url).ok_or_else(|| ClientError::invalid_input(cause))
    }

    pub(super) fn header_map(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let invalid = || {
                let name = excerpt(name.split(':').next().unwrap_or_default());
                format!("the header `{name}` has a character that HTTP does not allow")
            };
            let mut value = HeaderValue::from_str(value).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        Ok(headers)
    }
}

impl Connect for Http {}

impl Dial for Http {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(TokioRuntime::current())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        Box::pin(async move {
            Ok(Arc::new(HttpLink::open(Requester::new(self, inbox)?, self.only_transport).await?)
                as _)
        })
    }
}

/// Shows only the origin: headers, paths and queries often hold secrets.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = Url::parse(&self.url).ok().map(|url| origin(&url));
        f.debug_struct("Http").field("origin", &origin).finish_non_exhaustive()
    }
}

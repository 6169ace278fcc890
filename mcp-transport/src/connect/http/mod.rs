//! A server at a URL.

mod cookies;
mod events;
mod link;
#[cfg(feature = "oauth")]
pub(super) mod oauth;
mod retry_after;
mod session;
mod site;

use std::{fmt, sync::Arc};

use http::{HeaderMap, HeaderName, HeaderValue};
use mcp_core::{
    BoxFuture, Runtime,
    client::{ClientError, Connect, Dial, Inbox, Link},
};
use reqwest::Url;

use self::{link::HttpLink, site::Site};
use crate::{TokioRuntime, util::excerpt};

/// A server at an `http:` or `https:` URL, on Streamable HTTP or the older HTTP+SSE transport.
///
/// The client finds out which. It follows a redirect only within the URL's origin, so headers never
/// leave that. Cookies are kept for as long as the connection, in memory. A wrong URL or
/// header is reported when it connects.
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
    flavour: Option<Flavour>,
    #[cfg(feature = "oauth")]
    login: Option<Arc<oauth::Login>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Flavour {
    Streamable,
    Sse,
}

impl Http {
    /// The server at `url`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            headers: Vec::new(),
            flavour: None,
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

    /// Speaks Streamable HTTP only.
    pub fn streamable_only(self) -> Self {
        Self { flavour: Some(Flavour::Streamable), ..self }
    }

    /// Speaks the older HTTP+SSE transport only.
    pub fn sse_only(self) -> Self {
        Self { flavour: Some(Flavour::Sse), ..self }
    }

    fn url(&self) -> Result<Url, ClientError> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            ClientError::invalid_input(
                "the server's URL is not one such as https://example.com/mcp",
            )
        })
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
            Ok(Arc::new(HttpLink::open(Site::new(self, inbox)?, self.flavour).await?) as _)
        })
    }
}

/// Shows only the origin: headers, paths and queries often hold keys.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = Url::parse(&self.url).ok().map(|url| url.origin().ascii_serialization());
        f.debug_struct("Http").field("origin", &origin).finish_non_exhaustive()
    }
}

//! The parts of a request that a verifier can see.

use std::fmt;

use http::{HeaderMap, Method, Uri, request::Parts};

/// A bearer token, with the request that brought it.
#[derive(Clone)]
pub struct Credentials {
    token: String,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
}

impl Credentials {
    /// Creates credentials, to call a [`Verifier`](super::Verifier) in a test.
    pub fn new(token: impl Into<String>, head: &Parts) -> Self {
        Self {
            token: token.into(),
            method: head.method.clone(),
            uri: head.uri.clone(),
            headers: head.headers.clone(),
        }
    }

    /// Returns the text after `Bearer` in the `Authorization` header.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Returns the request's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Returns the request's HTTP method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Returns the request's path and query, without any prefix that a router has stripped.
    pub fn uri(&self) -> &Uri {
        &self.uri
    }
}

/// Shows neither the token, nor the headers and the query, which may repeat it.
impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("method", &self.method)
            .field("path", &self.uri.path())
            .finish_non_exhaustive()
    }
}

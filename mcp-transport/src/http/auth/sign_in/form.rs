//! Reads the parameters of an OAuth request, from its query or its body.

use std::{future::poll_fn, pin::Pin, time::Duration};

use bytes::{Buf, BufMut};
use http::{header::CONTENT_TYPE, request::Parts};
use oauth2::url::form_urlencoded;
use tokio::time::timeout;

use super::failure::{Result, invalid_request};
use crate::http::receive::{RequestBody, discard};

const MAX_BODY_BYTES: usize = 32 << 10;
const MAX_PARAMETERS: usize = 64;

pub(super) struct Form(Vec<(String, String)>);

impl Form {
    pub fn of_query(head: &Parts) -> Result<Self> {
        Self::parse(head.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn of_body(head: &Parts, body: &[u8]) -> Result<Self> {
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = content_type.unwrap_or_default().split(';').next().unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case("application/x-www-form-urlencoded") {
            return Err(invalid_request("Send the body as application/x-www-form-urlencoded."));
        }
        Self::parse(body)
    }

    /// An empty parameter counts as omitted, and none may be repeated (RFC 6749, section 3.1),
    /// except for `resource` (RFC 8707).
    fn parse(encoded: &[u8]) -> Result<Self> {
        let mut form = Self(Vec::new());
        for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty())
        {
            if name != "resource" && form.get(&name).is_some() {
                return Err(invalid_request("A parameter is given twice."));
            }
            if form.0.len() == MAX_PARAMETERS {
                return Err(invalid_request("The request has more than 64 parameters."));
            }
            form.0.push((name.into_owned(), value.into_owned()));
        }
        Ok(form)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn resources(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(name, _)| name == "resource").map(|(_, value)| value.as_str())
    }
}

/// Reads a request's body, within limits on size and time.
pub(super) async fn read_body(
    head: &Parts,
    mut body: impl RequestBody,
    time: Duration,
) -> Result<Vec<u8>> {
    let read = async {
        let mut bytes = Vec::new();
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
            let frame = frame.map_err(|_| invalid_request("The body cannot be read."))?;
            if let Ok(chunk) = frame.into_data() {
                if bytes.len() + chunk.remaining() > MAX_BODY_BYTES {
                    return Err(invalid_request("The body has more than 32 KiB."));
                }
                bytes.put(chunk);
            }
        }
        Ok(bytes)
    };
    let read = timeout(time, read).await.map_err(|_| invalid_request("The body took too long."))?;
    if read.is_err() {
        discard(&head.headers, body, time);
    }
    read
}

//! Builds HTTP responses, including those that refuse a request.

use http::{HeaderValue, StatusCode, header::*};
use mcp_core::{
    engine::{Refused, error_response, report_http_refusal},
    jsonrpc::{Malformed, RequestId, RpcError},
};

use super::{Body, Response};

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn add_header(response: &mut Response, name: impl IntoHeaderName, value: &'static str) {
    response.headers_mut().append(name, HeaderValue::from_static(value));
}

pub(super) fn with_body(status: StatusCode, media_type: &'static str, body: Body) -> Response {
    let mut response = empty(status).map(|_| body);
    add_header(&mut response, CONTENT_TYPE, media_type);
    response
}

pub(super) fn text(status: StatusCode, text: impl std::fmt::Display) -> Response {
    with_body(status, "text/plain; charset=utf-8", Body::bytes(format!("{text}\n")))
}

pub(super) fn json(status: StatusCode, json: impl Into<bytes::Bytes>) -> Response {
    let mut response = with_body(status, "application/json", Body::bytes(json));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        add_header(&mut response, RETRY_AFTER, "1");
    }
    response
}

pub(super) fn events(body: Body) -> Response {
    let mut response = with_body(StatusCode::OK, "text/event-stream", body);
    add_header(&mut response, CACHE_CONTROL, "no-cache, no-transform");
    add_header(&mut response, "x-accel-buffering", "no");
    response
}

/// Returns a 405 in plain text, because a JSON-RPC error keeps a client from trying HTTP+SSE.
pub(super) fn wrong_method(allowed: &'static str, advice: &str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, advice);
    add_header(&mut response, ALLOW, allowed);
    response
}

/// The error response to a request that is refused before it reaches the service.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    id: Option<RequestId>,
    error: RpcError,
    challenge: Option<Box<HeaderValue>>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::from_error(status, RpcError::invalid_request(message))
    }

    pub fn from_error(status: StatusCode, error: RpcError) -> Self {
        Self { status, id: None, error, challenge: None }
    }

    pub fn busy(message: impl Into<String>) -> Self {
        RpcError::new(RpcError::BUSY, message).into()
    }

    pub fn with_challenge(self, challenge: HeaderValue) -> Self {
        Self { challenge: Some(challenge.into()), ..self }
    }

    pub fn with_id(self, id: Option<&RequestId>) -> Self {
        Self { id: id.cloned(), ..self }
    }

    pub fn into_response(mut self) -> Response {
        report_http_refusal(self.status.as_u16(), &self.error.message);
        let mut response =
            json(self.status, error_response(None, self.id.as_ref(), &mut self.error));
        if let Some(challenge) = self.challenge {
            response.headers_mut().append(WWW_AUTHENTICATE, *challenge);
        }
        response
    }
}

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        let status = match error.code {
            RpcError::BUSY => StatusCode::SERVICE_UNAVAILABLE,
            RpcError::INTERNAL_ERROR => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::from_error(status, error)
    }
}

impl From<Refused> for Refusal {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::NoSession => {
                let message = "There is no such session. Start a new one with `initialize`.";
                Self::new(StatusCode::NOT_FOUND, message)
            }
            Refused::Error(error) => error.into(),
        }
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self::from(malformed.error)
            .with_id(malformed.id.filter(|_| !malformed.is_response).as_ref())
    }
}

//! The few shapes that a response can have.

use http::{HeaderName, HeaderValue, StatusCode, header::*};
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

fn typed(status: StatusCode, media_type: &'static str, body: Body) -> Response {
    let mut response = empty(status).map(|_| body);
    response.headers_mut().append(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(super) fn text(status: StatusCode, text: impl std::fmt::Display) -> Response {
    typed(status, "text/plain; charset=utf-8", Body::bytes(format!("{text}\n")))
}

pub(super) fn json(status: StatusCode, json: impl Into<bytes::Bytes>) -> Response {
    let mut response = typed(status, "application/json", Body::bytes(json));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().append(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

pub(super) fn events(body: Body) -> Response {
    let mut response = typed(StatusCode::OK, "text/event-stream", body);
    response
        .headers_mut()
        .append(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    response
        .headers_mut()
        .append(HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no"));
    response
}

/// Plain text: a client that looks for the older transport takes a JSON-RPC error as a no.
pub(super) fn wrong_method(allowed: &'static str, advice: &str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, advice);
    response.headers_mut().append(ALLOW, HeaderValue::from_static(allowed));
    response
}

/// A request that gets no further than the transport.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    id: Option<RequestId>,
    error: RpcError,
    challenge: Option<Box<HeaderValue>>,
}

impl Refusal {
    #[cold]
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::with(status, RpcError::invalid_request(message))
    }

    pub fn with(status: StatusCode, error: RpcError) -> Self {
        Self { status, id: None, error, challenge: None }
    }

    pub fn busy(message: impl Into<String>) -> Self {
        RpcError::new(RpcError::BUSY, message).into()
    }

    pub fn with_challenge(self, challenge: HeaderValue) -> Self {
        Self { challenge: Some(challenge.into()), ..self }
    }

    pub fn of_request(self, id: Option<&RequestId>) -> Self {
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
        Self::with(status, error)
    }
}

impl From<Refused> for Refusal {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::NoSession => Self::new(
                StatusCode::NOT_FOUND,
                "There is no such session. Start a new one with `initialize`.",
            ),
            Refused::Error(error) => error.into(),
        }
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self::from(malformed.error)
            .of_request(malformed.id.filter(|_| !malformed.is_response).as_ref())
    }
}

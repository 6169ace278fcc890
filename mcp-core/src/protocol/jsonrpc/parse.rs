//! Parses JSON-RPC messages, and enforces the limits on their size.

use std::fmt;

use serde::de::IgnoredAny;

use super::{
    Message, Notification, Params, Request, RequestId, Response, RpcError,
    recover_id::malformed,
    values::{has_too_many_values, too_large, too_many_values},
};
use crate::{
    protocol::Method,
    util::{
        Limits, RawJson, excerpt,
        json::{Cursor, Members, nests_deeper, replace_lone_surrogates, unquote},
    },
};

/// Why some bytes are not a message.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Malformed {
    /// The id, if it could be read.
    pub id: Option<RequestId>,
    /// The error to answer with.
    pub error: RpcError,
    /// Whether the bytes were meant as a response, which is never answered.
    pub is_response: bool,
}

impl From<RpcError> for Malformed {
    fn from(error: RpcError) -> Self {
        Self { id: None, error, is_response: false }
    }
}

/// One unit of a transport's input, such as a line or an HTTP body.
#[derive(Debug)]
pub(crate) enum Frame {
    /// One message.
    One(Message),
    /// A JSON array of messages.
    Batch(Vec<Result<Message, Malformed>>),
}

impl Frame {
    /// Iterates over the messages, skipping those that are malformed.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        let (one, batch) = match self {
            Self::One(message) => (Some(message), &[][..]),
            Self::Batch(messages) => (None, &messages[..]),
        };
        one.into_iter().chain(batch.iter().flatten())
    }

    /// Iterates over the requests.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.messages().filter_map(|message| match message {
            Message::Request(request) => Some(request),
            _ => None,
        })
    }
}

impl Message {
    /// Parses one message.
    ///
    /// # Errors
    ///
    /// If `bytes` is not one JSON-RPC message, or is larger, nests deeper or has more values than
    /// `limits` allows. A batch is refused too.
    pub fn parse(bytes: &[u8], limits: &Limits) -> Result<Self, Malformed> {
        match parse_frame(bytes, limits)? {
            Frame::One(message) => Ok(message),
            Frame::Batch(_) => {
                Err(RpcError::invalid_request("Expected one message, not a batch.").into())
            }
        }
    }
}

/// Parses a message or a batch. A malformed message in a batch does not fail the others.
pub(crate) fn parse_frame(bytes: &[u8], limits: &Limits) -> Result<Frame, Malformed> {
    let refuse = |error| Err(malformed(bytes, error));
    if bytes.len() > limits.message_bytes {
        return refuse(too_large(limits));
    }
    let text = match str::from_utf8(bytes) {
        Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
        Err(error) => return refuse(parse_error(&error)),
    };
    let text = &*replace_lone_surrogates(text);
    if nests_deeper(text, limits.nesting) {
        return refuse(RpcError::invalid_request(format!(
            "The message nests deeper than the limit of {} levels (`nesting`).",
            limits.nesting
        )));
    }
    if has_too_many_values(text, limits) {
        return refuse(too_many_values(limits));
    }
    if !text.starts_with('[') {
        return parse_message(text).map(Frame::One);
    }
    let mut rest = Cursor(text);
    let mut batch = Vec::new();
    let read = rest.array(|rest| {
        rest.value().filter(|_| batch.len() < limits.calls).map(|item| batch.push(item))
    });
    if read.is_none() || rest.peek().is_some() || batch.is_empty() {
        let cause = format!("expected a batch of 1 to {} messages (`calls`)", limits.calls);
        return Err(diagnose(text, cause).into());
    }
    Ok(Frame::Batch(batch.into_iter().map(parse_message).collect()))
}

fn parse_message(text: &str) -> Result<Message, Malformed> {
    let mut rest = Cursor(text);
    let mut envelope = Envelope::default();
    let read = rest.object(|key, rest| envelope.read(&key, rest));
    let message = match read.filter(|()| rest.peek().is_none()) {
        Some(()) => envelope.into_message(),
        None if envelope.has_bad_params => Err(diagnose(text, "`params` must be an object")),
        None => Err(diagnose(text, "expected a JSON-RPC message, which is an object")),
    };
    message.map_err(|error| malformed(text.as_bytes(), error))
}

/// Returns a parse error if `text` is not JSON, and otherwise an invalid request with `cause`.
fn diagnose(text: &str, cause: impl fmt::Display) -> RpcError {
    serde_json::from_str::<IgnoredAny>(text)
        .map_or_else(|error| parse_error(&error), |_| invalid(cause))
}

fn parse_error(cause: &dyn fmt::Display) -> RpcError {
    RpcError::new(RpcError::PARSE_ERROR, format!("Parse error: {cause}."))
}

fn invalid(cause: impl fmt::Display) -> RpcError {
    RpcError::invalid_request(format!("Invalid request: {cause}."))
}

/// Parses a response's `error` member by member, so that a failure can name the faulty one.
fn parse_error_member(json: &str) -> Result<RpcError, &'static str> {
    let members = Members::parse(json).ok_or("`error` must be an object")?;
    let code = members.get("code").and_then(|code| code.parse().ok());
    let message = members.get("message").and_then(unquote);
    let mut error = RpcError::new(
        code.ok_or("`error.code` must be an integer")?,
        String::from(message.ok_or("`error.message` must be a string")?),
    );
    // Unreadable `data` is dropped, so that the code and the message still get through.
    let data = members.get("data").filter(|data| *data != "null");
    error.data = data.and_then(|data| serde_json::from_str(data).ok());
    Ok(error)
}

#[derive(Default)]
struct Envelope<'a> {
    version: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Params,
    has_bad_params: bool,
    result: Option<&'a str>,
    error: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    fn read(&mut self, key: &str, rest: &mut Cursor<'a>) -> Option<()> {
        let field = match key {
            "jsonrpc" => &mut self.version,
            "id" => &mut self.id,
            "method" => &mut self.method,
            "result" => &mut self.result,
            "error" => &mut self.error,
            "params" => {
                let params = Params::read(rest);
                self.has_bad_params = params.is_none();
                return params.map(|params| self.params = params);
            }
            _ => &mut None,
        };
        rest.value().map(|value| *field = Some(value))
    }

    fn into_message(self) -> Result<Message, RpcError> {
        if self.version.and_then(unquote).as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let id = self.id.and_then(RequestId::from_json);
        let Some(method) = self.method else {
            let outcome = match (self.error.filter(|error| *error != "null"), self.result) {
                (Some(json), _) => match parse_error_member(json) {
                    Ok(error) => Err(error),
                    Err(cause) => return Err(invalid(format!("{cause}, in {}", excerpt(json)))),
                },
                (None, Some(result)) => Ok(RawJson(result.into())),
                (None, None) => return Err(invalid("`method` is missing")),
            };
            return Ok(Message::Response(Response { id, outcome }));
        };
        let method = unquote(method).ok_or_else(|| invalid("`method` must be a string"))?;
        let method = Method::parse(&method)
            .map_or_else(|| method.into_owned().into(), |known| known.name().into());
        let params = self.params;
        match (self.id, id) {
            (None, _) => Ok(Message::Notification(Notification { method, params })),
            (_, Some(id)) => Ok(Message::Request(Request { id, method, params })),
            (_, None) => Err(invalid("`id` must be a string or an integer")),
        }
    }
}

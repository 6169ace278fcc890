//! Bytes to messages.

use std::fmt;

use serde::de::IgnoredAny;

use super::{
    Message, Notification, Params, Request, RequestId, Response, RpcError,
    salvage::salvage,
    values::{has_too_many_values, too_many_values},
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

/// What a transport delivers at once.
#[derive(Debug)]
pub(crate) enum Frame {
    /// One message.
    One(Message),
    /// A JSON array of messages.
    Batch(Vec<Result<Message, Malformed>>),
}

impl Frame {
    /// The messages in it that can be read.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        let (one, batch) = match self {
            Self::One(message) => (Some(message), &[][..]),
            Self::Batch(messages) => (None, &messages[..]),
        };
        one.into_iter().chain(batch.iter().flatten())
    }

    /// The requests in it.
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

/// Parses what a transport delivered.
/// The messages of a batch fail one by one.
pub(crate) fn parse_frame(bytes: &[u8], limits: &Limits) -> Result<Frame, Malformed> {
    let refuse = |error| Err(salvage(bytes, error));
    if bytes.len() > limits.message_bytes {
        return refuse(crate::protocol::jsonrpc::too_large(limits));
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
    let (mut rest, mut batch) = (Cursor(text), Vec::new());
    let read = rest.array(|rest| {
        rest.value().filter(|_| batch.len() < limits.calls).map(|item| batch.push(item))
    });
    if read.is_none() || rest.peek().is_some() || batch.is_empty() {
        return Err(fault(
            text,
            format_args!("expected a batch of 1 to {} messages (`calls`)", limits.calls),
        )
        .into());
    }
    Ok(Frame::Batch(batch.into_iter().map(parse_message).collect()))
}

fn parse_message(text: &str) -> Result<Message, Malformed> {
    let (mut rest, mut fields) = (Cursor(text), Fields::default());
    let read = rest.object(|key, rest| fields.read(&key, rest));
    let message = match read.filter(|()| rest.peek().is_none()) {
        Some(()) => fields.message(),
        None if fields.has_bad_params => Err(fault(text, "`params` must be an object")),
        None => Err(fault(text, "expected a JSON-RPC message, which is an object")),
    };
    message.map_err(|error| salvage(text.as_bytes(), error))
}

/// Why `text` could not be read: its syntax, which matters more, or else its `shape`.
fn fault(text: &str, shape: impl fmt::Display) -> RpcError {
    serde_json::from_str::<IgnoredAny>(text)
        .map_or_else(|error| parse_error(&error), |_| invalid(shape))
}

fn parse_error(cause: &dyn fmt::Display) -> RpcError {
    RpcError::new(RpcError::PARSE_ERROR, format!("Parse error: {cause}."))
}

fn invalid(cause: impl fmt::Display) -> RpcError {
    RpcError::invalid_request(format!("Invalid request: {cause}."))
}

/// Reads each member on its own, so that the error names the faulty one.
fn error_object(json: &str) -> Result<RpcError, &'static str> {
    let members = Members::parse(json).ok_or("`error` must be an object")?;
    let code = members.get("code").and_then(|code| code.parse().ok());
    let message = members.get("message").and_then(unquote);
    let mut error = RpcError::new(
        code.ok_or("`error.code` must be an integer")?,
        String::from(message.ok_or("`error.message` must be a string")?),
    );
    // Details that cannot be read must not cost the code and the message.
    let data = members.get("data").filter(|data| *data != "null");
    error.data = data.and_then(|data| serde_json::from_str(data).ok());
    Ok(error)
}

#[derive(Default)]
struct Fields<'a> {
    version: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Params,
    has_bad_params: bool,
    result: Option<&'a str>,
    error: Option<&'a str>,
}

impl<'a> Fields<'a> {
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

    fn message(self) -> Result<Message, RpcError> {
        if self.version.and_then(unquote).as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let (id, params) = (self.id.and_then(RequestId::from_json), self.params);
        let Some(method) = self.method else {
            let outcome = match (self.error.filter(|error| *error != "null"), self.result) {
                (Some(error), _) => Err(error_object(error)
                    .map_err(|cause| invalid(format_args!("{cause}, in {}", excerpt(error))))?),
                (None, Some(result)) => Ok(RawJson(result.into())),
                (None, None) => return Err(invalid("`method` is missing")),
            };
            return Ok(Message::Response(Response { id, outcome }));
        };
        let method = unquote(method).ok_or_else(|| invalid("`method` must be a string"))?;
        let method = Method::parse(&method)
            .map_or_else(|| method.into_owned().into(), |known| known.name().into());
        match (self.id, id) {
            (None, _) => Ok(Message::Notification(Notification { method, params })),
            (_, Some(id)) => Ok(Message::Request(Request { id, method, params })),
            (_, None) => Err(invalid("`id` must be a string or an integer")),
        }
    }
}

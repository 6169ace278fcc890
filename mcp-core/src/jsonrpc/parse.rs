//! Bytes to messages, in one pass that keeps the id of a message that turns out to be broken.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{error::Category, value::RawValue};

use super::{
    Message, Notification, Params, Request, RequestId, Response, RpcError, params::intern,
};
use crate::{
    Limits, RawJson,
    json::{Members, Text, nests_deeper, reason, unquote},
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
pub enum Frame {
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
    /// Parses one message, within the size and nesting that `limits` allows.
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
pub fn parse_frame(bytes: &[u8], limits: &Limits) -> Result<Frame, Malformed> {
    let refuse = |error| Err(Fields::salvage(bytes).malformed(error));
    if bytes.len() > limits.message_bytes {
        return refuse(crate::wire::too_large(limits));
    }
    let text = match str::from_utf8(bytes) {
        Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
        Err(error) => return refuse(parse_error(&error)),
    };
    if nests_deeper(text, limits.nesting) {
        return refuse(RpcError::invalid_request(format!(
            "The message nests deeper than the limit of {} levels (`nesting`).",
            limits.nesting
        )));
    }
    if !text.starts_with('[') {
        return parse_message(text).map(Frame::One);
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    let items = parser.deserialize_seq(Batch(limits.calls));
    let items = items.and_then(|items| parser.end().map(|()| items)).map_err(|e| json_error(&e))?;
    Ok(Frame::Batch(items.iter().map(|item| parse_message(item.get())).collect()))
}

fn parse_message(text: &str) -> Result<Message, Malformed> {
    let mut fields = Fields::default();
    let mut parser = serde_json::Deserializer::from_str(text);
    match parser.deserialize_map(&mut fields).and_then(|()| parser.end()) {
        Ok(()) => fields.message().map_err(|error| fields.malformed(error)),
        Err(error) => {
            // A wrong type stops the parser early; broken syntax further on matters more.
            let error = serde_json::from_str::<IgnoredAny>(text).err().unwrap_or(error);
            Err(Fields::salvage(text.as_bytes()).malformed(json_error(&error)))
        }
    }
}

fn parse_error(cause: &dyn fmt::Display) -> RpcError {
    RpcError::new(RpcError::PARSE_ERROR, format!("Parse error: {cause}."))
}

fn json_error(error: &serde_json::Error) -> RpcError {
    match error.classify() {
        Category::Data => RpcError::invalid_request(format!("Invalid request: {}.", reason(error))),
        _ => parse_error(error),
    }
}

#[derive(Default)]
struct Fields<'a> {
    /// Skips over `params`, so that an id behind them is reached whatever they hold.
    salvaging: bool,
    version: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<Members<'a>>,
    is_response: bool,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Fields<'a> {
    /// Reads what can be read of a broken or cut message.
    fn salvage(bytes: &'a [u8]) -> Self {
        let mut fields = Self { salvaging: true, ..Self::default() };
        let _broken = serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut fields);
        fields.id = fields.id.or_else(|| trailing_id(bytes));
        fields
    }

    fn malformed(&self, error: RpcError) -> Malformed {
        let id = self.id.and_then(|id| RequestId::from_json(id.get()));
        Malformed { id, error, is_response: self.is_response && self.method.is_none() }
    }

    fn message(&mut self) -> Result<Message, RpcError> {
        let invalid = |cause: &str| RpcError::invalid_request(format!("Invalid request: {cause}."));
        if self.version.and_then(|version| unquote(version.get())).as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let id = self.id.and_then(|id| RequestId::from_json(id.get()));
        let Some(method) = self.method else {
            let outcome = match (self.error.filter(|error| error.get() != "null"), self.result) {
                (Some(error), _) => {
                    Err(serde_json::from_str(error.get()).map_err(|e| json_error(&e))?)
                }
                (None, Some(result)) => Ok(RawJson(result.to_owned())),
                (None, None) => return Err(invalid("`method` is missing")),
            };
            return Ok(Message::Response(Response { id, outcome }));
        };
        let method = unquote(method.get()).ok_or_else(|| invalid("`method` must be a string"))?;
        let method = intern(&method, &["tools/call", "tools/list", "ping"]);
        let params = Params::from_members(self.params.take().unwrap_or_default());
        match (self.id, id) {
            (None, _) => Ok(Message::Notification(Notification { method, params })),
            (_, Some(id)) => Ok(Message::Request(Request { id, method, params })),
            (_, None) => Err(invalid("`id` must be a string or an integer")),
        }
    }
}

/// The id of a message that ends in `,"id":…}`, as those of the TypeScript clients do.
fn trailing_id(bytes: &[u8]) -> Option<&RawValue> {
    let key = b"\"id\":";
    let start = memchr::memmem::rfind(bytes, key)?;
    bytes[..start].trim_ascii_end().strip_suffix(b",")?;
    serde_json::from_slice(bytes[start + key.len()..].trim_ascii_end().strip_suffix(b"}")?).ok()
}

impl<'de> Visitor<'de> for &mut Fields<'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC message, which is an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            self.is_response |= key == "result" || key == "error";
            let field = match &*key {
                "jsonrpc" => &mut self.version,
                "id" => &mut self.id,
                "method" => &mut self.method,
                "result" => &mut self.result,
                "error" => &mut self.error,
                "params" if !self.salvaging => {
                    self.params =
                        map.next_value::<Option<ParamsObject<'de>>>()?.map(|params| params.0);
                    continue;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            *field = Some(map.next_value()?);
        }
        Ok(())
    }
}

struct ParamsObject<'a>(Members<'a>);

impl<'de> Deserialize<'de> for ParamsObject<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let members = Members::deserialize(deserializer);
        members.map(Self).map_err(|_| de::Error::custom("`params` must be an object"))
    }
}

/// Splits an array of at most this many messages.
struct Batch(usize);

impl<'de> Visitor<'de> for Batch {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a batch of 1 to {} messages (`calls`)", self.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element().transpose());
        let items: Vec<_> = items.take(self.0.saturating_add(1)).collect::<Result<_, _>>()?;
        if items.is_empty() || items.len() > self.0 {
            return Err(de::Error::custom(format_args!("expected {}", &self as &dyn de::Expected)));
        }
        Ok(items)
    }
}

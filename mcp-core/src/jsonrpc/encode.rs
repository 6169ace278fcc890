//! Messages to bytes.

use serde::Serialize;

use super::{Message, RequestId, RpcError};

#[derive(Serialize)]
struct Envelope<'a, B> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Option<&'a RequestId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<B>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<B>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<B>,
}

impl<'a, B: Serialize> Envelope<'a, B> {
    fn with_id(id: Option<Option<&'a RequestId>>) -> Self {
        Self { jsonrpc: "2.0", id, method: None, params: None, result: None, error: None }
    }

    fn into_line(self) -> Vec<u8> {
        let mut line = Vec::with_capacity(256);
        serde_json::to_writer(&mut line, &self).expect("messages have only string keys");
        // Raw JSON may be pretty-printed. Its line breaks lie outside strings, and would end a frame.
        if memchr::memchr2(b'\n', b'\r', &line).is_some() {
            line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        }
        line
    }
}

/// A request, or without an id a notification.
pub(crate) fn encode(
    id: Option<&RequestId>,
    method: &str,
    params: Option<impl Serialize>,
) -> Vec<u8> {
    Envelope { method: Some(method), params, ..Envelope::with_id(id.map(Some)) }.into_line()
}

pub(crate) fn encode_result(id: Option<&RequestId>, result: impl Serialize) -> Vec<u8> {
    Envelope { result: Some(result), ..Envelope::with_id(id.map(Some)) }.into_line()
}

/// `Some(None)` writes a null id, and `None` writes no id.
pub(crate) fn encode_error(id: Option<Option<&RequestId>>, error: &RpcError) -> Vec<u8> {
    Envelope { error: Some(error), ..Envelope::with_id(id) }.into_line()
}

impl Message {
    /// The message as UTF-8 JSON without line breaks.
    pub fn to_vec(&self) -> Vec<u8> {
        let (id, method, params) = match self {
            Self::Request(request) => (Some(&request.id), &request.method, &request.params),
            Self::Notification(notice) => (None, &notice.method, &notice.params),
            Self::Response(response) => {
                return match &response.outcome {
                    Ok(result) => encode_result(response.id.as_ref(), result),
                    Err(error) => encode_error(response.id.as_ref().map(Some), error),
                };
            }
        };
        encode(id, method, (!params.is_empty()).then_some(params))
    }
}

//! Serializes JSON-RPC messages.

use serde::Serialize;

use super::{Message, RequestId, RpcError};
use crate::util::json::{append_member, write_json, write_text};

/// The capacity that fits an envelope with a short body.
const USUAL_BYTES: usize = 256;

/// Encodes an envelope with `id` and the members that `fill` adds. `Some(None)` writes a null id.
fn envelope(
    id: Option<Option<&RequestId>>,
    body_bytes: usize,
    fill: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let mut line = Vec::with_capacity(USUAL_BYTES + body_bytes);
    line.extend_from_slice(br#"{"jsonrpc":"2.0"}"#);
    if let Some(id) = id {
        append_member(&mut line, "id", |out| write_json(out, &id));
    }
    fill(&mut line);
    // Raw JSON may be pretty-printed. Its line breaks lie outside strings, and would end a frame.
    if memchr::memchr2(b'\n', b'\r', &line).is_some() {
        line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    line
}

fn encode_call(
    id: Option<&RequestId>,
    method: &str,
    params: Option<impl FnOnce(&mut Vec<u8>)>,
) -> Vec<u8> {
    envelope(id.map(Some), 0, |line| {
        append_member(line, "method", |out| write_text(out, method));
        if let Some(write) = params {
            append_member(line, "params", write);
        }
    })
}

/// Encodes a request, or a notification if `id` is `None`.
pub(crate) fn encode(id: Option<&RequestId>, method: &str, params: impl Serialize) -> Vec<u8> {
    encode_call(id, method, Some(|out: &mut _| write_json(out, &params)))
}

/// Encodes a response. `write` appends its result, which is about `bytes` long.
pub(crate) fn encode_result(
    id: Option<&RequestId>,
    bytes: usize,
    write: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    envelope(id.map(Some), bytes, |line| append_member(line, "result", write))
}

/// Encodes an error response. `Some(None)` writes a null id, and `None` writes no id.
pub(crate) fn encode_error(id: Option<Option<&RequestId>>, error: &RpcError) -> Vec<u8> {
    envelope(id, 0, |line| append_member(line, "error", |out| write_json(out, error)))
}

impl Message {
    /// Serializes the message as UTF-8 JSON without line breaks.
    pub fn to_vec(&self) -> Vec<u8> {
        let (id, method, params) = match self {
            Self::Request(request) => (Some(&request.id), &request.method, &request.params),
            Self::Notification(notification) => (None, &notification.method, &notification.params),
            Self::Response(response) => {
                let id = response.id.as_ref();
                return match &response.outcome {
                    Ok(result) => encode_result(id, result.as_str().len(), |out| result.write(out)),
                    Err(error) => encode_error(id.map(Some), error),
                };
            }
        };
        encode_call(id, method, (!params.is_empty()).then_some(|out: &mut _| params.write(out)))
    }
}

//! Messages to bytes.

use serde::Serialize;

use super::{Message, RequestId, RpcError};
use crate::util::json::{append_member, write_json, write_text};

/// Room for an envelope with a short body.
const USUAL_BYTES: usize = 256;

/// An envelope with `id`, and what `fill` adds to it. `Some(None)` writes a null id.
fn line(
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

fn call(
    id: Option<&RequestId>,
    method: &str,
    params: Option<impl FnOnce(&mut Vec<u8>)>,
) -> Vec<u8> {
    line(id.map(Some), 0, |line| {
        append_member(line, "method", |out| write_text(out, method));
        params.into_iter().for_each(|write| append_member(line, "params", write));
    })
}

/// A request, or without an id a notification.
pub(crate) fn encode(id: Option<&RequestId>, method: &str, params: impl Serialize) -> Vec<u8> {
    call(id, method, Some(|out: &mut _| write_json(out, &params)))
}

/// A response with the result that `write` appends, which has about `bytes` bytes.
pub(crate) fn encode_result(
    id: Option<&RequestId>,
    bytes: usize,
    write: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    line(id.map(Some), bytes, |line| append_member(line, "result", write))
}

/// `Some(None)` writes a null id, and `None` writes no id.
pub(crate) fn encode_error(id: Option<Option<&RequestId>>, error: &RpcError) -> Vec<u8> {
    line(id, 0, |line| append_member(line, "error", |out| write_json(out, error)))
}

impl Message {
    /// The message as UTF-8 JSON without line breaks.
    pub fn to_vec(&self) -> Vec<u8> {
        let (id, method, params) = match self {
            Self::Request(request) => (Some(&request.id), &request.method, &request.params),
            Self::Notification(notice) => (None, &notice.method, &notice.params),
            Self::Response(response) => {
                let id = response.id.as_ref();
                return match &response.outcome {
                    Ok(result) => encode_result(id, result.as_str().len(), |out| result.write(out)),
                    Err(error) => encode_error(id.map(Some), error),
                };
            }
        };
        call(id, method, (!params.is_empty()).then_some(|out: &mut _| params.write(out)))
    }
}

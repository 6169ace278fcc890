//! Recovers the id of a malformed or truncated message, so that its error response can carry it.

use std::borrow::Cow;

use super::{Malformed, RequestId, RpcError};
use crate::util::json::Cursor;

/// Replaces bytes that are not UTF-8. U+FFFD could make a message three times as large.
const UNREADABLE: char = '\x7f';

/// Adds to `error` what can still be read from `bytes`: the id, and whether they are a response.
pub(super) fn malformed(bytes: &[u8], error: RpcError) -> Malformed {
    let text = lossy_text(bytes);
    let mut id = None;
    let (mut has_method, mut has_outcome) = (false, false);
    let _stops_at_first_error = Cursor(&text).object(|key, rest| {
        has_method |= key == "method";
        has_outcome |= key == "result" || key == "error";
        let value = rest.value()?;
        if key == "id" {
            id = Some(value);
        }
        Some(())
    });
    let id = id.or_else(|| trailing_id(&text)).filter(|id| !id.contains(UNREADABLE));
    Malformed {
        id: id.and_then(RequestId::from_json),
        error,
        is_response: has_outcome && !has_method,
    }
}

fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().first().map(|_| UNREADABLE));
    }
    text.into()
}

/// Returns the id of a message that ends in `,"id":…}`, as those of the TypeScript clients do.
fn trailing_id(text: &str) -> Option<&str> {
    let (before, id) = text.rsplit_once(r#""id":"#)?;
    before.trim_ascii_end().strip_suffix(',')?;
    let mut rest = Cursor(id);
    rest.value().filter(|_| rest.0.trim_ascii() == "}")
}

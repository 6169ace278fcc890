//! Reads what can be read of a broken or cut message, so that its error carries its id.

use std::borrow::Cow;

use super::{Malformed, RequestId, RpcError};
use crate::util::json::Cursor;

/// Stands for bytes that are no UTF-8. U+FFFD could make a message three times as large.
const UNREADABLE: char = '\x7f';

pub(super) fn salvage(bytes: &[u8], error: RpcError) -> Malformed {
    let (text, mut id, mut has_method, mut has_outcome) = (as_text(bytes), None, false, false);
    let _broken = Cursor(&text).object(|key, rest| {
        has_method |= key == "method";
        has_outcome |= key == "result" || key == "error";
        let value = rest.value()?;
        id = (key == "id").then_some(value).or(id);
        Some(())
    });
    let id = id.or_else(|| trailing_id(&text)).filter(|id| !id.contains(UNREADABLE));
    Malformed {
        id: id.and_then(RequestId::from_json),
        error,
        is_response: has_outcome && !has_method,
    }
}

fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let mend = |_| {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().first().map(|_| UNREADABLE));
        }
        text.into()
    };
    str::from_utf8(bytes).map_or_else(mend, Cow::Borrowed)
}

/// The id of a message that ends in `,"id":…}`, as those of the TypeScript clients do.
fn trailing_id(text: &str) -> Option<&str> {
    let (before, id) = text.rsplit_once(r#""id":"#)?;
    before.trim_ascii_end().strip_suffix(',')?;
    let mut rest = Cursor(id);
    rest.value().filter(|_| rest.0.trim_ascii() == "}")
}

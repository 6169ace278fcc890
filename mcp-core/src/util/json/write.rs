//! Writes JSON from parts, some of which are already serialized.

use std::fmt::Display;

use serde::Serialize;

use super::RawJson;

/// Appends one of this crate's types, whose `Serialize` cannot fail.
pub(crate) fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("messages have only string keys");
}

/// Appends `text` as a JSON string. Text that needs no escaping is copied directly, because
/// serde_json scans one byte at a time.
pub(crate) fn write_text(out: &mut Vec<u8>, text: &str) {
    // A `fold` has no branch for each byte, so the compiler can vectorize it.
    let is_plain = |chunk: &[u8]| {
        chunk
            .iter()
            .fold(true, |all, &byte| all & (byte >= b' ') & (byte != b'"') & (byte != b'\\'))
    };
    if text.as_bytes().chunks(256).all(is_plain) {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    } else {
        write_json(out, text);
    }
}

/// Adds a member to the object that `out` ends with. `key` must need no escaping.
pub(crate) fn append_member(out: &mut Vec<u8>, key: &str, write_value: impl FnOnce(&mut Vec<u8>)) {
    out.pop();
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    for part in ["\"", key, "\":"] {
        out.extend_from_slice(part.as_bytes());
    }
    write_value(out);
    out.push(b'}');
}

/// Returns the text of an object, given its keys and the JSON of their values.
pub(crate) fn object<'a>(members: impl Iterator<Item = (&'a str, impl Display)>) -> String {
    let mut text = String::from("{");
    for (key, value) in members {
        let comma = if text.len() > 1 { "," } else { "" };
        text += &format!("{comma}{}:{value}", RawJson::of(&key));
    }
    text + "}"
}

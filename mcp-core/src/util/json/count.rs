//! Estimates from JSON text how much memory it will take once decoded.
//!
//! Length is a poor guide: the 7 bytes of `{"":0},` take over 400 as a `serde_json::Value`.

use super::split::closing_quote;
use crate::util::Limits;

/// The rough size of one value in a `serde_json::Value`, with its key and its share of a map.
const BYTES_PER_VALUE: usize = 128;
/// The most that one value takes in a Rust type, or in serde's buffer for a tagged enum.
const BYTES_PER_TYPED_VALUE: usize = 32;

/// Counts the values at any depth, including `json` itself. An empty array or object counts twice.
pub(crate) fn count_values(json: &str) -> usize {
    let mut rest = json.as_bytes();
    let mut count = 1;
    while let Some(quote) = memchr::memchr(b'"', rest) {
        count += count_separators(&rest[..quote]);
        let inside = &rest[quote + 1..];
        rest = closing_quote(inside).map_or(&[], |end| &inside[end + 1..]);
    }
    count + count_separators(rest)
}

/// Returns true if `json` has more than `limit` values.
pub(crate) fn has_more_values(json: &str, limit: usize) -> bool {
    json.len() > limit && count_values(json) > limit
}

/// Estimates the memory that `json` takes as a `serde_json::Value`.
pub(crate) fn decoded_bytes(json: &str) -> usize {
    json.len() + count_values(json) * BYTES_PER_VALUE
}

/// Returns what a message counts towards [`Limits::held_bytes`]: its text and its decoded values.
pub(crate) fn held_bytes(message: &[u8], limits: &Limits) -> usize {
    /// Any call has about this many values. They are free, since `Limits::calls` bounds them.
    const FREE_VALUES: usize = 32;
    // This also counts the commas in strings, but spares most messages the exact count.
    if count_separators(message) < FREE_VALUES {
        return message.len();
    }
    let values = str::from_utf8(message).map_or(0, count_values).saturating_sub(FREE_VALUES);
    let untyped = values.min(limits.json_values);
    message.len() + untyped * BYTES_PER_VALUE + (values - untyped) * BYTES_PER_TYPED_VALUE
}

/// Counts `,`, `[` and `{`. Outside strings, one of these precedes each nested value.
fn count_separators(text: &[u8]) -> usize {
    // The sum of a chunk fits a `u8`, which lets the compiler vectorize the loop.
    let in_chunk = |chunk: &[u8]| -> u8 {
        chunk.iter().map(|byte| u8::from(matches!(byte, b',' | b'[' | b'{'))).sum()
    };
    text.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
}

#[cfg(test)]
#[test]
fn values_are_counted_outside_of_strings() {
    let counts = [
        ("5", 1),
        (r#""a,[{""#, 1),
        ("[1,2]", 3),
        (r#"{"a,\"":["\\",{"":0}]}"#, 5),
        (r#"["\\\",",1]"#, 3),
        (r#"["a,\"#, 2),
    ];
    for (json, count) in counts {
        assert_eq!(count_values(json), count, "{json}");
    }
}

//! Tells from JSON text how much memory it takes once it is decoded.
//!
//! The bytes alone do not: `{"":0},` has 7 of them, and takes over 400 as a `serde_json::Value`.

use crate::util::Limits;

/// About what one value takes in a `serde_json::Value`, with its key and its share of a table.
const BYTES_PER_VALUE: usize = 128;
/// What it takes at most in a Rust type, or in the buffer of a tagged enum.
const BYTES_PER_TYPED_VALUE: usize = 32;

/// How many values `json` has at any depth, itself included. An empty array or object counts twice.
pub(crate) fn count_values(json: &str) -> usize {
    let (mut rest, mut count) = (json.as_bytes(), 1);
    while let Some(quote) = memchr::memchr(b'"', rest) {
        count += count_separators(&rest[..quote]);
        rest = after_string(&rest[quote + 1..]);
    }
    count + count_separators(rest)
}

/// Whether `json` has more than `limit` values.
pub(crate) fn has_more_values(json: &str, limit: usize) -> bool {
    json.len() > limit && count_values(json) > limit
}

/// An estimate of the memory that `json` takes as a `serde_json::Value`.
#[cfg(feature = "client")]
pub(crate) fn decoded_bytes(json: &str) -> usize {
    json.len() + count_values(json) * BYTES_PER_VALUE
}

/// What a message counts for in [`Limits::held_bytes`]: its text, and its values once decoded.
pub(crate) fn held_bytes(message: &[u8], limits: &Limits) -> usize {
    /// So many values are in any call, and `Limits::calls` bounds those.
    const USUAL: usize = 32;
    // This also counts the commas in strings, but spares most messages the exact count.
    if count_separators(message) < USUAL {
        return message.len();
    }
    let values = str::from_utf8(message).map_or(0, count_values).saturating_sub(USUAL);
    let untyped = values.min(limits.json_values);
    message.len() + untyped * BYTES_PER_VALUE + (values - untyped) * BYTES_PER_TYPED_VALUE
}

/// Outside of strings, one of these stands before each value.
fn count_separators(text: &[u8]) -> usize {
    // With a sum that fits a byte, the compiler looks at many bytes at once.
    let in_chunk = |chunk: &[u8]| -> u8 {
        chunk.iter().map(|byte| u8::from(matches!(byte, b',' | b'[' | b'{'))).sum()
    };
    text.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
}

fn after_string(mut inside: &[u8]) -> &[u8] {
    while let Some(place) = memchr::memchr2(b'"', b'\\', inside) {
        if inside[place] == b'"' {
            return &inside[place + 1..];
        }
        inside = inside.get(place + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
#[test]
fn values_are_counted_outside_of_strings() {
    let counts = [("5", 1), (r#""a,[{""#, 1), ("[1,2]", 3), (r#"{"a,\"":["\\",{"":0}]}"#, 5)];
    for (json, count) in counts {
        assert_eq!(count_values(json), count, "{json}");
    }
}

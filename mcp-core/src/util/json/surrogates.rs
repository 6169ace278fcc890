//! Replaces lone UTF-16 surrogates, which JavaScript and Python write when they cut a string.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\u0000".len();

/// Replaces each escaped surrogate that lacks its other half with U+FFFD. RFC 8259, section 8.2,
/// allows them, but a Rust string cannot hold one.
pub(crate) fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut replaced = Cow::Borrowed(json);
    let mut read_to = 0;
    for start in memchr::memchr_iter(b'\\', bytes) {
        if start < read_to {
            continue;
        }
        let end = start + ESCAPE_BYTES;
        read_to = match code_unit(bytes, start) {
            Some(0xD800..0xDC00) if matches!(code_unit(bytes, end), Some(0xDC00..0xE000)) => {
                end + ESCAPE_BYTES
            }
            Some(0xD800..0xE000) => {
                replaced.to_mut().replace_range(start..end, r"\ufffd");
                end
            }
            // The escaped character may be a backslash itself.
            _ => start + 2,
        };
    }
    replaced
}

/// Returns the value of the `\uXXXX` at `start`, if there is one.
fn code_unit(bytes: &[u8], start: usize) -> Option<u32> {
    let digits = bytes.get(start..start + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?))
}

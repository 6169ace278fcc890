//! Splits a JSON object or array into the text of its members or items.
//!
//! Each part is validated once. Reading it as a `RawValue` would validate it twice.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

use super::Text;

/// Bounds the size of [`Members`], which for tiny members is many times that of their text.
const MAX_MEMBERS: usize = 100_000;

/// An object split at its top level only, in the order written.
#[derive(Default)]
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    /// Returns `None` if `json` is not an object, has a key of invalid Unicode, or has too many.
    pub fn parse(json: &'a str) -> Option<Self> {
        let mut members = Vec::new();
        Cursor(json).object(|key, rest| {
            members.push((key, rest.value()?));
            (members.len() <= MAX_MEMBERS).then_some(())
        })?;
        Some(Self(members))
    }

    /// Returns the last member named `key`, which is the one that other JSON parsers keep.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value)
    }
}

/// Iterates over the members of valid JSON, if it is an object. Stops at a key of invalid Unicode.
pub(crate) fn members(json: &str) -> Option<impl Iterator<Item = (Cow<'_, str>, &str)>> {
    parts(json, b'{', |rest| Some((rest.key()?, rest.value()?)))
}

/// Returns the last member named `key`, if `json` is an object that has one.
pub(crate) fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json)?.filter(|(name, _)| name == key).map(|(_, value)| value).last()
}

/// Iterates over the items of valid JSON, if it is an array.
pub(crate) fn items(json: &str) -> Option<impl Iterator<Item = &str>> {
    parts(json, b'[', Cursor::value)
}

/// Like [`items`], for text that is known to be valid JSON.
pub(crate) fn valid_items(json: &str) -> Option<impl Iterator<Item = &str>> {
    parts(json, b'[', Cursor::valid_value)
}

fn parts<'a, T>(
    json: &'a str,
    open: u8,
    read: impl Fn(&mut Cursor<'a>) -> Option<T>,
) -> Option<impl Iterator<Item = T>> {
    let mut rest = Cursor(json);
    rest.consume(open)?;
    Some(std::iter::from_fn(move || {
        rest.peek().filter(|next| !matches!(next, b']' | b'}'))?;
        let part = read(&mut rest)?;
        rest.consume(b',');
        Some(part)
    }))
}

/// The JSON text that is still to be read. Each method returns `None` on unexpected input.
pub(crate) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    /// Reads an object. `member` is called with each key, and must read its value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(Cow<'a, str>, &mut Self) -> Option<()>,
    ) -> Option<()> {
        self.comma_separated(*b"{}", |rest| member(rest.key()?, rest))
    }

    /// Reads a key and its colon.
    fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = match self.short_string() {
            Some(key) => key.into(),
            None => self.decode::<Text<'_>>()?.0,
        };
        self.consume(b':').map(|()| key)
    }

    /// Reads an array. `item` is called for each item, and must read it.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.comma_separated(*b"[]", item)
    }

    /// Reads any value, and returns its text.
    pub fn value(&mut self) -> Option<&'a str> {
        self.peek()?;
        let all = self.0;
        if self.short_string().is_none() {
            self.decode::<IgnoredAny>()?;
        }
        all.get(..all.len() - self.0.len())
    }

    /// Like [`value`](Self::value), for text that is known to be valid JSON. It only finds the
    /// value's end, which saves a walk from validating the innermost values once for each level.
    pub fn valid_value(&mut self) -> Option<&'a str> {
        self.peek()?;
        let (bytes, mut depth, mut end) = (self.0.as_bytes(), 0_usize, 0);
        while let Some(byte) = bytes.get(end) {
            match byte {
                b'"' => end += 1 + closing_quote(&bytes[end + 1..])?,
                b'{' | b'[' => depth += 1,
                b',' | b'}' | b']' | ..=b' ' if depth == 0 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            end += 1;
        }
        let (value, rest) = self.0.split_at_checked(end)?;
        self.0 = rest;
        Some(value)
    }

    /// Skips white space, and returns the next byte without consuming it.
    pub fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\n' | b'\r', ..] = self.0.as_bytes() {
            self.0 = &self.0[1..];
        }
        self.0.bytes().next()
    }

    /// Reads a short string without escapes, such as a key or a name, and returns its content. This
    /// is a fast path: setting up serde_json would take several times as long.
    fn short_string(&mut self) -> Option<&'a str> {
        let inside = self.0.strip_prefix('"')?;
        let end = match inside.as_bytes().first_chunk() {
            Some(chunk) => first_special(*chunk)?,
            None => inside.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?,
        };
        self.0 = inside[end..].strip_prefix('"')?;
        Some(&inside[..end])
    }

    fn consume(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.0 = &self.0[1..])
    }

    fn comma_separated(
        &mut self,
        [open, close]: [u8; 2],
        mut part: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.consume(open)?;
        let mut has_more = self.peek()? != close;
        while has_more {
            part(self)?;
            has_more = self.consume(b',').is_some();
        }
        self.consume(close)
    }

    fn decode<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(value)
    }
}

/// Returns the index of a string's closing quote, given what follows its opening one.
pub(super) fn closing_quote(inside: &[u8]) -> Option<usize> {
    let backslashes = |end| inside[..end].iter().rev().take_while(|byte| **byte == b'\\').count();
    memchr::memchr_iter(b'"', inside).find(|quote| backslashes(*quote) % 2 == 0)
}

/// Returns the index of the first quote, backslash or control character. Tests 16 bytes at once.
fn first_special(chunk: [u8; 16]) -> Option<usize> {
    let bytes = u128::from_le_bytes(chunk);
    let each = |byte| u128::from_le_bytes([byte; 16]);
    // Subtracting `limit` from a smaller byte borrows, which sets that byte's top bit.
    let below = |bytes: u128, limit| bytes.wrapping_sub(each(limit)) & !bytes & each(0x80);
    let found = below(bytes ^ each(b'"'), 1) | below(bytes ^ each(b'\\'), 1) | below(bytes, b' ');
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

#[cfg(test)]
#[test]
fn any_byte_is_told_apart_at_any_place() {
    for (place, byte) in (0..16).flat_map(|place| (0..=u8::MAX).map(move |byte| (place, byte))) {
        for other in [b' ', b'#', b']', 0x80, 0xa2, 0xff] {
            let mut chunk = [other; 16];
            chunk[place] = byte;
            let is_special = matches!(byte, b'"' | b'\\' | ..b' ');
            assert_eq!(first_special(chunk), is_special.then_some(place), "{chunk:?}");
        }
    }
}

#[cfg(test)]
#[test]
fn valid_text_is_split_in_the_same_places() {
    let json = r#"[ 1e-3 ,"a\\" , "]\",é",{"}":[{} ,[ ]],"":null}	,true,[[]]
        ]"#;
    let parts: Vec<_> = valid_items(json).unwrap().collect();
    assert_eq!((parts.len(), parts), (6, items(json).unwrap().collect()));
}

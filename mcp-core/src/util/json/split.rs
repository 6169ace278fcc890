//! Cuts an object or an array into the text of its parts.
//!
//! serde_json checks each part, once. As a `RawValue` it would do so twice.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

use super::Text;

/// The table of an object with tiny members is many times its text, so there is none past this.
const MOST_MEMBERS: usize = 100_000;

/// An object split at its top level only, in the order written.
#[derive(Default)]
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    /// `None` if `json` is no object, has a key that is not valid Unicode, or has too many keys.
    pub fn parse(json: &'a str) -> Option<Self> {
        let mut members = Vec::new();
        Cursor(json).object(|key, rest| {
            members.push((key, rest.value()?));
            (members.len() <= MOST_MEMBERS).then_some(())
        })?;
        Some(Self(members))
    }

    /// The last member of this name, which is the one that other JSON parsers keep.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value)
    }
}

/// The members of valid JSON, if it is an object. They end at a key that is not valid Unicode.
pub(crate) fn members(json: &str) -> Option<impl Iterator<Item = (Cow<'_, str>, &str)>> {
    parts(json, b'{', |rest| Some((rest.key()?, rest.value()?)))
}

/// The last member of this name, if `json` is an object that has one.
pub(crate) fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json)?.filter(|(name, _)| name == key).map(|(_, value)| value).last()
}

/// The items of valid JSON, if it is an array.
pub(crate) fn items(json: &str) -> Option<impl Iterator<Item = &str>> {
    parts(json, b'[', Cursor::value)
}

fn parts<'a, T>(
    json: &'a str,
    open: u8,
    read: impl Fn(&mut Cursor<'a>) -> Option<T>,
) -> Option<impl Iterator<Item = T>> {
    let mut rest = Cursor(json);
    rest.take(open)?;
    Some(std::iter::from_fn(move || {
        rest.peek().filter(|next| !matches!(next, b']' | b'}'))?;
        let part = read(&mut rest)?;
        rest.take(b',');
        Some(part)
    }))
}

/// The text that is still to be read. A method gives `None` if that is not what it expects.
pub(crate) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    /// Reads an object. `member` gets each key, and reads its value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(Cow<'a, str>, &mut Self) -> Option<()>,
    ) -> Option<()> {
        self.list(*b"{}", |rest| member(rest.key()?, rest))
    }

    /// Reads a key and its colon.
    #[inline(always)]
    fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = match self.word() {
            Some(word) => word.into(),
            None => self.decode::<Text<'_>>()?.0,
        };
        self.take(b':').map(|()| key)
    }

    /// Reads an array. `item` reads each of its values.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.list(*b"[]", item)
    }

    /// Reads any value, and gives its text.
    pub fn value(&mut self) -> Option<&'a str> {
        self.peek()?;
        let all = self.0;
        if self.word().is_none() && self.natural_number().is_none() {
            self.decode::<IgnoredAny>()?;
        }
        all.get(..all.len() - self.0.len())
    }

    /// The next byte that is no space.
    pub fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\n' | b'\r', ..] = self.0.as_bytes() {
            self.0 = &self.0[1..];
        }
        self.0.bytes().next()
    }

    /// Reads a short string without escapes, as keys and names are, and gives its content. To set
    /// up serde_json would take several times as long.
    fn word(&mut self) -> Option<&'a str> {
        let inside = self.0.strip_prefix('"')?;
        let end = match inside.as_bytes().first_chunk() {
            Some(chunk) => first_special(*chunk)?,
            None => inside.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?,
        };
        self.0 = inside[end..].strip_prefix('"')?;
        Some(&inside[..end])
    }

    /// Reads plain digits that end a member, as ids do, for the same reason.
    fn natural_number(&mut self) -> Option<()> {
        let end = self.0.bytes().position(|byte| !byte.is_ascii_digit())?;
        let is_whole = matches!(self.0.as_bytes()[..=end], [b'1'..=b'9', .., b',' | b'}']);
        is_whole.then(|| self.0 = &self.0[end..])
    }

    fn take(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.0 = &self.0[1..])
    }

    fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut part: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open)?;
        let mut has_more = self.peek()? != close;
        while has_more {
            part(self)?;
            has_more = self.take(b',').is_some();
        }
        self.take(close)
    }

    fn decode<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(value)
    }
}

/// The place of the first quote, backslash or control character, found in all 16 bytes at once.
fn first_special(chunk: [u8; 16]) -> Option<usize> {
    let (bytes, each) = (u128::from_le_bytes(chunk), |byte| u128::from_le_bytes([byte; 16]));
    // A byte that is less than `limit` borrows, which sets its top bit.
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

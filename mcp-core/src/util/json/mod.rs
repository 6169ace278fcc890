//! Handles JSON as text, so that it is decoded only once its Rust type is known.

mod count;
mod integer;
mod rewrite;
pub(crate) mod schema;
mod split;
mod surrogates;
mod write;

pub(crate) use self::{
    count::{count_values, decoded_bytes, has_more_values, held_bytes},
    integer::as_integer,
    rewrite::Rewrite,
    split::{Cursor, Members, items, member, members, valid_items},
    surrogates::replace_lone_surrogates,
    write::{append_member, object, write_json, write_text},
};

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// One JSON value, kept as text. Two are equal if their texts are.
#[derive(Clone, PartialEq, Eq)]
pub struct RawJson(
    /// Valid JSON without surrounding space. A `RawValue` would validate it on each conversion.
    pub(crate) Box<str>,
);

impl RawJson {
    /// Serializes `value`.
    ///
    /// # Errors
    ///
    /// If `value` has no JSON form, such as a map whose keys are structs.
    pub fn new(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        serde_json::to_string(value).map(|json| Self(json.into()))
    }

    /// Serializes one of this crate's types, whose `Serialize` cannot fail.
    pub(crate) fn of(value: &impl Serialize) -> Self {
        let mut json = Vec::with_capacity(128);
        write_json(&mut json, value);
        Self::written(json)
    }

    /// Wraps JSON that this crate has written, checking only that it is UTF-8.
    pub(crate) fn written(json: Vec<u8>) -> Self {
        let text = String::from_utf8(json).map_err(|error| error.utf8_error());
        Self(text.expect("it is made of strings").into())
    }

    /// Returns an object with one member. `key` must need no escaping.
    pub(crate) fn member(key: &str, value: &impl Serialize) -> Self {
        Self(format!(r#"{{"{key}":{}}}"#, Self::of(value).0).into())
    }

    /// Returns the JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.as_bytes());
    }

    /// Decodes the value.
    ///
    /// # Errors
    ///
    /// If the value does not deserialize as `T`.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }
}

impl From<serde_json::Value> for RawJson {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(raw) = serde_json::from_str::<&RawValue>(&self.0) {
            return raw.serialize(serializer);
        }
        // serde_json refuses a raw value that has one of its reserved keys, which any peer can
        // send. Such a value is serialized part by part.
        let part = |json: &str| Self(json.into());
        match (members(&self.0), items(&self.0)) {
            (Some(all), _) => serializer.collect_map(all.map(|(key, json)| (key, part(json)))),
            (_, Some(all)) => serializer.collect_seq(all.map(part)),
            (None, None) => serializer.serialize_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(raw.into()))
    }
}

/// Writes the JSON text.
impl fmt::Display for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An object's key, borrowed unless it has escapes.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Returns the content of a JSON string, or `None` for any other value.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::from_str(json).ok().map(Cow::Owned)
}

/// Returns true if arrays and objects nest deeper than `limit`.
pub(crate) fn nests_deeper(json: &str, limit: usize) -> bool {
    let bytes = json.as_bytes();
    // Nearly every message has too few brackets to exceed the limit, so it needs no full scan.
    if bytes.len() <= limit || memchr::memchr2_iter(b'[', b'{', bytes).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    bytes.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// Returns the message of `error` without its position, which is in text that the peer never saw.
pub(crate) fn reason(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    crate::util::shorten(text.strip_suffix(&position).unwrap_or(&text), 240)
}

//! Writes a value by its `style` and `explode`, as the specification's "Style Examples" show.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Result;

/// All but the unreserved characters of RFC 3986.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Even with `allowReserved`, a value must not end its parameter or the query.
const SEPARATORS: &AsciiSet = &RESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b'=');

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub kind: Kind,
    explodes: bool,
    /// The characters to percent-encode. In a header or a multipart body there are none.
    encoded: Option<&'static AsciiSet>,
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Returns a string as it is, and any other value as JSON.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        _ => value.to_string(),
    }
}

impl Style {
    /// Reads a Parameter Object or an Encoding Object.
    pub fn read(source: &Value, default: Kind) -> Result<Self> {
        let is_for_pairs = default == Kind::Form;
        let kind = match (source["style"].as_str(), is_for_pairs) {
            (None, _) => default,
            (Some("simple"), false) => Kind::Simple,
            (Some("label"), false) => Kind::Label,
            (Some("matrix"), false) => Kind::Matrix,
            (Some("form"), true) => Kind::Form,
            (Some("spaceDelimited"), true) => Kind::SpaceDelimited,
            (Some("pipeDelimited"), true) => Kind::PipeDelimited,
            (Some("deepObject"), true) => Kind::DeepObject,
            (Some(other), _) => return Err(format!("the style `{other}` is not allowed there")),
        };
        let allows_reserved = is_for_pairs && source["allowReserved"] == true;
        Ok(Self {
            kind,
            explodes: source["explode"].as_bool().unwrap_or(kind == Kind::Form),
            encoded: Some(if allows_reserved { SEPARATORS } else { RESERVED }),
        })
    }

    pub fn unencoded(self) -> Self {
        Self { encoded: None, ..self }
    }

    fn encode(&self, text: &str) -> String {
        self.encoded
            .map_or_else(|| text.to_owned(), |set| utf8_percent_encode(text, set).to_string())
    }

    /// A key never keeps a reserved character, since `=` would end it.
    fn encode_key(&self, key: &str) -> String {
        if self.encoded.is_some() { encode(key) } else { key.to_owned() }
    }

    /// Returns the encoded parts of a value, each with its key if the value is an object.
    fn parts(&self, value: &Value) -> Vec<(Option<String>, String)> {
        let part = |value| self.encode(&as_text(value));
        match value {
            Value::Array(items) => items.iter().map(|item| (None, part(item))).collect(),
            Value::Object(members) => (members.iter().filter(|(_, value)| !value.is_null()))
                .map(|(key, value)| (Some(self.encode_key(key)), part(value)))
                .collect(),
            _ => vec![(None, part(value))],
        }
    }

    /// Writes the styles of a path or a header.
    pub fn expand(&self, name: &str, value: &Value) -> String {
        let pair = |(key, value): (String, String)| match &*value {
            "" if self.kind == Kind::Matrix => key,
            _ => format!("{key}={value}"),
        };
        let (start, separator) = match self.kind {
            Kind::Matrix => {
                return self
                    .pairs(name, value)
                    .into_iter()
                    .map(|it| format!(";{}", pair(it)))
                    .collect();
            }
            Kind::Label => (".", if self.explodes { "." } else { "," }),
            _ => ("", ","),
        };
        let parts = self.parts(value).into_iter().map(|(key, value)| match key {
            Some(key) if self.explodes => pair((key, value)),
            Some(key) => format!("{key},{value}"),
            None => value,
        });
        format!("{start}{}", Vec::from_iter(parts).join(separator))
    }

    /// Writes the styles of a query, a cookie or a form. An empty array or object gives no pair.
    pub fn pairs(&self, name: &str, value: &Value) -> Vec<(String, String)> {
        if self.kind == Kind::DeepObject {
            return self.bracketed(name, value);
        }
        let (name, parts) = (self.encode_key(name), self.parts(value));
        if self.explodes || parts.is_empty() {
            return parts
                .into_iter()
                .map(|(key, it)| (key.unwrap_or_else(|| name.clone()), it))
                .collect();
        }
        let separator = match self.kind {
            Kind::SpaceDelimited => self.encode(" "),
            Kind::PipeDelimited => self.encode("|"),
            _ => ",".to_owned(),
        };
        let words = parts.into_iter().flat_map(|(key, value)| key.into_iter().chain([value]));
        vec![(name, Vec::from_iter(words).join(&separator))]
    }

    /// The specification defines only one level. APIs that go deeper write `a[b][0]`.
    fn bracketed(&self, name: &str, value: &Value) -> Vec<(String, String)> {
        let below =
            |key: &dyn std::fmt::Display, value| self.bracketed(&format!("{name}[{key}]"), value);
        match value {
            Value::Object(members) => members.iter().flat_map(|(key, it)| below(key, it)).collect(),
            Value::Array(items) => {
                items.iter().enumerate().flat_map(|(at, it)| below(&at, it)).collect()
            }
            Value::Null => Vec::new(),
            _ => vec![(self.encode_key(name), self.encode(&as_text(value)))],
        }
    }
}

pub fn join(pairs: &[(String, String)], separator: &str) -> String {
    Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={value}"))).join(separator)
}

//! Which URIs are equivalent, by RFC 3986, section 6.2.
//!
//! Clients that parse a URI send it back in their own spelling, as Python's SDK 1 does. Authors
//! also write what is strictly no URI, such as a space, so that counts as its escape.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DEFAULT_PORTS: [(&str, &str); 5] =
    [("http", ":80"), ("https", ":443"), ("ws", ":80"), ("wss", ":443"), ("ftp", ":21")];

/// The one spelling that all equivalent URIs share.
pub(crate) fn normalize(uri: &str) -> String {
    NormalForm::of(uri).folded
}

/// A normalized URI, with and without the case of its scheme and host. Both have the same length.
pub(crate) struct NormalForm {
    pub folded: String,
    /// A template's variable can stand where the host does, and its value keeps its case.
    pub cased: String,
}

impl NormalForm {
    pub fn of(uri: &str) -> Self {
        let uri = respell_bytes(uri, is_unreserved);
        let (scheme, rest) = uri.split_at(uri.find(':').map_or(0, |colon| colon + 1));
        let (hierarchy, tail) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        let path_start = match hierarchy.strip_prefix("//") {
            Some(after) => after.find('/').map_or(hierarchy.len(), |slash| slash + 2),
            None => 0,
        };
        let (authority, path) = hierarchy.split_at(path_start);
        let authority = without_default_port(authority, scheme);
        let mut path = without_dot_segments(path);
        if !authority.is_empty() && path == "/" {
            path.clear();
        }
        let cased = [scheme, authority, &path, tail].concat();
        let mut folded = cased.clone();
        let host_start = scheme.len() + authority.rfind('@').unwrap_or(0);
        folded[..scheme.len()].make_ascii_lowercase();
        folded[host_start..scheme.len() + authority.len()].make_ascii_lowercase();
        Self { folded, cased }
    }
}

/// `uri` as a person would write it: spaces and letters outside ASCII are not escaped.
pub(crate) fn readable(uri: &str) -> String {
    respell_bytes(uri, |byte| is_unreserved(byte) || byte == b' ' || !byte.is_ascii())
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

/// Writes the bytes that are `plain` as they are, and escapes all others but the reserved ones,
/// whose escapes mean something else than they do. `uri` stays as it is if that gives no text.
fn respell_bytes(uri: &str, is_plain: impl Fn(u8) -> bool) -> String {
    let (mut rest, mut respelled) = (uri.as_bytes(), Vec::with_capacity(uri.len()));
    while let Some(&first) = rest.first() {
        let escaped = escaped_byte(rest);
        let byte = escaped.unwrap_or(first);
        if is_plain(byte) || (escaped.is_none() && b":/?#[]@!$&'()*+,;=".contains(&byte)) {
            respelled.push(byte);
        } else {
            respelled.extend(percent_encoding::percent_encode_byte(byte).bytes());
        }
        rest = &rest[if escaped.is_some() { 3 } else { 1 }..];
    }
    String::from_utf8(respelled).unwrap_or_else(|_| uri.to_owned())
}

/// The byte of the escape that `text` starts with.
fn escaped_byte(text: &[u8]) -> Option<u8> {
    let &[b'%', high, low, ..] = text else { return None };
    u8::try_from(char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?).ok()
}

fn without_default_port<'a>(authority: &'a str, scheme: &str) -> &'a str {
    let scheme = scheme.trim_end_matches(':');
    let default = DEFAULT_PORTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme));
    let without_port = default.and_then(|(_, port)| authority.strip_suffix(port));
    without_port.or(authority.strip_suffix(':')).unwrap_or(authority)
}

/// Resolves `.` and `..` in an absolute path, as section 5.2.4 does.
fn without_dot_segments(path: &str) -> String {
    let Some(segments) = path.strip_prefix('/') else { return path.to_owned() };
    let mut kept = Vec::new();
    for segment in segments.split('/') {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

/// URIs as somebody has spelled them, which any equivalent one finds. As JSON it is their list.
#[derive(Debug, Clone, Default)]
pub(crate) struct UriSet(
    /// Each one's normal form, and its spelling.
    BTreeSet<(String, String)>,
);

impl UriSet {
    pub fn insert(&mut self, uri: &str) {
        self.0.insert((normalize(uri), uri.to_owned()));
    }

    /// Whether it has exactly this spelling.
    pub fn contains(&self, uri: &str) -> bool {
        self.0.contains(&(normalize(uri), uri.to_owned()))
    }

    /// Removes this spelling, or else all that are equivalent.
    pub fn remove(&mut self, uri: &str) {
        let entry = (normalize(uri), uri.to_owned());
        if !self.0.remove(&entry) {
            self.0.retain(|(normal, _)| *normal != entry.0);
        }
    }

    /// The spellings of a URI that is already [normalized](normalize).
    pub fn spellings<'a>(&'a self, normal: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        let start = (normal.to_owned(), String::new());
        let from_there = self.0.range(start.clone()..);
        from_there.take_while(move |(normal, _)| *normal == start.0).map(|(_, spelling)| spelling)
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(_, spelling)| spelling)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for UriSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for UriSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let uris = Vec::<String>::deserialize(deserializer)?;
        Ok(Self(uris.into_iter().map(|uri| (normalize(&uri), uri)).collect()))
    }
}

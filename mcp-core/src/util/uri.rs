//! Normalizes URIs so that equivalent ones compare equal, following RFC 3986, section 6.2.
//!
//! A client that parses a URI sends it back in its own spelling, as version 1 of the Python SDK
//! does. Server authors also write characters that a URI may not contain, such as a space, so those
//! are treated as equal to their percent-encoding.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DEFAULT_PORTS: [(&str, &str); 5] =
    [("http", ":80"), ("https", ":443"), ("ws", ":80"), ("wss", ":443"), ("ftp", ":21")];

/// Returns the spelling that all equivalent URIs share.
pub(crate) fn normalize(uri: &str) -> String {
    NormalForm::of(uri).folded
}

/// A normalized URI in two forms of equal length. `folded` has its scheme and host in lower case.
pub(crate) struct NormalForm {
    pub folded: String,
    /// Keeps the case, because the host may be the value of a variable in a URI template.
    pub cased: String,
}

impl NormalForm {
    pub fn of(uri: &str) -> Self {
        let uri = normalize_escapes(uri, is_unreserved);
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

/// Returns `uri` as a person would write it, with spaces and non-ASCII characters unescaped.
pub(crate) fn readable(uri: &str) -> String {
    normalize_escapes(uri, |byte| is_unreserved(byte) || byte == b' ' || !byte.is_ascii())
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

/// Decodes the bytes that `is_plain` accepts, and percent-encodes the others. Reserved characters
/// stay as written, since escaping changes their meaning. Returns `uri` if the result is not UTF-8.
fn normalize_escapes(uri: &str, is_plain: impl Fn(u8) -> bool) -> String {
    let mut rest = uri.as_bytes();
    let mut normalized = Vec::with_capacity(uri.len());
    while let Some(&first) = rest.first() {
        let escaped = escaped_byte(rest);
        let byte = escaped.unwrap_or(first);
        if is_plain(byte) || (escaped.is_none() && b":/?#[]@!$&'()*+,;=".contains(&byte)) {
            normalized.push(byte);
        } else {
            normalized.extend(percent_encoding::percent_encode_byte(byte).bytes());
        }
        rest = &rest[if escaped.is_some() { 3 } else { 1 }..];
    }
    String::from_utf8(normalized).unwrap_or_else(|_| uri.to_owned())
}

/// Decodes the `%XX` that `text` starts with, if there is one.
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

/// A set of URIs that keeps their spellings, and finds equivalent ones. It serializes as an array.
#[derive(Debug, Clone, Default)]
pub(crate) struct UriSet(
    /// Pairs of a normalized URI and its original spelling.
    BTreeSet<(String, String)>,
);

impl UriSet {
    pub fn insert(&mut self, uri: &str) {
        self.0.insert((normalize(uri), uri.to_owned()));
    }

    /// Returns true if the set has exactly this spelling.
    pub fn contains(&self, uri: &str) -> bool {
        self.0.contains(&(normalize(uri), uri.to_owned()))
    }

    /// Removes this spelling or, if the set lacks it, every equivalent URI.
    pub fn remove(&mut self, uri: &str) {
        let entry = (normalize(uri), uri.to_owned());
        if !self.0.remove(&entry) {
            self.0.retain(|(normal, _)| *normal != entry.0);
        }
    }

    /// Returns the stored spellings of a URI that is already [normalized](normalize).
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

//! Converts between the paths of a skill's files and their URIs.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

pub(crate) const SCHEME: &str = "skill://";

/// Returns the URI of a path with `/` between its segments.
///
/// It escapes only what a URI cannot hold, so that a relative link such as `logo@2x.png` resolves
/// to the listed URI.
#[cfg(feature = "skills")]
pub(super) fn of_path(path: &str) -> String {
    let (authority, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let authority = escape(authority).replace(':', "%3A").replace('@', "%40");
    format!("{SCHEME}{authority}{}", escape(rest))
}

/// Percent-encodes what RFC 3986 does not allow in a path.
#[cfg(feature = "skills")]
pub(crate) fn escape(path: &str) -> String {
    use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

    const ESCAPED: AsciiSet = {
        let (mut set, mut rest) = (CONTROLS.add(b' '), br##""#%<>?[\]^`{|}"##.as_slice());
        while let [first, others @ ..] = rest {
            (set, rest) = (set.add(*first), others);
        }
        set
    };
    utf8_percent_encode(path, &ESCAPED).to_string()
}

/// Returns the form in which URIs are compared, since clients differ in what they escape.
pub(crate) fn unescape(uri: &str) -> Cow<'_, str> {
    percent_decode_str(uri).decode_utf8_lossy()
}

/// Returns the rest of `uri` after `directory` and a slash, if it starts with those.
pub(crate) fn below<'a>(directory: &str, uri: &'a str) -> Option<&'a str> {
    uri.strip_prefix(directory)?.strip_prefix('/')
}

/// Returns true if `path` is relative, and cannot lead out of a directory that it is joined to.
pub(crate) fn stays_inside(path: &str) -> bool {
    !path.contains('\0') && path.split(['/', '\\']).all(|name| !matches!(name, "" | "." | ".."))
}

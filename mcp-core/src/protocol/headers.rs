//! The HTTP headers that repeat parts of a stateless request's body, so that gateways can route it.
//!
//! The specification defines them on its page on Streamable HTTP.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue};

use super::{
    Method, Revision,
    jsonrpc::{Request, RpcError},
    revision::Declared,
};
use crate::util::{excerpt, json::unquote};

const VERSION: &str = "MCP-Protocol-Version";
const METHOD: &str = "Mcp-Method";
const NAME: &str = "Mcp-Name";

/// Returns the text of `MCP-Protocol-Version`, if the header is present.
pub(crate) fn named_version(headers: &HeaderMap) -> Result<Option<&str>, RpcError> {
    header_text(headers, VERSION)
}

/// Returns true if the version header names a stateless revision. A gateway then trusts the other
/// headers to match the body.
pub(crate) fn is_stateless(version_header: Option<&str>) -> bool {
    version_header.is_some_and(|name| name.parse().is_ok_and(Revision::is_stateless))
}

/// Checks that a stateless request's headers match its body, and returns its revision. Returns
/// `None` for a handshake client's request.
pub(crate) fn stateless_revision(
    headers: &HeaderMap,
    version_header: Option<&str>,
    request: &Request,
) -> Result<Option<Revision>, RpcError> {
    let declared = Declared::of(request);
    if !is_stateless(version_header)
        && !declared.is_stateless(Method::of(request), Some(Revision::ASSUMED_OVER_HTTP))
    {
        return Ok(None);
    }
    if let Some(version) = &declared.version {
        compare(VERSION, version_header, version)?;
    }
    let revision = declared.stateless_revision()?;
    compare(METHOD, header_text(headers, METHOD)?, &request.method)?;
    if let Some(name) = mirrored_name(request) {
        let given =
            header_text(headers, NAME)?.map(|text| decode_header(NAME, text)).transpose()?;
        compare(NAME, given.as_deref(), &name)?;
    }
    Ok(Some(revision))
}

fn compare(header: &str, given: Option<&str>, in_body: &str) -> Result<(), RpcError> {
    let fault = match given {
        Some(given) if given == in_body => return Ok(()),
        Some(given) => format!("is `{}`", excerpt(given)),
        None => "is missing".to_owned(),
    };
    Err(header_mismatch(header, format_args!("{fault}, but the body says `{}`", excerpt(in_body))))
}

/// Returns the value that `Mcp-Name` must have, if the request's method uses that header.
pub(crate) fn mirrored_name(request: &Request) -> Option<Cow<'_, str>> {
    unquote(request.params.raw(Method::of(request)?.subject()?)?.as_str())
}

/// Returns the error for a header that is missing, malformed or different from the body.
pub(crate) fn header_mismatch(header: &str, fault: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::HEADER_MISMATCH, format!("Header mismatch: `{header}` {fault}."))
}

/// Returns the text of `header`. It fails if the header is repeated, or is not printable ASCII.
pub(crate) fn header_text<'a>(
    headers: &'a HeaderMap,
    header: &str,
) -> Result<Option<&'a str>, RpcError> {
    let mut values = headers.get_all(header).iter().map(HeaderValue::as_bytes);
    let Some(value) = values.next() else { return Ok(None) };
    // A gateway might route by one value while this server reads the other.
    if values.next().is_some() {
        return Err(header_mismatch(header, "is given twice"));
    }
    let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~'));
    let text = str::from_utf8(value).ok().filter(is_plain);
    text.map(Some).ok_or_else(|| header_mismatch(header, "has characters that need `=?base64?…?=`"))
}

/// Decodes a header value of the form `=?base64?…?=`. Any other value is returned unchanged.
pub(crate) fn decode_header<'a>(header: &str, text: &'a str) -> Result<Cow<'a, str>, RpcError> {
    let Some(encoded) = text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
    else {
        return Ok(text.into());
    };
    let decoded = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| bytes.try_into().ok());
    decoded.map(Cow::Owned).ok_or_else(|| header_mismatch(header, "is not Base64 of UTF-8 text"))
}

/// Encodes `text` as a header value: unchanged where that is safe, and otherwise as `=?base64?…?=`.
#[cfg(feature = "client")]
pub(crate) fn encode_header(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

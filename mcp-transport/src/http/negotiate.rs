//! What a request's headers ask for: the form of the response, and the revision.

use http::{HeaderMap, HeaderValue, StatusCode, header::ACCEPT};
use mcp_core::{
    Revision,
    jsonrpc::{Request, RpcError},
    wire::{
        Declared, ParamHeaders, decode_header, excerpt, header_mismatch, header_text, mirrored_name,
    },
};

use super::respond::Refusal;

/// A header, with its name as the specification writes it.
struct Header(&'static str, &'static str);

static VERSION: Header = Header("mcp-protocol-version", "MCP-Protocol-Version");
static METHOD: Header = Header("mcp-method", "Mcp-Method");
static NAME: Header = Header("mcp-name", "Mcp-Name");

/// The values of a header that `http` does not know. It would hash the name, which takes longer
/// than to look at a request's few headers.
pub(super) fn values_of<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl Iterator<Item = &'a HeaderValue> {
    headers.iter().filter(move |(given, _)| given.as_str() == name).map(|(_, value)| value)
}

impl Header {
    fn text<'a>(&self, headers: &'a HeaderMap) -> Result<Option<&'a str>, RpcError> {
        header_text(self.1, values_of(headers, self.0).map(HeaderValue::as_bytes))
    }

    fn must_say(&self, given: Option<&str>, in_body: &str) -> Result<(), RpcError> {
        let fault = match given {
            Some(given) if given == in_body => return Ok(()),
            Some(given) => format!("is `{}`", excerpt(given)),
            None => "is missing".to_owned(),
        };
        Err(header_mismatch(
            self.1,
            format_args!("{fault}, but the body says `{}`", excerpt(in_body)),
        ))
    }
}

/// The forms of response that a client takes.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    pub json: bool,
    pub events: bool,
    /// It named event streams, as a real client does. A script that takes anything expects JSON.
    pub expects_events: bool,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        if headers.get_all(ACCEPT).iter().eq(["application/json, text/event-stream"]) {
            return Ok(Self { json: true, events: true, expects_events: true });
        }
        const RANGES: [&str; 5] =
            ["application/json", "application/*", "text/event-stream", "text/*", "*/*"];
        // For each of them that is listed, whether it is wanted.
        let (mut wanted, mut is_empty) = ([None; RANGES.len()], true);
        let lists = headers.get_all(ACCEPT).into_iter().map(HeaderValue::as_bytes);
        for range in lists.flat_map(|list| list.split(|byte| *byte == b',')) {
            let mut parts = range.split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
            let name = parts.next().unwrap_or_default();
            is_empty &= name.is_empty();
            if let Some(index) =
                RANGES.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name))
            {
                let weight = parts.find_map(|part| part.strip_prefix(b"q="));
                let is_zero = |weight: &[u8]| {
                    weight.starts_with(b"0") && weight.iter().all(|byte| b"0.".contains(byte))
                };
                wanted[index].get_or_insert(!weight.is_some_and(is_zero));
            }
        }
        let [json, application, named, text, any] = wanted;
        let (json, events) = (
            json.or(application).or(any).unwrap_or(is_empty),
            named.or(text).or(any).unwrap_or(is_empty),
        );
        if !json && !events {
            let message = "`Accept` must allow `application/json` or `text/event-stream`.";
            return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, message));
        }
        Ok(Self { json, events, expects_events: named == Some(true) || !json })
    }

    pub fn require_events(self) -> Result<(), Refusal> {
        let message = "This request opens a stream, so `Accept` must allow `text/event-stream`.";
        self.events.then_some(()).ok_or_else(|| Refusal::new(StatusCode::NOT_ACCEPTABLE, message))
    }
}

/// The revision that the header names, if there is one, as it is written.
pub(super) fn named_version(headers: &HeaderMap) -> Result<Option<&str>, RpcError> {
    VERSION.text(headers)
}

/// Whether the version header tells a gateway that the other headers repeat the body.
pub(super) fn is_stateless(named: Option<&str>) -> bool {
    named.is_some_and(|name| name.parse().is_ok_and(Revision::is_stateless))
}

/// The revision of a request that follows the stateless rules, once its headers agree with its
/// body. `None` for a handshake client's request.
pub(super) fn stateless_revision(
    headers: &HeaderMap,
    named: Option<&str>,
    request: &Request,
) -> Result<Option<Revision>, RpcError> {
    let declared = Declared::of(request);
    if !is_stateless(named)
        && !declared.is_stateless(&request.method, Some(Revision::ASSUMED_OVER_HTTP))
    {
        return Ok(None);
    }
    if let Some(version) = &declared.version {
        VERSION.must_say(named, version)?;
    }
    let revision = declared.stateless_revision()?;
    METHOD.must_say(METHOD.text(headers)?, &request.method)?;
    if let Some(name) = mirrored_name(request) {
        let given = NAME.text(headers)?.map(|text| decode_header(NAME.1, text)).transpose()?;
        NAME.must_say(given.as_deref(), &name)?;
    }
    Ok(Some(revision))
}

/// The headers that the server compares with a tool's arguments, once it has converted those.
pub(super) fn param_headers(headers: &HeaderMap) -> ParamHeaders {
    let ours = headers.iter().filter_map(|(name, value)| {
        Some((name.as_str().strip_prefix("mcp-param-")?.to_owned(), value.as_bytes().to_owned()))
    });
    ParamHeaders(ours.collect())
}

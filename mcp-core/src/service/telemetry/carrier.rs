//! W3C trace context, as `_meta` and HTTP headers carry it.

use std::sync::Arc;

use http::{HeaderMap, request::Parts};

use crate::{
    service::Context,
    util::{
        RawJson,
        json::{Members, unquote},
    },
};

/// W3C asks that this much baggage is passed on. A longer value is ignored.
const MAX_VALUE_BYTES: usize = 8192;

#[derive(Debug, Default)]
#[cfg_attr(not(any(feature = "client", feature = "traces")), expect(dead_code))]
pub(crate) struct Carrier {
    /// The `traceparent`, if it is valid.
    pub(super) parent: Option<String>,
    pub(super) state: Option<String>,
    pub(super) baggage: Option<String>,
    #[cfg_attr(all(feature = "client", not(feature = "traces")), expect(dead_code))]
    pub(super) is_from_headers: bool,
}

impl Carrier {
    /// Reads the trace context from `meta`, or else from the HTTP headers in `cx`.
    pub fn read(meta: Option<&RawJson>, cx: Option<&Context>) -> Self {
        let members = meta.and_then(|meta| Members::parse(meta.as_str())).unwrap_or_default();
        let fits = |value: &String| value.len() <= MAX_VALUE_BYTES;
        let in_meta = |key| members.get(key).and_then(unquote).map(String::from).filter(fits);
        let head = cx.and_then(Context::get::<Arc<Parts>>);
        let in_headers = |key| header_list(&head?.headers, key).filter(fits);
        let valid = |parent: &String| split(parent).is_some();
        let baggage = in_meta("baggage").or_else(|| in_headers("baggage"));
        if let parent @ Some(_) = in_meta("traceparent").filter(valid) {
            return Self { parent, state: in_meta("tracestate"), baggage, is_from_headers: false };
        }
        let parent = in_headers("traceparent").filter(valid);
        let state = parent.as_ref().and_then(|_| in_headers("tracestate"));
        Self { parent, state, baggage, is_from_headers: true }
    }

    pub(super) fn trace_id(&self) -> Option<&str> {
        split(self.parent.as_ref()?).map(|[trace, ..]| trace)
    }

    /// Writes the values that are present into `meta`.
    #[cfg(feature = "client")]
    pub fn write(&self, meta: &mut crate::protocol::Params) {
        if self.parent.is_some() {
            meta.remove("tracestate");
        }
        let values = [&self.parent, &self.state, &self.baggage];
        for (key, value) in ["traceparent", "tracestate", "baggage"].into_iter().zip(values) {
            if let Some(value) = value {
                meta.insert(key, RawJson::of(value));
            }
        }
    }
}

/// Returns the values of a header, joined by commas.
fn header_list(headers: &HeaderMap, name: &str) -> Option<String> {
    let values: Option<Vec<_>> = headers.get_all(name).iter().map(|it| it.to_str().ok()).collect();
    Some(values.filter(|values| !values.is_empty())?.join(","))
}

/// Returns the trace id, span id and flags of a valid `traceparent`.
pub(super) fn split(parent: &str) -> Option<[&str; 3]> {
    let mut parts = parent.split('-');
    let mut found = [""; 4];
    for (part, length) in found.iter_mut().zip([2, 32, 16, 2]) {
        let is_hex =
            |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        *part = parts.next().filter(|part| is_hex(part) && part.len() == length)?;
    }
    let [version, trace, span, flags] = found;
    let is_zero = |id: &str| id.bytes().all(|byte| byte == b'0');
    // Later versions may add parts.
    let is_well_formed = version != "ff" && (version != "00" || parts.next().is_none());
    (is_well_formed && !is_zero(trace) && !is_zero(span)).then_some([trace, span, flags])
}

//! Parses `Accept`, which says whether a client accepts JSON or an event stream.

use http::{HeaderMap, HeaderValue, StatusCode, header::ACCEPT};

use super::respond::Refusal;

/// The kinds of response that a client accepts.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    pub json: bool,
    pub events: bool,
    /// True if the client names `text/event-stream`, as MCP clients do, or accepts nothing else. A
    /// script that accepts anything expects JSON.
    pub expects_events: bool,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        const RANGES: [&str; 5] =
            ["application/json", "application/*", "text/event-stream", "text/*", "*/*"];
        // For each of `RANGES`: `None` if it is not listed, and `Some(false)` if it has `q=0`.
        let mut wanted = [None; RANGES.len()];
        let mut is_empty = true;
        let lists = headers.get_all(ACCEPT).into_iter().map(HeaderValue::as_bytes);
        for range in lists.flat_map(|list| list.split(|byte| *byte == b',')) {
            let mut parts = range.split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
            let name = parts.next().unwrap_or_default();
            is_empty &= name.is_empty();
            let is_named = |known: &&str| known.as_bytes().eq_ignore_ascii_case(name);
            if let Some(index) = RANGES.iter().position(is_named) {
                let weight = parts.find_map(|part| part.strip_prefix(b"q="));
                let is_zero = |weight: &[u8]| {
                    weight.starts_with(b"0") && weight.iter().all(|byte| b"0.".contains(byte))
                };
                wanted[index].get_or_insert(!weight.is_some_and(is_zero));
            }
        }
        let [json, application, event_stream, text, any] = wanted;
        let json = json.or(application).or(any).unwrap_or(is_empty);
        let events = event_stream.or(text).or(any).unwrap_or(is_empty);
        if !json && !events {
            let message = "`Accept` must allow `application/json` or `text/event-stream`.";
            return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, message));
        }
        Ok(Self { json, events, expects_events: event_stream == Some(true) || !json })
    }

    pub fn require_events(self) -> Result<(), Refusal> {
        let message = "This request opens a stream, so `Accept` must allow `text/event-stream`.";
        self.events.then_some(()).ok_or_else(|| Refusal::new(StatusCode::NOT_ACCEPTABLE, message))
    }
}

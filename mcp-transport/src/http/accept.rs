//! Reads `Accept`, which says whether a client takes JSON or an event stream.

use http::{HeaderMap, HeaderValue, StatusCode, header::ACCEPT};

use super::respond::Refusal;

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

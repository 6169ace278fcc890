//! Reads the body of a POST, within the limits of size and time.

use std::{fmt::Display, future::poll_fn, pin::Pin, time::Duration};

use bytes::{Buf, BufMut, Bytes};
use http::{HeaderMap, StatusCode, header::*, request::Parts};
use hyper::body::Body;
use mcp_core::engine::{HttpEngine, Incoming, at_limit, too_large};
use tokio::time::{sleep, timeout};

use super::{endpoint::caller, respond::Refusal};
use crate::util::unless;

/// The body of any HTTP library's request.
pub(super) trait RequestBody:
    Body<Data: Send, Error: Display + Send> + Send + Unpin + 'static
{
}

impl<B: Body<Data: Send, Error: Display + Send> + Send + Unpin + 'static> RequestBody for B {}

/// Reads and parses the message or batch in a POST.
pub(super) async fn incoming(
    head: &Parts,
    mut body: impl RequestBody,
    engine: &HttpEngine,
) -> Result<Incoming, Refusal> {
    let (headers, limits) = (&head.headers, engine.limits());
    // Most bodies arrive with their head, so the timer is created and allocated only if needed.
    let deadline = async { Box::pin(sleep(limits.body_time)).await };
    let Ok(read) = unless(read(head, Pin::new(&mut body), engine), deadline).await else {
        at_limit("body_time");
        let message =
            format!("The body took longer than the limit of {:?} (`body_time`).", limits.body_time);
        return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message));
    };
    if read.is_err() {
        discard(headers, body, limits.body_time);
    }
    Ok(Incoming::parse(&read?, head_bytes(head), limits)?)
}

/// Returns the memory that a long request head takes. It counts twice, because the call keeps the
/// headers and the connection keeps a buffer of their size. The first 4 KiB are free.
fn head_bytes(head: &Parts) -> usize {
    const FREE_BYTES: usize = 4 << 10;
    let target = head.uri.path_and_query().map_or(0, |target| target.as_str().len());
    let fields = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    2 * (target + fields.sum::<usize>()).saturating_sub(FREE_BYTES)
}

async fn read(
    head: &Parts,
    mut body: Pin<&mut impl RequestBody>,
    engine: &HttpEngine,
) -> Result<Bytes, Refusal> {
    // Browsers send forms and plain text without a CORS preflight, so only JSON is accepted.
    let content_type = head.headers.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let media_type = content_type.split(|byte| *byte == b';').next().unwrap_or_default();
    if !media_type.trim_ascii().eq_ignore_ascii_case(b"application/json") {
        let message = "Send the header `Content-Type: application/json`.";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let check_size = |size: u64| {
        if size <= engine.limits().message_bytes as u64 {
            return Ok(());
        }
        at_limit("message_bytes");
        Err(Refusal::from_error(StatusCode::PAYLOAD_TOO_LARGE, too_large(engine.limits())))
    };
    check_size(body.size_hint().lower())?;
    // The share grows as bytes arrive, so a large `Content-Length` alone takes nothing from others.
    let mut held = engine.body_share(&caller(head));
    let mut bytes = Vec::new();
    while let Some(frame) = poll_fn(|cx| body.as_mut().poll_frame(cx)).await {
        let frame = frame.map_err(|error| {
            Refusal::new(StatusCode::BAD_REQUEST, format!("Cannot read the body: {error}."))
        })?;
        if let Ok(mut chunk) = frame.into_data() {
            check_size((bytes.len() + chunk.remaining()) as u64)?;
            engine.grow_body(&mut held, chunk.remaining())?;
            // A body that has come in one piece need not be copied.
            if bytes.is_empty() && body.is_end_stream() {
                return Ok(chunk.copy_to_bytes(chunk.remaining()));
            }

            bytes.put(chunk);
        }
    }
    Ok(bytes.into())
}

/// Reads and drops a refused body, for at most `time`. A client that is still sending would
/// otherwise see a connection reset instead of the response.
pub(super) fn discard(headers: &HeaderMap, mut body: impl RequestBody, time: Duration) {
    // With `Expect` the client waits, and reading would tell it to go ahead.
    if body.is_end_stream() || headers.contains_key(EXPECT) {
        return;
    }
    tokio::spawn(timeout(time, async move {
        while let Some(Ok(_)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {}
    }));
}

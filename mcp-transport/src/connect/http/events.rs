//! Reads a stream of server-sent events, and remembers where to resume it.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use mcp_core::{
    BoxStream, Limits,
    client::{ClientError, Inbox},
    engine::{Share, too_large},
    jsonrpc::RpcError,
};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use crate::{outbound::root_cause, util::lock};

/// Room for an event's field names, and for the comments before it.
const FRAMING_BYTES: usize = 1 << 20;

pub(super) fn is_stream(response: &Response) -> bool {
    let header = response.headers().get(CONTENT_TYPE);
    let media_type = header.and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("text/event-stream"))
}

/// The latest `id` and `retry` fields of a stream, which say how to resume it.
#[derive(Default)]
pub(super) struct ResumePoint {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
    /// Whether an event was not UTF-8, so that a reply in it may be lost.
    pub has_invalid_event: bool,
}

pub(super) struct Events {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    inbox: Inbox,
    partial: Arc<Mutex<PartialEvent>>,
}

/// Counts the bytes of the event that is being received. The parser has no limit of its own.
struct PartialEvent {
    bytes: usize,
    held: Share,
    refusal: Option<RpcError>,
}

impl PartialEvent {
    fn add(&mut self, bytes: usize, limits: &Limits) -> io::Result<()> {
        self.bytes += bytes;
        self.refusal = match self.bytes.saturating_sub(FRAMING_BYTES) > limits.message_bytes {
            true => Some(too_large(limits)),
            false => self.held.grow(bytes).err(),
        };
        self.refusal.as_ref().map_or(Ok(()), |_| Err(io::ErrorKind::OutOfMemory.into()))
    }
}

impl Events {
    pub fn new(response: Response, inbox: &Inbox) -> Self {
        let partial = PartialEvent { bytes: 0, held: inbox.incoming_bytes(), refusal: None };
        let partial = Arc::new(Mutex::new(partial));
        let counted = partial.clone();
        let limits = *inbox.limits();
        let mut is_first = true;
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk =
                chunk.map_err(|error| io::Error::other(root_cause(&error.without_url())))?;
            lock(&counted).add(chunk.len(), &limits)?;
            io::Result::Ok(bytes_to_chars(chunk, std::mem::take(&mut is_first)))
        });
        Self { events: Box::pin(SseByteStream::new(chunks)), inbox: inbox.clone(), partial }
    }

    /// Returns the next event. Its fields are still encoded by [`bytes_to_chars`].
    async fn next(&mut self) -> Result<Option<Sse>, ClientError> {
        let event = self.events.next().await.transpose();
        let partial = &mut *lock(&self.partial);
        partial.bytes = 0;
        partial.held.set(0);
        event.map_err(|error| match partial.refusal.take() {
            Some(RpcError { message, .. }) => ClientError::invalid_response(format!(
                "the server's stream cannot be read: {message}"
            )),
            None => {
                ClientError::lost(format!("the server's stream broke off: {}", root_cause(&error)))
            }
        })
    }

    /// Returns the data of the `endpoint` event that begins an HTTP+SSE stream, if one comes.
    pub async fn endpoint(&mut self) -> Result<Option<String>, ClientError> {
        while let Some(Sse { event, data, .. }) = self.next().await? {
            if event.as_deref() == Some("endpoint") {
                return Ok(Some(chars_to_text(&data.unwrap_or_default())));
            }
        }
        Ok(None)
    }

    /// Passes all messages to the inbox. For a response stream, `origin` is the id of its request.
    pub async fn deliver(
        &mut self,
        origin: Option<i64>,
        resume: &mut ResumePoint,
    ) -> Result<(), ClientError> {
        while let Some(Sse { event, data, id, retry }) = self.next().await? {
            if let Some(id) = id {
                resume.last_id = Some(chars_to_text(&id)).filter(|id| !id.is_empty());
            }
            resume.retry = retry.map(Duration::from_millis).or(resume.retry);
            let is_message = matches!(event.as_deref(), None | Some("" | "message"));
            if let Some(data) = data.filter(|data| is_message && !data.trim().is_empty()) {
                let data = encode_latin1_lossy(&data);
                resume.has_invalid_event |= str::from_utf8(&data).is_err();
                self.inbox.receive(&data, origin);
            }
        }
        Ok(())
    }
}

/// Decodes each byte as one Latin-1 character, so that the parser never sees invalid UTF-8. It
/// would end the whole stream there, though only the event that has those bytes should be lost.
fn bytes_to_chars(mut chunk: Bytes, is_first: bool) -> Bytes {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if is_first && chunk.starts_with(BOM) {
        chunk = chunk.slice(BOM.len()..);
    }
    if chunk.is_ascii() { chunk } else { decode_latin1(&chunk).into_owned().into() }
}

/// Reverses [`bytes_to_chars`], and decodes the bytes as UTF-8.
fn chars_to_text(chars: &str) -> String {
    String::from_utf8_lossy(&encode_latin1_lossy(chars)).into_owned()
}

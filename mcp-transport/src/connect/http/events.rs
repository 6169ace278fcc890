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

use crate::{outbound::causes, util::lock};

/// Room for an event's field names, and for the comments before it.
const FRAMING_BYTES: usize = 1 << 20;

pub(super) fn is_stream(response: &Response) -> bool {
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("text/event-stream"))
}

/// What a server has said about resuming a stream.
#[derive(Default)]
pub(super) struct Bookmark {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
    /// Whether an event was not UTF-8, so that a reply in it may be lost.
    pub has_invalid_event: bool,
}

pub(super) struct Events {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    inbox: Inbox,
    unfinished: Arc<Mutex<Unfinished>>,
}

/// The part of an event that has come. The parser has no bound of its own.
struct Unfinished {
    bytes: usize,
    held: Share,
    refusal: Option<RpcError>,
}

impl Unfinished {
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
        let unfinished = Unfinished { bytes: 0, held: inbox.incoming_bytes(), refusal: None };
        let unfinished = Arc::new(Mutex::new(unfinished));
        let (counted, limits, mut is_first) = (unfinished.clone(), *inbox.limits(), true);
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(causes(&error.without_url())))?;
            lock(&counted).add(chunk.len(), &limits)?;
            io::Result::Ok(widened(chunk, std::mem::take(&mut is_first)))
        });
        Self { events: Box::pin(SseByteStream::new(chunks)), inbox: inbox.clone(), unfinished }
    }

    /// The next event, whose fields are [`widened`].
    async fn next(&mut self) -> Result<Option<Sse>, ClientError> {
        let event = self.events.next().await.transpose();
        let unfinished = &mut *lock(&self.unfinished);
        unfinished.bytes = 0;
        unfinished.held.set(0);
        event.map_err(|error| match unfinished.refusal.take() {
            Some(RpcError { message, .. }) => ClientError::invalid_response(format!(
                "the server's stream cannot be read: {message}"
            )),
            None => ClientError::lost(format!("the server's stream broke off: {}", causes(&error))),
        })
    }

    /// The data of the `endpoint` event with which an HTTP+SSE stream begins, if one comes.
    pub async fn endpoint(&mut self) -> Result<Option<String>, ClientError> {
        while let Some(Sse { event, data, .. }) = self.next().await? {
            if event.as_deref() == Some("endpoint") {
                return Ok(Some(narrowed_text(&data.unwrap_or_default())));
            }
        }
        Ok(None)
    }

    /// Hands the inbox all messages up to the end. `origin` is the request whose stream it is.
    pub async fn deliver(
        &mut self,
        origin: Option<i64>,
        bookmark: &mut Bookmark,
    ) -> Result<(), ClientError> {
        while let Some(Sse { event, data, id, retry }) = self.next().await? {
            if let Some(id) = id {
                bookmark.last_id = Some(narrowed_text(&id)).filter(|id| !id.is_empty());
            }
            bookmark.retry = retry.map(Duration::from_millis).or(bookmark.retry);
            if let (None | Some("" | "message"), Some(data)) =
                (event.as_deref(), data.filter(|data| !data.trim().is_empty()))
            {
                let data = encode_latin1_lossy(&data);
                bookmark.has_invalid_event |= str::from_utf8(&data).is_err();
                self.inbox.receive(&data, origin);
            }
        }
        Ok(())
    }
}

/// Makes one character of each byte. The parser ends the whole stream at invalid UTF-8, which
/// should cost only the event that has it, so it never gets to see any.
fn widened(mut chunk: Bytes, is_first: bool) -> Bytes {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if is_first && chunk.starts_with(BOM) {
        chunk = chunk.slice(BOM.len()..);
    }
    if chunk.is_ascii() { chunk } else { decode_latin1(&chunk).into_owned().into() }
}

fn narrowed_text(widened: &str) -> String {
    String::from_utf8_lossy(&encode_latin1_lossy(widened)).into_owned()
}

//! A response stream that outlives its connections. See "Resumability and Redelivery" on the
//! transports page of revisions 2025-03-26 to 2025-11-25, and SEP-1699.
//!
//! One reader at a time moves the calls' messages from their outbox into the replay buffer. That
//! reader is the client's latest connection, or a background task while there is none.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{Arc, Mutex},
    task::{Poll, Waker, ready},
};

use super::{
    ResponseStream,
    event::{Event, EventId},
    replay::ReplayBuffer,
};
use crate::{
    exchange::{Caller, Outgoing, Role, session_id::Random},
    protocol::RpcError,
    util::{lock, opaque_debug},
};

/// What makes the response to a POST resumable, if it becomes a stream.
pub struct Resumption {
    pub(super) buffer: Arc<ReplayBuffer>,
    pub(super) session: Random,
    pub(super) caller: Caller,
    /// True if the stream starts with a priming event, so that even a silent call can be resumed.
    pub(super) is_primed: bool,
    /// True for a tool call, which a client cannot safely repeat if it loses the result.
    pub(super) is_tool_call: bool,
}

/// Identifies a stream. An event id has only `random`, and so names nothing in another session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StreamId {
    pub session: Random,
    pub random: Random,
}

/// What all connections of one stream share.
pub(super) struct SharedStream {
    pub id: StreamId,
    pub caller: Caller,
    is_primed: bool,
    state: Mutex<StreamState>,
}

#[derive(Default)]
struct StreamState {
    /// `None` once the calls have ended.
    messages: Option<ResponseStream>,
    last_number: u64,
    has_result: bool,
    /// Counts the readers. Only the latest gets events.
    turn: u64,
    reader: Option<Waker>,
    unsent: VecDeque<Event>,
}

/// One connection's part of a stream. Dropping it early means that the client has disconnected.
pub struct ResumableStream {
    buffer: Arc<ReplayBuffer>,
    stream: Arc<SharedStream>,
    turn: u64,
    is_client: bool,
    has_sent_end: bool,
}

impl Resumption {
    /// Returns true if the response should become a stream early, to give the client an id.
    pub fn is_urgent(&self) -> bool {
        self.is_primed && self.is_tool_call
    }

    /// Starts the stream with `first`, which were taken from `messages`.
    ///
    /// # Errors
    ///
    /// If there is no source of randomness.
    pub fn start(
        self,
        first: Vec<Outgoing>,
        messages: ResponseStream,
    ) -> Result<ResumableStream, RpcError> {
        let Self { buffer, session, caller, is_primed, .. } = self;
        let stream = Arc::new(SharedStream {
            id: StreamId { session, random: Random::new(&*buffer.endpoint.runtime)? },
            caller: caller.without_claims(),
            is_primed,
            state: Mutex::new(StreamState { messages: Some(messages), ..StreamState::default() }),
        });
        buffer.open(stream.clone());
        let state = &mut *lock(&stream.state);
        state.unsent.extend(stream.empty_event(Some(0)));
        state.append(first, &stream, &buffer);
        Ok(state.next_reader(&stream, &buffer, true))
    }
}

impl SharedStream {
    pub fn event_id(&self, number: Option<u64>) -> EventId {
        EventId { stream: self.id.random, number }
    }

    /// Returns an event that has only an id. Earlier revisions get none, since their clients take
    /// the data of every event for a message.
    fn empty_event(&self, number: Option<u64>) -> Option<Event> {
        self.is_primed.then(|| Event::empty(self.event_id(number)))
    }
}

impl StreamState {
    fn append(&mut self, messages: Vec<Outgoing>, stream: &SharedStream, buffer: &ReplayBuffer) {
        for message in messages {
            self.last_number += 1;
            self.has_result = message.role == Role::Result;
            self.unsent.push_back(buffer.append(stream, self.last_number, message));
        }
    }

    /// Returns a new reader, and ends the one before, whose connection may be dead unnoticed.
    fn next_reader(
        &mut self,
        stream: &Arc<SharedStream>,
        buffer: &Arc<ReplayBuffer>,
        is_client: bool,
    ) -> ResumableStream {
        self.turn += 1;
        if let Some(earlier) = self.reader.take() {
            earlier.wake();
        }
        let (stream, buffer) = (stream.clone(), buffer.clone());
        ResumableStream { buffer, stream, turn: self.turn, is_client, has_sent_end: false }
    }
}

impl ResumableStream {
    /// Continues a stream after the event `last_id`. Returns `None` if nothing follows that event.
    pub(super) fn resume(
        buffer: &Arc<ReplayBuffer>,
        session: Random,
        caller: &Caller,
        last_id: &[u8],
    ) -> Result<Option<Self>, RpcError> {
        let id = EventId::read(last_id).ok_or_else(|| {
            RpcError::invalid_request("`Last-Event-ID` is not the id of an event of this server.")
        })?;
        let Some(number) = id.number else { return Ok(None) };
        let stream = buffer.find(StreamId { session, random: id.stream });
        let stream = stream.filter(|stream| stream.caller == *caller).ok_or_else(no_stream)?;
        if !caller.has_scopes_of(&stream.caller) {
            return Err(RpcError::invalid_request(
                "Resuming this stream needs all scopes of the credentials that started it.",
            ));
        }
        let state = &mut *lock(&stream.state);
        let missed = buffer.events_after(stream.id, number);
        match &state.messages {
            _ if number > state.last_number => return Err(no_stream()),
            Some(messages) => messages.on_reconnect(),
            None if number == state.last_number => return Ok(None),
            None if missed.is_empty() => return Err(no_stream()),
            None => {}
        }
        // The TypeScript SDK forgets the id with each connection, so each starts by repeating it.
        state.unsent = stream.empty_event(Some(number)).into_iter().chain(missed).collect();
        Ok(Some(state.next_reader(&stream, buffer, true)))
    }

    /// Returns true if the first event is ready at once, and gives the client an id.
    pub fn is_primed(&self) -> bool {
        self.stream.is_primed
    }

    /// Returns true if the server may close the connection before the stream has ended. Revisions
    /// without a priming event forbid that, and during a shutdown the client could not come back.
    pub fn may_disconnect(&self) -> bool {
        self.is_primed() && !self.buffer.endpoint.closing.with(|is_closing| *is_closing)
    }

    /// Takes the next event. `None` means that the stream has ended, or has a newer connection.
    pub fn poll_next(&mut self, waker: &Waker) -> Poll<Option<Event>> {
        let state = &mut *lock(&self.stream.state);
        if state.turn != self.turn {
            return Poll::Ready(None);
        }
        while state.unsent.is_empty()
            && let Some(messages) = &state.messages
        {
            state.reader = Some(waker.clone());
            match ready!(messages.poll_take(waker)) {
                Some(messages) => state.append(messages, &self.stream, &self.buffer),
                None => {
                    (state.messages, state.reader) = (None, None);
                    self.buffer.end(&self.stream);
                }
            }
        }
        if let Some(event) = state.unsent.pop_front() {
            return Poll::Ready(Some(event));
        }
        // The TypeScript SDK resumes any stream that ends without a result, even after an error.
        // With this id, any replica can tell it that there is nothing more.
        let needs_end = !state.has_result && !std::mem::replace(&mut self.has_sent_end, true);
        Poll::Ready(self.stream.empty_event(None).filter(|_| needs_end))
    }
}

impl Drop for ResumableStream {
    fn drop(&mut self) {
        let mut state = lock(&self.stream.state);
        if state.turn != self.turn {
            return;
        }
        state.unsent = VecDeque::new();
        let Some(messages) = state.messages.as_ref().filter(|_| self.is_client) else { return };
        if !self.stream.is_primed && state.last_number == 0 {
            // The client has no id to come back with.
            state.messages = None;
            return self.buffer.remove(self.stream.id);
        }
        messages.on_disconnect();
        let mut keeper = state.next_reader(&self.stream, &self.buffer, false);
        // A runtime that is shutting down drops the task, and so the keeper, at once.
        drop(state);
        self.buffer.endpoint.runtime.spawn(Box::pin(async move {
            while poll_fn(|cx| keeper.poll_next(cx.waker())).await.is_some() {}
        }));
    }
}

/// The same for a stream that is gone and for another's, so that nobody learns which ids exist.
fn no_stream() -> RpcError {
    RpcError::invalid_request(
        "The stream of this `Last-Event-ID` cannot be resumed. It has expired (`replay_time`), was dropped for room (`reply_bytes`), or belongs to another session or server process. Its call may have run.",
    )
}

opaque_debug!(Resumption);
opaque_debug!(ResumableStream);

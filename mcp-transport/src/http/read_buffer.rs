//! Keeps the read buffers of connections small.
//!
//! hyper doubles a connection's buffer whenever a read fills it, and never shrinks it. With 10,000
//! connections that would take more memory than all other limits together. So no read fills the
//! buffer. It then grows only for a long request head, and that growth counts against a quota.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use mcp_core::engine::Share;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, Take};

use super::socket::Stream;
use crate::util::lock;

/// The largest size of a request's head, which is its request line and headers.
pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
/// One byte less than the buffer that hyper starts with.
const MAX_READ_BYTES: usize = (8 << 10) - 1;

/// Returns how many bytes the buffers of `connections` connections may grow by in total.
pub(super) fn long_head_budget(connections: usize) -> usize {
    connections.max(1024).saturating_mul(4 << 10)
}

/// How many bytes of the next request's head have arrived. `None` while a body may be read.
#[derive(Clone)]
pub(super) struct HeadSize(Arc<Mutex<Option<usize>>>);

impl HeadSize {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(0))))
    }

    pub fn head_has_ended(&self) {
        *lock(&self.0) = None;
    }

    pub fn expect_next_head(&self) {
        *lock(&self.0) = Some(0);
    }

    fn add(&self, bytes: usize) -> Option<usize> {
        let mut size = lock(&self.0);
        *size = size.map(|size| (size + bytes).min(MAX_HEAD_BYTES));
        *size
    }
}

/// A connection that is read in small chunks. A read fails if a long head exceeds the quota.
pub(super) struct SmallReads {
    stream: Take<Box<dyn Stream>>,
    head: HeadSize,
    /// The longest head so far, but at least the size that fits hyper's initial buffer.
    longest_head: usize,
    grown_buffer: Share,
}

impl SmallReads {
    pub fn new(stream: Box<dyn Stream>, head: HeadSize, grown_buffer: Share) -> Self {
        Self { stream: stream.take(0), head, longest_head: MAX_READ_BYTES, grown_buffer }
    }

    fn writer(&mut self) -> Pin<&mut Box<dyn Stream>> {
        Pin::new(self.stream.get_mut())
    }
}

impl AsyncRead for SmallReads {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        self.stream.set_limit(MAX_READ_BYTES as u64);
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let head = self.head.add(buffer.filled().len() - before);
        if let Some(head) = head.filter(|head| *head > self.longest_head) {
            // A buffer that doubles can be twice as large as what it holds.
            let growth = 2 * (head - self.longest_head);
            self.grown_buffer.grow(growth).map_err(io::Error::other)?;
            self.longest_head = head;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for SmallReads {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.get_ref().is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_shutdown(cx)
    }
}

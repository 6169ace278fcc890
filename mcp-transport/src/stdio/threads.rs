//! Reads or writes a file on a dedicated thread. One of tokio's blocking threads would keep the
//! process from exiting while it waits for a peer that does not write or read.

use std::{
    fs::File,
    io::{self, Read, Write},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::{mpsc, oneshot},
};

const READ_CHUNK: usize = 64 << 10;
const WRITE_CHUNK: usize = 1 << 20;

enum Operation {
    Read,
    Write(Vec<u8>),
}

impl Operation {
    /// Runs the operation, and returns the bytes that it read.
    fn run(self, file: &mut File) -> io::Result<Vec<u8>> {
        if let Self::Write(bytes) = self {
            return file.write_all(&bytes).map(|()| Vec::new());
        }
        let mut chunk = vec![0; READ_CHUNK];
        loop {
            match file.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                length => return Ok(chunk[..length?].to_vec()),
            }
        }
    }
}

/// A file that is either read or written, by a thread that runs one operation at a time.
pub(super) struct ThreadedFile {
    queue: mpsc::UnboundedSender<(Operation, oneshot::Sender<io::Result<Vec<u8>>>)>,
    pending: Option<oneshot::Receiver<io::Result<Vec<u8>>>>,
    unread: Bytes,
    /// A terminal reports the end of input only once, and would block at the next read.
    has_ended: bool,
}

impl ThreadedFile {
    pub fn new(name: &str, mut file: File) -> io::Result<Self> {
        let (queue, mut queued) = mpsc::unbounded_channel();
        let threaded = Self { queue, pending: None, unread: Bytes::new(), has_ended: false };
        let work = move || {
            while let Some((operation, outcome)) = queued.blocking_recv() {
                let _nobody_waits = outcome.send(operation.run(&mut file));
            }
        };
        std::thread::Builder::new().name(name.to_owned()).spawn(work).map(|_| threaded)
    }

    fn start(&mut self, operation: Operation) -> io::Result<()> {
        let (outcome, pending) = oneshot::channel();
        self.pending = Some(pending);
        self.queue.send((operation, outcome)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(pending) = &mut self.pending else { return Poll::Ready(Ok(())) };
        let outcome = ready!(Pin::new(pending).poll(cx));
        self.pending = None;
        self.unread = outcome.map_err(|_| io::ErrorKind::BrokenPipe)??.into();
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for ThreadedFile {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && !self.has_ended {
            if self.pending.is_none() {
                self.start(Operation::Read)?;
            }
            ready!(self.poll_done(cx))?;
            self.has_ended = self.unread.is_empty();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ThreadedFile {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_done(cx))?;
        let chunk = &bytes[..bytes.len().min(WRITE_CHUNK)];
        Poll::Ready(self.start(Operation::Write(chunk.to_vec())).map(|()| chunk.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_done(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_done(cx)
    }
}

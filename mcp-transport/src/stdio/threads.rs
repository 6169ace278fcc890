//! Reads or writes a file on a thread of our own. One of tokio's, stuck on a silent or deaf peer,
//! would keep the process from ending.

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

enum Step {
    Read,
    Write(Vec<u8>),
}

impl Step {
    /// Gives what it has read.
    fn take(self, file: &mut File) -> io::Result<Vec<u8>> {
        let Self::Write(bytes) = self else {
            let mut chunk = vec![0; READ_CHUNK];
            loop {
                match file.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    length => return Ok(chunk[..length?].to_vec()),
                }
            }
        };
        file.write_all(&bytes).map(|()| Vec::new())
    }
}

/// A file that is only read or only written. It hands its thread one step at a time.
pub(super) struct Threaded {
    steps: mpsc::UnboundedSender<(Step, oneshot::Sender<io::Result<Vec<u8>>>)>,
    under_way: Option<oneshot::Receiver<io::Result<Vec<u8>>>>,
    unread: Bytes,
    /// A terminal says that only once, and would wait at the next read.
    has_ended: bool,
}

impl Threaded {
    pub fn new(name: &str, mut file: File) -> io::Result<Self> {
        let (steps, mut to_take) = mpsc::unbounded_channel();
        let threaded = Self { steps, under_way: None, unread: Bytes::new(), has_ended: false };
        let work = move || {
            while let Some((step, outcome)) = to_take.blocking_recv() {
                let _nobody_waits = outcome.send(step.take(&mut file));
            }
        };
        std::thread::Builder::new().name(name.to_owned()).spawn(work).map(|_| threaded)
    }

    fn start(&mut self, step: Step) -> io::Result<()> {
        let (outcome, under_way) = oneshot::channel();
        self.under_way = Some(under_way);
        self.steps.send((step, outcome)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(under_way) = &mut self.under_way else { return Poll::Ready(Ok(())) };
        let outcome = ready!(Pin::new(under_way).poll(cx));
        self.under_way = None;
        self.unread = outcome.map_err(|_| io::ErrorKind::BrokenPipe)??.into();
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Threaded {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && !self.has_ended {
            if self.under_way.is_none() {
                self.start(Step::Read)?;
            }
            ready!(self.poll_done(cx))?;
            self.has_ended = self.unread.is_empty();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Threaded {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_done(cx))?;
        let chunk = &bytes[..bytes.len().min(WRITE_CHUNK)];
        Poll::Ready(self.start(Step::Write(chunk.to_vec())).map(|()| chunk.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_done(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_done(cx)
    }
}

//! Newline-delimited messages over any pair of byte streams.

use std::{fmt, io};

use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter},
    sync::Mutex,
};

use crate::Transport;

const BUFFER_BYTES: usize = 64 << 10;
/// How much of an oversized line's end is kept, since some clients put the id there.
const TAIL_BYTES: usize = 256;

/// A [`Transport`] with the framing of stdio, for a socket or any other streams.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// use mcp_transport::{Driver, Lines};
///
/// let driver = Driver::new(server)?;
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:9000").await?;
/// loop {
///     let (reader, writer) = listener.accept().await?.0.into_split();
///     tokio::spawn(driver.serve(Lines::new(reader, writer), std::future::pending()));
/// }
/// # }
/// ```
pub struct Lines<R, W> {
    reader: Mutex<Reader<R>>,
    writer: Mutex<BufWriter<W>>,
}

struct Reader<R> {
    stream: R,
    buffer: BytesMut,
}

impl<R: AsyncRead, W: AsyncWrite> Lines<R, W> {
    /// Reads messages from `reader`, and writes them to `writer`.
    pub fn new(reader: R, writer: W) -> Self {
        Self {
            reader: Mutex::new(Reader { stream: reader, buffer: BytesMut::new() }),
            writer: Mutex::new(BufWriter::with_capacity(BUFFER_BYTES, writer)),
        }
    }
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// Returns the next line without its line break. Drops the middle of a line over `limit`.
    async fn read_line(&mut self, limit: usize) -> io::Result<Option<BytesMut>> {
        let mut searched = 0;
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                let mut line = self.buffer.split_to(searched + offset);
                self.buffer.advance(1);
                line.truncate(line.len() - usize::from(line.ends_with(b"\r")));
                return Ok(Some(line));
            }
            let length = self.buffer.len();
            let kept = limit.saturating_add(TAIL_BYTES);
            if length > kept {
                self.buffer.copy_within(length - TAIL_BYTES.., limit);
                self.buffer.truncate(kept);
            }
            searched = self.buffer.len();
            if self.buffer.capacity() - searched < BUFFER_BYTES / 4 {
                self.buffer.reserve(BUFFER_BYTES);
            }
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Ok((searched > 0).then(|| self.buffer.split()));
            }
        }
    }
}

impl<R, W> Transport for Lines<R, W>
where
    R: AsyncRead + Unpin + Send + 'static,
    W: AsyncWrite + Unpin + Send + 'static,
{
    async fn receive(&self, limit: usize) -> io::Result<Option<Bytes>> {
        let mut reader = self.reader.lock().await;
        while let Some(line) = reader.read_line(limit).await? {
            let without_bom = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if !without_bom.trim_ascii_start().is_empty() {
                return Ok(Some(line.freeze()));
            }
        }
        Ok(None)
    }

    async fn send(&self, messages: Vec<Bytes>) -> io::Result<()> {
        let mut writer = self.writer.lock().await;
        for message in messages {
            writer.write_all(&message).await?;
            writer.write_all(b"\n").await?;
        }
        writer.flush().await
    }

    async fn close(&self) -> io::Result<()> {
        self.writer.lock().await.shutdown().await
    }
}

impl<R, W> fmt::Debug for Lines<R, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").finish_non_exhaustive()
    }
}

//! The standard streams as a transport.
//!
//! The transport uses private copies of stdin and stdout, which child processes do not inherit.
//! Whatever else the process writes to stdout goes to stderr, and stdin is empty. So a stray
//! `println!`, a logger or a C library cannot break the connection.

mod descriptors;
mod streams;
mod threads;

use std::{
    fmt,
    fs::File,
    io::{self, IsTerminal, Write},
    sync::{Mutex, Once},
};

use bytes::Bytes;
use mcp_core::IntoService;

use self::streams::{Input, Output, SavedStreams};
use crate::{Driver, Lines, ServeError, Transport, util::lock};

const DEFAULT_PIPE_BYTES: usize = 64 << 10;

/// The private stdin and stdout. `None` before [`claim`], and `Some(None)` after [`Stdio::take`].
static CLAIMED: Mutex<Option<Option<(File, File)>>> = Mutex::new(None);

/// Reserves stdin and stdout for MCP messages, until the process exits.
///
/// Serving does this by itself. Call it first in `main` if start-up code may print.
/// Further calls do nothing.
///
/// # Errors
///
/// If the system cannot duplicate or redirect the streams.
pub fn claim() -> io::Result<()> {
    let mut claimed = lock(&CLAIMED);
    if claimed.is_none() {
        *claimed = Some(Some(descriptors::take()?));
    }
    Ok(())
}

/// Serves stdio until the input ends or `shutdown` completes. Flags, logs and signals are up to
/// you.
///
/// To set limits, give [`Stdio`] to a [`Driver`].
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// mcp_transport::stdio::serve(server, std::future::pending()).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If `server` cannot be built, stdio has been [taken](Stdio::take), or reading or writing fails.
pub async fn serve(
    server: impl IntoService,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    Ok(Driver::new(server)?.serve(Stdio::take()?, shutdown).await?)
}

/// The process's stdin and stdout: pipes, sockets, files or a terminal.
pub struct Stdio {
    lines: Lines<Input, Output>,
    saved: SavedStreams,
    pipes_enlarged: Once,
}

impl Stdio {
    /// [Claims](claim) the streams and returns their only transport. Call it in a tokio runtime.
    ///
    /// # Errors
    ///
    /// If they have been taken before, or cannot be claimed.
    pub fn take() -> io::Result<Self> {
        claim()?;
        let taken = lock(&CLAIMED).as_mut().and_then(Option::take);
        let (input, output) =
            taken.ok_or_else(|| io::Error::other("stdio can be served only once"))?;
        if input.is_terminal() {
            let hint = r#"This MCP server reads JSON-RPC, one message a line. Try {"jsonrpc":"2.0","id":1,"method":"initialize"} and then {"jsonrpc":"2.0","id":2,"method":"tools/list"}"#;
            let _no_terminal = io::stderr().write_all(format!("{hint}\n").as_bytes());
        }
        let (input, output, saved) = streams::open(input, output)?;
        Ok(Self { lines: Lines::new(input, output), saved, pipes_enlarged: Once::new() })
    }
}

impl Transport for Stdio {
    fn receive(&self, limit: usize) -> impl Future<Output = io::Result<Option<Bytes>>> + Send {
        self.lines.receive(limit)
    }

    fn send(&self, messages: Vec<Bytes>) -> impl Future<Output = io::Result<()>> + Send {
        if messages.iter().map(Bytes::len).sum::<usize>() > DEFAULT_PIPE_BYTES {
            self.pipes_enlarged.call_once(|| self.saved.enlarge_pipes());
        }
        self.lines.send(messages)
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdio").finish_non_exhaustive()
    }
}

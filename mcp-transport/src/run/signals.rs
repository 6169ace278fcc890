//! The signals that ask a process to end.

use std::io;

use mcp_core::wire::unless;

/// Listens from now on. The future ends on SIGTERM or Ctrl-C.
pub(super) fn termination() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) =
        (tokio::signal::windows::ctrl_close()?, tokio::signal::windows::ctrl_c()?);
    Ok(async move {
        let _either = unless(terminate.recv(), interrupt.recv()).await;
    })
}

//! The signals that ask a process to end.

use std::{io, time::Duration};

use mcp_core::wire::unless;
use tokio::runtime::{Builder, Runtime};

use crate::runtime::spawn;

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

/// Ends the process if the guard is still alive `patience` after a signal.
///
/// It has a thread and a runtime of its own: while handlers block every worker, tokio delivers
/// neither signals nor timers.
pub(super) fn exit_when_overdue(patience: Duration) -> io::Result<Watch> {
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_name("mcp-shutdown").enable_all().build()?;
    let handle = runtime.handle().clone();
    let watch = Watch(Some(runtime));
    let signal = {
        let _inside = handle.enter();
        termination()?
    };
    spawn(&handle, async move {
        signal.await;
        tokio::time::sleep(patience).await;
        tracing::warn!("handlers block every thread, so the process ends without them");
        std::process::exit(0);
    });
    Ok(watch)
}

pub(super) struct Watch(Option<Runtime>);

impl Drop for Watch {
    fn drop(&mut self) {
        // To wait for its thread would panic inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

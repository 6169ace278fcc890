//! Handles the signals that ask a process to exit.

use std::{io, time::Duration};

use tokio::runtime::{Builder, Runtime};

use crate::util::unless;

/// Installs the signal handlers at once. The future completes on SIGTERM or Ctrl-C.
#[cfg(unix)]
pub(super) fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        let _either = unless(terminate.recv(), interrupt.recv()).await;
    })
}

/// Installs the handlers at once. The future completes on Ctrl-C, or on an event like SIGTERM.
///
/// Ctrl-Break is the only one that a parent can send to a single process group. A logoff is left
/// out, since a service gets it whenever any user logs off.
#[cfg(windows)]
pub(super) fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};

    let (mut interrupt, mut break_key) = (ctrl_c()?, ctrl_break()?);
    let (mut close, mut shutdown) = (ctrl_close()?, ctrl_shutdown()?);
    Ok(async move {
        let keys = unless(interrupt.recv(), break_key.recv());
        let _any = unless(keys, unless(close.recv(), shutdown.recv())).await;
    })
}

/// Exits the process `delay` after a signal, unless the returned guard is dropped first.
///
/// This uses a separate runtime, because a runtime whose workers are all blocked by handlers
/// delivers neither signals nor timers.
pub(super) fn exit_when_overdue(delay: Duration) -> io::Result<ExitGuard> {
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_name("mcp-shutdown").enable_all().build()?;
    let handle = runtime.handle().clone();
    let guard = ExitGuard(Some(runtime));
    let signal = {
        let _entered = handle.enter();
        termination()?
    };
    handle.spawn(async move {
        signal.await;
        tokio::time::sleep(delay).await;
        tracing::warn!("handlers block every thread, so the process ends without them");
        std::process::exit(0);
    });
    Ok(guard)
}

pub(super) struct ExitGuard(Option<Runtime>);

impl Drop for ExitGuard {
    fn drop(&mut self) {
        // A plain drop would wait for the thread, which panics inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

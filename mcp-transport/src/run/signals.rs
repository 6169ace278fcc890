//! The signals that ask a process to end.

use std::{io, time::Duration};

use tokio::runtime::{Builder, Runtime};

use crate::util::unless;

/// Listens from now on. The future ends on SIGTERM or Ctrl-C.
#[cfg(unix)]
pub(super) fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        let _either = unless(terminate.recv(), interrupt.recv()).await;
    })
}

/// Listens from now on. The future ends on Ctrl-C, or on one of the events that stand for SIGTERM.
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
    handle.spawn(async move {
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

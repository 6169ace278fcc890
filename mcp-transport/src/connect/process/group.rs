//! Groups a child with its descendants, and separates them from the client's terminal.

use std::io;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::Command;

#[cfg(target_os = "linux")]
pub(super) use self::platform::stopped_by_terminal;

/// A child and its descendants. Dropping this kills them, which also happens when the runtime ends.
pub(super) struct Group(pub Box<dyn ChildWrapper>);

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        platform::isolate(&mut command);
        command.spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _already_gone = self.0.start_kill();
    }
}

/// Never returns. Windows stops no process for using the console. On macOS, `nix` cannot ask
/// whether a child is stopped without the risk of taking its exit status.
#[cfg(not(target_os = "linux"))]
pub(super) async fn stopped_by_terminal(_leader: Option<u32>) {
    std::future::pending().await
}

#[cfg(target_os = "linux")]
mod platform {
    use std::{future::pending, time::Duration};

    use nix::{
        sys::{
            signal::Signal::{SIGTTIN, SIGTTOU},
            wait::{Id, WaitPidFlag, WaitStatus, waitid},
        },
        unistd::Pid,
    };
    use process_wrap::tokio::{CommandWrap, ProcessGroup};

    /// The child is polled, since a SIGCHLD handler would interrupt the program's system calls.
    const POLL_INTERVAL: Duration = Duration::from_millis(200);

    pub fn isolate(command: &mut CommandWrap) {
        command.wrap(ProcessGroup::leader());
    }

    /// Returns once a process in the group of `leader` has tried to read the terminal or change its
    /// modes. The system stops the whole background group for that, so checking the leader is
    /// enough, unless the leader handles those signals itself, as `timeout` does.
    pub async fn stopped_by_terminal(leader: Option<u32>) {
        let Some(leader) = leader.map(|id| Pid::from_raw(id.cast_signed())) else {
            return pending().await;
        };
        loop {
            // Without `WEXITED` this leaves the exit status to tokio.
            match waitid(Id::Pid(leader), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG) {
                Ok(WaitStatus::Stopped(_, SIGTTIN | SIGTTOU)) => return,
                Ok(_) => tokio::time::sleep(POLL_INTERVAL).await,
                Err(_has_ended) => return pending().await,
            }
        }
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
mod platform {
    use process_wrap::tokio::{CommandWrap, ProcessSession};

    /// A new session has no terminal, so a prompt fails, and its program says so on stderr.
    pub fn isolate(command: &mut CommandWrap) {
        command.wrap(ProcessSession);
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::File;

    use process_wrap::tokio::{CommandWrap, CreationFlags, JobObject, KillOnDrop};

    // https://learn.microsoft.com/windows/win32/procthread/process-creation-flags
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;

    pub fn isolate(command: &mut CommandWrap) {
        // A new group ignores Ctrl-C, which is meant for the client.
        let mut flags = CREATE_NEW_PROCESS_GROUP;
        // Windows would open a window for the child of a client without a console. A client that
        // has one shares it, so that the child's prompts are seen.
        if File::options().write(true).open("CONOUT$").is_err() {
            flags |= CREATE_NO_WINDOW;
        }
        // With `KillOnDrop` the job ends even if this process is killed.
        command.wrap(CreationFlags(flags)).wrap(KillOnDrop).wrap(JobObject);
    }
}

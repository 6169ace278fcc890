//! Keeps a child and all that it starts together, and apart from the client's terminal.

use std::io;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::Command;

pub(super) use self::platform::stopped_by_terminal;

/// A child and all that it has started. They are killed when this is dropped, as it is when the
/// runtime ends.
pub(super) struct Group(pub Box<dyn ChildWrapper>);

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        platform::set_apart(&mut command);
        command.spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _already_gone = self.0.start_kill();
    }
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

    /// It looks at intervals, since a handler for SIGCHLD would interrupt the system calls of the
    /// whole program.
    const INTERVAL: Duration = Duration::from_millis(200);

    pub fn set_apart(command: &mut CommandWrap) {
        command.wrap(ProcessGroup::leader());
    }

    /// Ends once the group that `leader` leads has tried to read the terminal or change its modes.
    /// The system stops a whole background group for that, so the leader shows it for all.
    /// That leaves out a leader that handles those signals itself, as `timeout` does.
    pub async fn stopped_by_terminal(leader: Option<u32>) {
        let Some(leader) = leader.map(|id| Pid::from_raw(id.cast_signed())) else {
            return pending().await;
        };
        loop {
            // Without `WEXITED` this leaves the exit status to tokio.
            match waitid(Id::Pid(leader), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG) {
                Ok(WaitStatus::Stopped(_, SIGTTIN | SIGTTOU)) => return,
                Ok(_) => tokio::time::sleep(INTERVAL).await,
                Err(_has_ended) => return pending().await,
            }
        }
    }
}

/// On macOS `nix` cannot ask whether a child is stopped without the risk of taking its exit status.
#[cfg(all(unix, not(target_os = "linux")))]
mod platform {
    use process_wrap::tokio::{CommandWrap, ProcessSession};

    /// A new session has no terminal, so a prompt fails, and its program says so on stderr.
    pub fn set_apart(command: &mut CommandWrap) {
        command.wrap(ProcessSession);
    }

    pub async fn stopped_by_terminal(_leader: Option<u32>) {
        std::future::pending().await
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::File;

    use process_wrap::tokio::{CommandWrap, CreationFlags, JobObject, KillOnDrop};

    // https://learn.microsoft.com/windows/win32/procthread/process-creation-flags
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;

    pub fn set_apart(command: &mut CommandWrap) {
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

    /// Windows stops no process for using the console.
    pub async fn stopped_by_terminal(_leader: Option<u32>) {
        std::future::pending().await
    }
}

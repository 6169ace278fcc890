//! How many connections a process can take before it runs out of file descriptors.
//!
//! Without a free one it could not even accept a connection in order to refuse it.

use mcp_core::Limits;

/// Connections over the limit that are told so at one time. Any more are just closed.
const MOST_REFUSED: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(super) struct ConnectionLimit {
    pub served: usize,
    pub refused: usize,
    /// The process's limit on open files, if that is what binds.
    open_files: Option<usize>,
}

impl ConnectionLimit {
    pub fn of(limits: &Limits) -> Self {
        let Some(open_files) = open_files() else {
            return Self { served: limits.connections, refused: MOST_REFUSED, open_files: None };
        };
        // An eighth is left for the handlers' own files and for refusals.
        let spare = (open_files / 8).max(32);
        let served = limits.connections.min(open_files.saturating_sub(spare).max(1));
        Self {
            served,
            refused: MOST_REFUSED.min(spare / 4),
            open_files: (served < limits.connections).then_some(open_files),
        }
    }

    pub fn refusal(self) -> String {
        let cause = match self.open_files {
            Some(files) => format!("the process may open {files} files; see `ulimit -n`"),
            None => "`connections`".to_owned(),
        };
        format!("The limit of {} connections is reached ({cause}). Try again later.", self.served)
    }
}

#[cfg(unix)]
fn open_files() -> Option<usize> {
    use nix::sys::resource::{Resource, getrlimit};

    let (soft, _hard) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
    soft.try_into().ok()
}

#[cfg(not(unix))]
fn open_files() -> Option<usize> {
    None
}

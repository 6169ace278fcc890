//! Keeps the number of connections below the process's limit on file descriptors.
//!
//! Without a free descriptor, the server could not even accept a connection to refuse it.

use mcp_core::Limits;

/// How many connections over the limit can be getting a 503 at once. Any more are just closed.
const MAX_REFUSED: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(super) struct ConnectionLimit {
    pub served: usize,
    pub refused: usize,
    /// The process's limit on open files, if it allows fewer connections than [`Limits`] does.
    open_files: Option<usize>,
}

impl ConnectionLimit {
    pub fn of(limits: &Limits) -> Self {
        let Some(open_files) = open_files() else {
            return Self { served: limits.connections, refused: MAX_REFUSED, open_files: None };
        };
        // An eighth is left for the handlers' own files and for refusals.
        let spare = (open_files / 8).max(32);
        let served = limits.connections.min(open_files.saturating_sub(spare).max(1));
        Self {
            served,
            refused: MAX_REFUSED.min(spare / 4),
            open_files: (served < limits.connections).then_some(open_files),
        }
    }

    pub fn message(self) -> String {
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

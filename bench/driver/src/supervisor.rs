//! Owns a run's server process, and kills it when the run ends or overruns.
//!
//! The kill closes the server's descriptors, which ends any read or write that waits on
//! it. That bounds a run without a time-out on each system call.

use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::Result;

#[derive(Default)]
pub struct Supervisor(Mutex<State>);

#[derive(Default)]
struct State {
    server: Option<Child>,
    overran: bool,
}

pub fn within<T>(limit: Duration, run: impl FnOnce(&Supervisor) -> Result<T>) -> Result<T> {
    let supervisor = &Supervisor::default();
    let outcome = std::thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let overran = finished.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            supervisor.with_state(|state| state.overran = overran);
            supervisor.stop();
        });
        run(supervisor)
    });
    if supervisor.with_state(|state| state.overran) {
        return Err(format!("hung: the run was not over after {limit:.1?}").into());
    }
    outcome
}

impl Supervisor {
    /// Takes the command so as to close our copies of the descriptors that it holds.
    pub fn start(&self, mut command: Command) -> Result<()> {
        self.stop();
        self.with_state(|state| {
            if state.overran {
                return Err("out of time".into());
            }
            state.server = Some(command.spawn()?);
            Ok(())
        })
    }

    pub fn stop(&self) {
        if let Some(mut server) = self.with_state(|state| state.server.take()) {
            // Either fails only if the process is already gone.
            let _ = server.kill();
            let _ = server.wait();
        }
    }

    /// The server's process id, or an error if it has ended.
    pub fn running_id(&self) -> Result<u32> {
        self.with_state(|state| {
            let server = state.server.as_mut().ok_or("the server was stopped")?;
            match server.try_wait()? {
                Some(status) => Err(format!("the server ended with {status}").into()),
                None => Ok(server.id()),
            }
        })
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.0.lock().expect("nothing panics under this lock"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stdio::{Channel, Connection};

    #[test]
    fn a_server_that_never_answers_is_an_error() {
        let mut silent = Command::new("sleep");
        silent.arg("30");
        let outcome = within(Duration::from_millis(100), |supervisor| {
            Connection::open(supervisor, silent, Channel::Pipes)?.shake_hands()
        });
        assert!(outcome.unwrap_err().to_string().starts_with("hung"));
    }
}

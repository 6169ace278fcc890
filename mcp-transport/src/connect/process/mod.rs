//! Runs a server as a child process, and talks to it over stdio.

mod group;
mod program;

use std::{ffi::OsString, fmt, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use futures_lite::FutureExt;
use mcp_core::{
    BoxFuture, Runtime,
    client::{ClientError, Connect, Dial, Inbox, Link},
};
use process_wrap::tokio::ChildWrapper;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, Command},
    sync::watch,
    time::{sleep, timeout},
};

use self::group::{Group, stopped_by_terminal};
use super::duplex::{Duplex, Worker};
use crate::{Lines, TokioRuntime, Transport, run::VARIABLES};

/// How much of the end of stderr an error shows.
const TAIL_BYTES: usize = 2048;
/// How long to wait for the rest of a child's output or its exit status, once it is ending.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
/// The error text for a child that the system has stopped for using the terminal.
const PROMPTED: &str = "or a program that it started tried to prompt on the terminal (/dev/tty), \
    which a server cannot do; give it what it asks for in another way, such as ssh-agent, a \
    credential helper or a variable";

/// A program that serves MCP on its stdin and stdout.
///
/// It runs in a process group of its own, and inherits the environment apart from the `MCP_*`
/// variables that [`run`](crate::run()) reads. Its stderr is always read, and errors show the end
/// of it. When the client closes, the child's stdin is closed; then the group gets TERM, and then
/// KILL. Windows has no TERM, so there the group is killed after the first [`grace`](Self::grace)
/// period.
///
/// On Unix the child cannot prompt on the terminal, as `ssh`, `sudo` and `git` do for a password.
/// On Linux the attempt ends the child, with an error that says so. Elsewhere it finds no terminal.
///
/// ```
/// let server = mcp_transport::connect::Process::new("npx")
///     .args(["-y", "@modelcontextprotocol/server-everything"])
///     .env("NO_COLOR", "1");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Process {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
    folder: Option<PathBuf>,
    grace: Duration,
    on_stderr: Option<OnStderr>,
}

type OnStderr = Arc<dyn Fn(&[u8]) + Send + Sync>;

impl Process {
    /// Runs `program`: a path, or a name to look for in `PATH`. No shell is involved, except that
    /// Windows runs a batch file such as `npx.cmd` in `cmd.exe`, with its arguments escaped.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            folder: None,
            grace: Duration::from_secs(2),
            on_stderr: None,
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable for the child.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Removes a variable from the child's environment.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Sets the child's working directory. By default it is that of this process.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Sets the time to exit after stdin is closed, and again after TERM. Default: 2 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Calls `see` with each chunk of stderr, which need not be a line. `see` must not block.
    pub fn on_stderr(self, see: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self { on_stderr: Some(Arc::new(see)), ..self }
    }

    /// Returns the part of `program` that is safe to show before it is known to name a file. People
    /// type whole command lines and URLs there, including their secrets.
    fn first_word(&self) -> String {
        let program = self.program.to_string_lossy();
        let ends_word = |character: char| character.is_whitespace() || "=?".contains(character);
        match program.find(ends_word).into_iter().chain(program.find("://")).min() {
            Some(end) => format!("{}…", &program[..end]),
            None => program.into_owned(),
        }
    }

    fn spawn(&self) -> io::Result<Group> {
        let folder = std::path::absolute(self.folder.as_deref().unwrap_or(".".as_ref()))?;
        if !folder.is_dir() {
            return Err(io::Error::other(format!("there is no folder {}", folder.display())));
        }
        let mut command = Command::new(program::find(self, &folder)?);
        command.args(&self.args).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in VARIABLES {
            command.env_remove(name);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Group::spawn(command)
    }
}

impl Connect for Process {}

impl Dial for Process {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(TokioRuntime::current())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        Box::pin(async move {
            let group = self.spawn().map_err(|error| {
                ClientError::lost(format!("cannot start `{}`: {error}", self.first_word())).unsent()
            })?;
            Ok(Duplex::start(inbox, |worker| supervise(self.clone(), group, worker)))
        })
    }
}

#[derive(Default)]
struct StderrTail {
    bytes: Vec<u8>,
    has_ended: bool,
}

/// Serves the link until it ends, tells the client why, and then shuts the process group down.
async fn supervise(process: Process, mut group: Group, mut worker: Worker) {
    let child = group.0.as_mut();
    let (Some(stdout), Some(stdin), Some(stderr)) =
        (child.stdout().take(), child.stdin().take(), child.stderr().take())
    else {
        return;
    };
    let tail = watch::Sender::new(StderrTail::default());
    // Every process of the group has stderr open, so stderr ends when they have all exited.
    let all_ended = async || drop(tail.subscribe().wait_for(|tail| tail.has_ended).await);
    let lifecycle = async {
        let ending = exchange(child, &mut worker, Lines::new(stdout, stdin)).await;
        let is_stopped = matches!(ending, Ending::Prompted);
        let cause = match ending {
            Ending::Closed => None,
            Ending::Broken(reason) => Some(describe_exit(child, &process).await.unwrap_or(reason)),
            Ending::Exited => describe_exit(child, &process).await,
            Ending::Prompted => Some(format!("`{}` {PROMPTED}", process.program.display())),
        };
        let mut message = "the connection was closed".to_owned();
        if let Some(cause) = cause {
            message = cause;
            let _in_time = timeout(DRAIN_TIMEOUT, all_ended()).await;
            let tail = String::from_utf8_lossy(&tail.borrow().bytes).trim().to_owned();
            if !tail.is_empty() {
                message += &format!("; its stderr ends with {tail:?}");
            }
        }
        worker.inbox.lose(ClientError::lost(message));

        // A stopped child cannot see that its stdin is closed.
        if !is_stopped {
            let _in_time = timeout(process.grace, child.inner_mut().wait()).await;
        }
        #[cfg(unix)]
        if child.signal(nix::sys::signal::SIGTERM as i32).is_ok() {
            // A stopped process acts on TERM only once it runs again.
            let _already_gone = child.signal(nix::sys::signal::SIGCONT as i32);
            let exited = async { (child.inner_mut().wait().await, all_ended().await) };
            let _in_time = timeout(process.grace, exited).await;
        }
        let _already_gone = child.start_kill();
        let _in_time = timeout(process.grace, child.inner_mut().wait()).await;
        let _in_time = timeout(DRAIN_TIMEOUT, all_ended()).await;
    };
    lifecycle.or(read_stderr(stderr, &tail, process.on_stderr.as_ref())).await;
}

/// Why the exchange of messages with the child has stopped.
enum Ending {
    /// The client has closed the link.
    Closed,
    /// The pipes have failed or ended, for this reason.
    Broken(String),
    Exited,
    /// The system has stopped the group for using the terminal.
    Prompted,
}

/// Moves messages until the link, the pipes or the child end, and then closes the child's stdin.
async fn exchange(
    child: &mut dyn ChildWrapper,
    worker: &mut Worker,
    lines: impl Transport,
) -> Ending {
    let leader = child.id();
    // A grandchild may keep stdout open.
    let exited = async {
        let _status = child.inner_mut().wait().await;
        sleep(DRAIN_TIMEOUT).await;
        Ending::Exited
    };
    let prompted = async {
        stopped_by_terminal(leader).await;
        Ending::Prompted
    };
    let transferred =
        async { worker.transfer(&lines).await.map_or(Ending::Closed, Ending::Broken) };
    transferred.or(exited).or(prompted).await
}

/// Describes the child's exit status, if it exits within [`DRAIN_TIMEOUT`].
async fn describe_exit(child: &mut dyn ChildWrapper, process: &Process) -> Option<String> {
    let status = timeout(DRAIN_TIMEOUT, child.inner_mut().wait()).await.ok()?.ok()?;
    Some(format!("`{}` ended with {status}", process.program.display()))
}

async fn read_stderr(
    mut stderr: ChildStderr,
    tail: &watch::Sender<StderrTail>,
    on_stderr: Option<&OnStderr>,
) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        if let Some(on_stderr) = on_stderr {
            on_stderr(&chunk[..length]);
        }
        tail.send_modify(|StderrTail { bytes, .. }| {
            bytes.extend(&chunk[length.saturating_sub(TAIL_BYTES)..length]);
            bytes.drain(..bytes.len().saturating_sub(TAIL_BYTES));
        });
        // A flood on stderr must not starve the reading of replies, which shares this task.
        tokio::task::yield_now().await;
    }
    tail.send_modify(|tail| tail.has_ended = true);
    std::future::pending().await
}

/// Shows only the program: arguments and variables often hold secrets.
impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("program", &self.first_word()).finish_non_exhaustive()
    }
}

//! A server as a child process.

mod group;
mod program;

use std::{
    collections::VecDeque, ffi::OsString, fmt, io, path::PathBuf, process::Stdio, sync::Arc,
    time::Duration,
};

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
use super::duplex::{Duplex, Ends};
use crate::{Lines, TokioRuntime, Transport, run::VARIABLES, util::unless};

/// How much of the end of stderr an error shows.
const TAIL_BYTES: usize = 2048;
/// How long output that is on its way has to arrive, once the child has ended.
const TIME_TO_DRAIN: Duration = Duration::from_millis(250);
/// What an error says of a child that the system has stopped for using the terminal.
const PROMPTED: &str = "or a program that it started tried to prompt on the terminal (/dev/tty), \
    which a server cannot do; give it what it asks for in another way, such as ssh-agent, a \
    credential helper or a variable";

/// A program that serves MCP on its stdin and stdout.
///
/// It runs in a process group of its own, and inherits the environment apart from the `MCP_*`
/// variables that [`run`](crate::run()) reads. Its stderr is always read: errors show the end of
/// it. When the client closes, the child's stdin is closed; then the group gets TERM, and then KILL.
/// Windows has no TERM, so there the group is killed after the first [`grace`](Self::grace).
///
/// On Unix it cannot prompt on the terminal, as `ssh`, `sudo` and `git` do for a password. On Linux
/// the attempt ends it, with an error that says so. Elsewhere it finds no terminal to open.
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
    on_stderr: Option<Observer>,
}

type Observer = Arc<dyn Fn(&[u8]) + Send + Sync>;

impl Process {
    /// `program` is a path, or a name to look for in `PATH`. No shell is involved, except that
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

    /// Sets a variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Keeps a variable from the child.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Sets the folder that it starts in.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// How long it has to end after its stdin is closed, and again after TERM. Default: 2 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Sees its stderr as that comes, in pieces that need not be lines. It must not block.
    pub fn on_stderr(self, see: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self { on_stderr: Some(Arc::new(see)), ..self }
    }

    /// As much of `program` as a message may show while no file is known to have that name. People
    /// type whole command lines and URLs there, with their keys.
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
        command
            .args(&self.args)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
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
            Ok(Duplex::start(inbox, |ends| supervise(self.clone(), group, ends)))
        })
    }
}

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    has_ended: bool,
}

async fn supervise(process: Process, mut group: Group, mut ends: Ends) {
    let child = group.0.as_mut();
    let (Some(stdout), Some(stdin), Some(stderr)) =
        (child.stdout().take(), child.stdin().take(), child.stderr().take())
    else {
        return;
    };
    let tail = watch::Sender::new(Tail::default());
    // Every process of the group has stderr open, so its end is theirs.
    let all_ended = async || drop(tail.subscribe().wait_for(|tail| tail.has_ended).await);
    let life = async {
        let ending = converse(child, &mut ends, Lines::new(stdout, stdin)).await;
        let is_stopped = matches!(ending, Ending::Prompted);
        let cause = match ending {
            Ending::Closed => None,
            Ending::Broken(reason) => Some(exit_of(child, &process).await.unwrap_or(reason)),
            Ending::Exited => exit_of(child, &process).await,
            Ending::Prompted => Some(format!("`{}` {PROMPTED}", process.program.display())),
        };
        let mut message = "the connection was closed".to_owned();
        if let Some(cause) = cause {
            message = cause;
            let _in_time = timeout(TIME_TO_DRAIN, all_ended()).await;
            let bytes = Vec::from(tail.borrow().bytes.clone());
            let tail = String::from_utf8_lossy(&bytes).trim().to_owned();
            if !tail.is_empty() {
                message += &format!("; its stderr ends with {tail:?}");
            }
        }
        ends.inbox.lose(ClientError::lost(message));

        // A stopped child cannot see that its stdin is closed.
        if !is_stopped {
            let _in_time = timeout(process.grace, child.inner_mut().wait()).await;
        }
        #[cfg(unix)]
        if child.signal(nix::sys::signal::SIGTERM as i32).is_ok() {
            // A stopped process acts on TERM only once it runs again.
            let _already_gone = child.signal(nix::sys::signal::SIGCONT as i32);
            let _in_time = timeout(process.grace, async {
                (child.inner_mut().wait().await, all_ended().await)
            })
            .await;
        }
        let _already_gone = child.start_kill();
        let _in_time = timeout(process.grace, child.inner_mut().wait()).await;
        let _in_time = timeout(TIME_TO_DRAIN, all_ended()).await;
    };
    let _never = unless(life, drain(stderr, &tail, process.on_stderr.as_ref())).await;
}

/// Why messages have stopped moving.
enum Ending {
    /// The client has closed the link.
    Closed,
    /// The pipes have failed or ended, for this reason.
    Broken(String),
    Exited,
    /// The system has stopped the group for using the terminal.
    Prompted,
}

/// Moves messages for as long as that works, and then closes the child's stdin.
async fn converse(child: &mut dyn ChildWrapper, ends: &mut Ends, lines: impl Transport) -> Ending {
    let leader = child.id();
    // A grandchild may keep stdout open.
    let exited = async {
        let _status = child.inner_mut().wait().await;
        sleep(TIME_TO_DRAIN).await
    };
    let halted = async {
        match unless(exited, stopped_by_terminal(leader)).await {
            Ok(()) => Ending::Exited,
            Err(()) => Ending::Prompted,
        }
    };
    match unless(ends.carry(&lines), halted).await {
        Ok(reason) => reason.map_or(Ending::Closed, Ending::Broken),
        Err(ending) => ending,
    }
}

/// Says how the child has ended, if it does so in a moment.
async fn exit_of(child: &mut dyn ChildWrapper, process: &Process) -> Option<String> {
    let status = timeout(TIME_TO_DRAIN, child.inner_mut().wait()).await.ok()?.ok()?;
    Some(format!("`{}` ended with {status}", process.program.display()))
}

async fn drain(mut stderr: ChildStderr, tail: &watch::Sender<Tail>, observer: Option<&Observer>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        observer.inspect(|see| see(&chunk[..length]));
        tail.send_modify(|Tail { bytes, .. }| {
            bytes.extend(&chunk[length.saturating_sub(TAIL_BYTES)..length]);
            bytes.drain(..bytes.len().saturating_sub(TAIL_BYTES));
        });
        // A flood must not use up the turn in which replies are read.
        tokio::task::yield_now().await;
    }
    tail.send_modify(|tail| tail.has_ended = true);
    std::future::pending().await
}

/// Shows only the program: arguments and variables often hold keys.
impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("program", &self.first_word()).finish_non_exhaustive()
    }
}

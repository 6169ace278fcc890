//! Starts a server and talks to it. Every wait has a time-out, so that a hang fails its test.

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::SocketAddr,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use mcp_core::serde_json::{self, Value, json};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};

pub const HANG: Duration = Duration::from_secs(30);

/// Where an example's program is.
pub fn path(name: &str) -> PathBuf {
    let folder = env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
    let path = folder.join(name).with_extension(env::consts::EXE_EXTENSION);
    assert!(path.exists(), "build {path:?} first, with `cargo build --examples`");
    path
}

/// An example, with pipes for all three streams.
pub fn example(name: &str) -> Command {
    piped(path(name))
}

/// The command `tenon` with these arguments, and with pipes for all three streams.
#[allow(dead_code, reason = "not every set of features has a test that needs it")]
pub fn tenon(args: &[&str]) -> Command {
    let path = env::current_exe().unwrap().parent().unwrap().with_file_name("tenon");
    assert!(path.exists(), "build {path:?} first, with `cargo build --workspace`");
    let mut command = piped(path);
    command.args(args);
    command
}

fn piped(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("MCP_")) {
        command.env_remove(name);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn fixture(start_up: &str) -> Command {
    let mut command = example("test-fixture");
    command.env("FIXTURE", start_up);
    command
}

/// The line of a stateless request, which needs no handshake.
pub fn request(id: u64, method: &str, params: Value) -> String {
    request_from(json!({}), id, method, params)
}

/// As `request`, from a client with these capabilities.
pub fn request_from(capabilities: Value, id: u64, method: &str, mut params: Value) -> String {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
}

pub fn call(id: u64, tool: &str, arguments: Value) -> String {
    request(id, "tools/call", json!({ "name": tool, "arguments": arguments }))
}

pub const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n";

pub fn pong() -> Value {
    json!({ "jsonrpc": "2.0", "id": 0, "result": {} })
}

#[track_caller]
pub fn text(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {reply}"))
}

/// The lines of a stream, which a thread reads as they come.
pub struct Lines(Receiver<String>);

impl Lines {
    pub fn of(stream: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = channel();
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self(receiver)
    }

    fn of_pipe(pipe: Option<impl Read + Send + 'static>) -> Self {
        pipe.map_or_else(|| Self::of(io::empty()), Self::of)
    }

    /// `None` at the end of the stream.
    #[track_caller]
    pub fn next(&self) -> Option<String> {
        let line = self.0.recv_timeout(HANG);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "no line came");
        line.ok()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let line = self.next().expect("the stream has ended");
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line:?} is not JSON"))
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) {
        while self.next().expect("the stream has ended") != wanted {}
    }

    pub fn rest(&self) -> Vec<String> {
        std::iter::from_fn(|| self.next()).collect()
    }
}

/// A running server, which is killed on drop.
pub struct Host {
    pub child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl Host {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = Lines::of_pipe(child.stdout.take());
        let stderr = Lines::of_pipe(child.stderr.take());
        Self { child, stdout, stderr }
    }

    pub fn send(&mut self, lines: &str) {
        self.child.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn ask(&mut self, line: &str) -> Value {
        self.send(line);
        self.stdout.json()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask(&call(1, tool, arguments))
    }

    /// A line of `/proc/PID/status`, such as `VmRSS`.
    #[cfg(target_os = "linux")]
    pub fn kibibytes(&self, name: &str) -> i64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the exit, and leaves stdin open. `None` if a signal killed the process.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let started = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status.code();
            }
            assert!(started.elapsed() < HANG, "the server did not exit");
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Ends the input, expects a clean exit with no further output, and gives the rest of stderr.
    #[track_caller]
    pub fn finish(mut self) -> Vec<String> {
        self.child.stdin = None;
        assert_eq!(self.exit_code(), Some(0));
        assert_eq!(self.stdout.rest(), [""; 0]);
        self.stderr.rest()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _has_exited = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Starts a server, and reads where it listens from its first line on stderr.
#[track_caller]
pub fn listen(command: &mut Command) -> (Host, SocketAddr) {
    let host = Host::start(command);
    let line = host.stderr.next().unwrap();
    let (_, url) = line.split_once("listening on http://").expect(&line);
    (host, url.split_once('/').expect(&line).0.parse().unwrap())
}

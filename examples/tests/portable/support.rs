//! Starts the fixture and watches processes. Every wait has a time-out, so that a hang fails.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use mcp_core::{
    client::{Client, ClientBuilder},
    serde_json::{self, Value, json},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Lines},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

pub async fn soon<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it hangs")
}

/// Where a program of the examples' folder is.
pub fn program(name: &str) -> PathBuf {
    let folder = env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
    let path = folder.join(name).with_extension(env::consts::EXE_EXTENSION);
    assert!(path.exists(), "build {path:?} first");
    path
}

pub fn fixture_path() -> PathBuf {
    program("test-portable")
}

pub fn fixture() -> Command {
    piped(fixture_path())
}

/// `program`, with pipes for all three streams.
pub fn piped(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("MCP_")) {
        command.env_remove(name);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// An empty folder, whose name has a space as `Program Files` does.
pub fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("portable {name}"));
    let _was_there = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    std::path::absolute(folder).unwrap()
}

pub fn builder() -> ClientBuilder {
    Client::builder("tester", "1")
}

/// The line of a stateless call, which needs no handshake.
pub fn call_line(tool: &str, arguments: Value) -> String {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
}

/// The text of the tool's result in `line`, or nothing if it has none.
pub fn text_of(line: &str) -> String {
    let reply: Value = serde_json::from_str(line).expect(line);
    assert!(reply["result"].is_object(), "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap_or_default().to_owned()
}

pub struct Output(Lines<BufReader<Box<dyn AsyncRead + Unpin>>>);

impl Output {
    fn of(pipe: Option<impl AsyncRead + Unpin + 'static>) -> Self {
        let stream: Box<dyn AsyncRead + Unpin> = match pipe {
            Some(pipe) => Box::new(pipe),
            None => Box::new(tokio::io::empty()),
        };
        Self(BufReader::new(stream).lines())
    }

    /// `None` at the end of the stream.
    pub async fn line(&mut self) -> Option<String> {
        soon(self.0.next_line()).await.unwrap()
    }

    pub async fn rest(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(line) = self.line().await {
            lines.push(line);
        }
        lines
    }
}

/// A running fixture, which is killed on drop.
pub struct Running {
    pub child: Child,
    pub stdout: Output,
    pub stderr: Output,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = Output::of(child.stdout.take());
        let stderr = Output::of(child.stderr.take());
        Self { child, stdout, stderr }
    }

    /// Starts an HTTP server, and gives its URL too.
    pub async fn listen() -> (Self, String) {
        let settings = [("MCP_TRANSPORT", "http"), ("MCP_ADDR", "127.0.0.1:0")];
        let mut server = Self::start(fixture().envs(settings));
        let line = server.stderr.line().await.unwrap();
        (server, line.split_once("listening on ").expect(&line).1.to_owned())
    }

    pub async fn send(&mut self, tool: &str, arguments: Value) {
        let stdin = self.child.stdin.as_mut().unwrap();
        soon(stdin.write_all(call_line(tool, arguments).as_bytes())).await.unwrap();
        soon(stdin.flush()).await.unwrap();
    }

    pub async fn receive(&mut self) -> String {
        text_of(&self.stdout.line().await.expect("stdout has ended"))
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.send(tool, arguments).await;
        self.receive().await
    }

    /// Waits for the exit, and leaves stdin open.
    pub async fn exit_code(&mut self) -> Option<i32> {
        let _kept_from_wait = self.child.stdin.take();
        soon(self.child.wait()).await.unwrap().code()
    }

    /// Ends the input, expects a clean exit with no further output, and gives the rest of stderr.
    pub async fn finish(mut self) -> Vec<String> {
        self.child.stdin = None;
        assert_eq!(self.exit_code().await, Some(0));
        assert_eq!(self.stdout.rest().await, [""; 0]);
        self.stderr.rest().await
    }
}

/// Where the fixture's processes report. A connection ends with its process, and a process that a
/// failed test leaves ends with its connection.
pub struct Watcher(TcpListener);

impl Watcher {
    pub async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// For the tools `hold` and `start_child`.
    pub fn arguments(&self) -> Value {
        json!({ "address": self.address() })
    }

    /// The next process that reports.
    pub async fn next(&self) -> Watched {
        let (mut connection, _) = soon(self.0.accept()).await.unwrap();
        Watched { id: soon(connection.read_u32()).await.unwrap(), connection }
    }

    /// Has the server start a child, and then block in a tool. Gives the two processes.
    pub async fn occupy(&self, client: &Client) -> [Watched; 2] {
        soon(client.call_tool("start_child", self.arguments())).await.unwrap();
        let grandchild = self.next().await;
        [self.hold(client).await, grandchild]
    }

    async fn hold(&self, client: &Client) -> Watched {
        tokio::select! {
            result = client.call_tool("hold", self.arguments()) => panic!("it ended: {result:?}"),
            server = self.next() => server,
        }
    }
}

pub struct Watched {
    pub id: u32,
    connection: TcpStream,
}

impl Watched {
    pub async fn expect_alive(&mut self) {
        self.connection.write_u8(7).await.expect("the process has ended");
        assert_eq!(soon(self.connection.read_u8()).await.expect("the process has ended"), 7);
    }

    pub async fn expect_end(mut self) {
        let kind = soon(self.connection.read_u8()).await.unwrap_err().kind();
        let has_ended = matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        assert!(has_ended, "process {}: {kind}", self.id);
    }

    /// Ends the process's wait as a success.
    pub async fn release(mut self) {
        self.connection.shutdown().await.unwrap();
        self.expect_end().await;
    }
}

//! Starts the fixture and watches processes. Every wait has a time-out, so that a hang fails.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
};

use mcp_core::{
    client::{Client, ClientBuilder},
    serde_json::{Value, json},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

pub use crate::host::{HANG, Host, call, example, listen, path, text};

pub async fn soon<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(HANG, work).await.expect("it hangs")
}

pub fn fixture_path() -> PathBuf {
    path("test-portable")
}

pub fn fixture() -> Command {
    example("test-portable")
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

/// Starts the fixture as an HTTP server, and returns its URL too.
pub fn listening_fixture() -> (Host, String) {
    let settings = [("MCP_TRANSPORT", "http"), ("MCP_ADDR", "127.0.0.1:0")];
    let (server, address) = listen(fixture().envs(settings));
    (server, format!("http://{address}/mcp"))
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

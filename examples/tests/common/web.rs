//! Talks HTTP to a server process.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use mcp_core::serde_json::{self, Value, json};

pub use crate::host::listen;
use crate::host::{HANG, text};

/// A handshake request, which needs no headers that repeat it.
pub fn message(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub fn tool(name: &str, arguments: Value) -> Value {
    message("tools/call", json!({ "name": name, "arguments": arguments }))
}

/// The headers that a stateless request needs.
pub fn stateless_headers(method: &str, name: &str) -> [String; 3] {
    [
        "MCP-Protocol-Version: 2026-07-28".into(),
        format!("Mcp-Method: {method}"),
        format!("Mcp-Name: {name}"),
    ]
}

/// One connection, which is kept alive.
pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(HANG)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn send_head(&mut self, target: &str, headers: &[&str], length: usize) {
        let lacks = |name| !headers.iter().any(|header| header.starts_with(name));
        let host = lacks("Host:").then_some(&"Host: localhost");
        let json = lacks("Content-Type:").then_some(&"Content-Type: application/json");
        let headers = headers.iter().chain(host).chain(json);
        let headers: String = headers.flat_map(|header| [header, "\r\n"]).collect();
        self.write(&format!("{target} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n"));
    }

    /// Sends `target`, such as `POST /mcp`, without waiting.
    pub fn send(&mut self, target: &str, headers: &[&str], body: &str) {
        self.send_head(target, headers, body.len());
        self.write(body);
    }

    /// The next response. Of a stream it reads only the head.
    pub fn receive(&mut self) -> Response {
        let lines = (&mut self.0).lines().map(|line| line.expect("no response came"));
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("the connection was closed")[9..12].parse().unwrap();
        let mut response = Response { status, head, body: String::new() };
        let length = response.header("content-length").map_or(0, |length| length.parse().unwrap());
        (&mut self.0).take(length).read_to_string(&mut response.body).unwrap();
        response
    }

    pub fn ask(&mut self, target: &str, headers: &[&str], body: &str) -> Response {
        self.send(target, headers, body);
        self.receive()
    }

    pub fn post(&mut self, headers: &[&str], message: &Value) -> Response {
        self.ask("POST /mcp", headers, &message.to_string())
    }

    /// Starts a POST, and returns once the server waits for the body. The closure sends that.
    pub fn begin(&mut self, message: &Value) -> impl FnOnce() {
        let body = message.to_string();
        self.send_head("POST /mcp", &["Expect: 100-continue"], body.len());
        assert_eq!(self.receive().status, 100);
        move || self.write(&body)
    }

    /// Shakes hands, and gives the header that names the session.
    pub fn initialize(&mut self, headers: &[&str]) -> String {
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "elicitation": {}, "roots": { "listChanged": true }, "sampling": {} },
            "clientInfo": { "name": "host", "version": "1" },
        });
        let response = self.post(headers, &message("initialize", params));
        format!("Mcp-Session-Id: {}", response.header("mcp-session-id").unwrap())
    }

    /// The next message of an event stream whose head has been received.
    pub fn event(&mut self) -> Value {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        let data = lines.find_map(|line| line.strip_prefix("data: ").map(String::from));
        serde_json::from_str(&data.expect("the stream has ended")).unwrap()
    }

    /// Reads an event stream, whose head has been received, to its end.
    pub fn skip_stream(&mut self) {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        assert!(lines.any(|line| line == "0") && lines.next().is_some());
    }

    /// Waits until a response has begun, and leaves most of it unread.
    pub fn wait_for_bytes(&mut self) {
        assert!(!self.0.fill_buf().unwrap().is_empty());
    }

    /// Waits until the server closes the connection.
    pub fn wait_for_end(mut self) {
        self.0.read_to_end(&mut Vec::new()).expect("the connection is still open");
    }
}

pub struct Response {
    pub status: u16,
    head: Vec<String>,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    /// A tool's text.
    #[track_caller]
    pub fn text(&self) -> String {
        text(&self.json()).to_owned()
    }
}

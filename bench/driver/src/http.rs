//! Load over Streamable HTTP: one thread, and one open `add` call on each connection.

use std::io::Write;
use std::iter::Cycle;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::slice::Iter;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll;

use crate::era::{self, Era};
use crate::inbox::Inbox;
use crate::ledger::Ledger;
use crate::supervisor::Supervisor;
use crate::{Result, http_response};

/// Bearer tokens, of which each request takes the next. There may be none.
type Tokens<'a> = Cycle<Iter<'a, &'a str>>;

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// Starts a server on a free port.
pub fn serve(supervisor: &Supervisor, mut command: Command) -> Result<SocketAddr> {
    let address = free_address()?;
    command.arg("--http").arg(address.to_string()).stdin(Stdio::null()).stdout(Stdio::null());
    supervisor.start(command)?;
    Ok(address)
}

/// Waits until the server listens.
pub fn connect(supervisor: &Supervisor, address: SocketAddr) -> Result<TcpStream> {
    loop {
        supervisor.running_id()?;
        if let Ok(stream) = TcpStream::connect(address) {
            stream.set_nodelay(true)?;
            return Ok(stream);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Pool<'a> {
    tokens: Tokens<'a>,
    connections: Vec<Connection>,
    readiness: OwnedFd,
}

impl<'a> Pool<'a> {
    pub fn open(
        supervisor: &Supervisor,
        command: Command,
        era: Era,
        size: usize,
        tokens: &'a [&'a str],
    ) -> Result<Self> {
        let address = serve(supervisor, command)?;
        let readiness = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let mut connections = Vec::new();
        for index in 0..size {
            let connection = Connection::open(supervisor, address, era, tokens.first().copied())?;
            let key = epoll::EventData::new_u64(index as u64);
            epoll::add(&readiness, &connection.stream, key, epoll::EventFlags::IN)?;
            connections.push(connection);
        }
        Ok(Self { tokens: tokens.iter().cycle(), connections, readiness })
    }

    /// Keeps every connection busy until `deadline`, waits for the rest, and counts the calls.
    pub fn drive(&mut self, ledger: &mut Ledger, deadline: Instant) -> Result<u64> {
        for connection in &mut self.connections {
            connection.send_call(ledger, self.tokens.next().copied())?;
        }
        let mut answered = 0;
        let mut events = Vec::with_capacity(self.connections.len());
        while ledger.outstanding() > 0 {
            epoll::wait(&self.readiness, spare_capacity(&mut events), None)?;
            let in_time = Instant::now() < deadline;
            for event in events.drain(..) {
                let connection = &mut self.connections[event.data.u64() as usize];
                if connection.receive_reply(ledger)? {
                    answered += 1;
                    if in_time {
                        connection.send_call(ledger, self.tokens.next().copied())?;
                    }
                }
            }
        }
        Ok(answered)
    }
}

struct Connection {
    stream: TcpStream,
    /// The request line and every header but the token and the length.
    head: String,
    body: Vec<u8>,
    outbox: Vec<u8>,
    inbox: Inbox,
    awaited_id: usize,
}

impl Connection {
    fn open(
        supervisor: &Supervisor,
        address: SocketAddr,
        era: Era,
        token: Option<&str>,
    ) -> Result<Self> {
        let stream = connect(supervisor, address)?;
        let mut connection = Self {
            stream,
            head: "POST /mcp HTTP/1.1\r\n".into(),
            body: Vec::new(),
            outbox: Vec::new(),
            inbox: Inbox::default(),
            awaited_id: 0,
        };
        connection.add_header("Host", &address.to_string());
        connection.add_header("Content-Type", "application/json");
        connection.add_header("Accept", "application/json, text/event-stream");
        match era {
            Era::Handshake => connection.shake_hands(token)?,
            Era::Stateless => {
                connection.add_header("MCP-Protocol-Version", era.revision());
                connection.add_header("Mcp-Method", "tools/call");
                connection.add_header("Mcp-Name", "add");
            }
        }
        Ok(connection)
    }

    fn add_header(&mut self, name: &str, value: &str) {
        self.head.extend([name, ": ", value, "\r\n"]);
    }

    fn shake_hands(&mut self, token: Option<&str>) -> Result<()> {
        let (session, reply) = self.exchange(&era::initialize(), token)?;
        era::check_initialize_reply(&reply)?;
        self.add_header("MCP-Protocol-Version", Era::Handshake.revision());
        if let Some(session) = session {
            self.add_header("Mcp-Session-Id", &session);
        }
        self.exchange(era::INITIALIZED, token).map(drop)
    }

    /// Posts a message, and waits for the response's session id and message.
    fn exchange(
        &mut self,
        message: &str,
        token: Option<&str>,
    ) -> Result<(Option<String>, Vec<u8>)> {
        self.body = message.into();
        self.post_body(token)?;
        loop {
            self.inbox.fill(&mut self.stream)?;
            if let Some(response) = http_response::parse(self.inbox.unread())? {
                let session = response.session.map(str::to_owned);
                let (message, length) = (response.message.into_owned(), response.length);
                self.inbox.take(length);
                return Ok((session, message));
            }
        }
    }

    fn send_call(&mut self, ledger: &mut Ledger, token: Option<&str>) -> Result<()> {
        self.body.clear();
        self.awaited_id = ledger.issue(&mut self.body)?;
        self.post_body(token)
    }

    fn post_body(&mut self, token: Option<&str>) -> Result<()> {
        self.outbox.clear();
        self.outbox.extend_from_slice(self.head.as_bytes());
        if let Some(token) = token {
            write!(self.outbox, "Authorization: Bearer {token}\r\n")?;
        }
        write!(self.outbox, "Content-Length: {}\r\n\r\n", self.body.len())?;
        self.outbox.extend_from_slice(&self.body);
        Ok(self.stream.write_all(&self.outbox)?)
    }

    /// Reads once, and tells whether that completed the reply.
    fn receive_reply(&mut self, ledger: &mut Ledger) -> Result<bool> {
        self.inbox.fill(&mut self.stream)?;
        let Some(response) = http_response::parse(self.inbox.unread())? else {
            return Ok(false);
        };
        if ledger.settle(&response.message)? != self.awaited_id {
            return Err("a reply came on another call's connection".into());
        }
        self.inbox.take(response.length);
        Ok(true)
    }
}

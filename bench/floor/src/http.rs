//! Small POSTs on keep-alive connections, all on one thread.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};

use crate::Result;
use crate::answer::answer;

const LISTENER: u64 = u64::MAX;

pub fn serve(address: &str) -> Result {
    let listener = TcpListener::bind(address)?;
    let readiness = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    epoll::add(&readiness, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
    let mut connections = Vec::new();
    let mut events = Vec::with_capacity(64);
    loop {
        epoll::wait(&readiness, spare_capacity(&mut events), None)?;
        for key in events.drain(..).map(|event| event.data.u64()) {
            if key == LISTENER {
                let connection = Connection::accept(&listener)?;
                let key = EventData::new_u64(connections.len() as u64);
                epoll::add(&readiness, &connection.stream, key, EventFlags::IN)?;
                connections.push(Some(connection));
            } else {
                // Closing a finished connection also takes it out of the epoll set.
                connections[key as usize].take_if(|connection| connection.advance().is_err());
            }
        }
    }
}

struct Connection {
    stream: TcpStream,
    request: [u8; 4096],
    filled: usize,
    reply: Vec<u8>,
    response: Vec<u8>,
}

impl Connection {
    fn accept(listener: &TcpListener) -> Result<Self> {
        let (stream, _) = listener.accept()?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, request: [0; 4096], filled: 0, reply: Vec::new(), response: Vec::new() })
    }

    /// Reads once, and answers if that completed a request.
    fn advance(&mut self) -> Result {
        match self.stream.read(&mut self.request[self.filled..])? {
            0 => return Err("closed".into()),
            count => self.filled += count,
        }
        let Some(body) = whole_body(&self.request[..self.filled])? else {
            return Ok(());
        };
        answer(body, &mut self.reply)?;
        self.filled = 0;

        let length = self.reply.len();
        let status = if length == 0 { "202 Accepted" } else { "200 OK" };
        self.response.clear();
        write!(
            self.response,
            "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
        )?;
        self.response.append(&mut self.reply);
        Ok(self.stream.write_all(&self.response)?)
    }
}

fn whole_body(request: &[u8]) -> Result<Option<&[u8]>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(request)? else {
        return Ok(None);
    };
    let mut headers = head.headers.iter();
    let length = headers.find(|it| it.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(length.ok_or("no length")?.value)?.parse()?;
    Ok(request[start..].get(..length))
}

//! Load over a server's standard input and output.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Instant;

use crate::inbox::Inbox;
use crate::ledger::Ledger;
use crate::supervisor::Supervisor;
use crate::{Result, era};

#[derive(Clone, Copy)]
pub enum Channel {
    Pipes,
    /// One pair for each direction, as Node gives to a child.
    SocketPairs,
}

impl Channel {
    /// The reading end and the writing end.
    fn ends(self) -> std::io::Result<(OwnedFd, OwnedFd)> {
        match self {
            Self::Pipes => std::io::pipe().map(|(read, write)| (read.into(), write.into())),
            Self::SocketPairs => {
                UnixStream::pair().map(|(read, write)| (read.into(), write.into()))
            }
        }
    }
}

pub struct Connection {
    requests: File,
    replies: File,
    inbox: Inbox,
    outbox: Vec<u8>,
}

impl Connection {
    pub fn open(supervisor: &Supervisor, mut command: Command, channel: Channel) -> Result<Self> {
        let (stdin, requests) = channel.ends()?;
        let (replies, stdout) = channel.ends()?;
        command.stdin(stdin).stdout(stdout);
        supervisor.start(command)?;
        Ok(Self {
            requests: requests.into(),
            replies: replies.into(),
            inbox: Inbox::default(),
            outbox: Vec::new(),
        })
    }

    pub fn shake_hands(&mut self) -> Result<()> {
        self.send_line(&era::initialize())?;
        loop {
            self.inbox.fill(&mut self.replies)?;
            if let Some(reply) = self.inbox.take_line() {
                era::check_initialize_reply(reply)?;
                return self.send_line(era::INITIALIZED);
            }
        }
    }

    fn send_line(&mut self, message: &str) -> Result<()> {
        Ok(self.requests.write_all(format!("{message}\n").as_bytes())?)
    }

    pub fn call_once(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.drive(ledger, 1, Instant::now()).map(drop)
    }

    /// Keeps `in_flight` calls open until `deadline`, waits for the rest, and counts them all.
    ///
    /// One thread with blocking writes cannot deadlock here: the open requests of a row
    /// either fit in the channel's buffer or are a single line.
    pub fn drive(
        &mut self,
        ledger: &mut Ledger,
        in_flight: usize,
        deadline: Instant,
    ) -> Result<u64> {
        let mut answered = 0;
        self.top_up(ledger, in_flight)?;
        while ledger.outstanding() > 0 {
            self.inbox.fill(&mut self.replies)?;
            while let Some(reply) = self.inbox.take_line() {
                ledger.settle(reply)?;
                answered += 1;
            }
            if Instant::now() < deadline {
                self.top_up(ledger, in_flight)?;
            }
        }
        Ok(answered)
    }

    fn top_up(&mut self, ledger: &mut Ledger, in_flight: usize) -> Result<()> {
        self.outbox.clear();
        while ledger.outstanding() < in_flight {
            ledger.issue(&mut self.outbox)?;
            self.outbox.push(b'\n');
        }
        Ok(self.requests.write_all(&self.outbox)?)
    }
}

//! Makes async streams of stdin and stdout, whatever kind of file they are.
//!
//! Pipes and sockets go to tokio's reactor, which spares each message two changes of thread.
//! Everything else is read and written by threads that block.

use std::{fs::File, io};

use tokio::io::{AsyncRead, AsyncWrite};

use super::threads::Threaded;

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) use platform::{Originals, open};

#[cfg(unix)]
mod platform {
    use std::os::fd::OwnedFd;

    use nix::{
        fcntl::{FcntlArg, OFlag, fcntl},
        sys::stat::{SFlag, fstat},
    };
    use tokio::net::{UnixStream, unix::pipe};

    use super::*;

    /// Copies of the streams. It puts back their flags, which a shell that shares them would trip over.
    pub struct Originals([(File, OFlag); 2]);

    impl Drop for Originals {
        fn drop(&mut self) {
            for (file, flags) in &self.0 {
                let _peer_is_gone = fcntl(file, FcntlArg::F_SETFL(*flags));
            }
        }
    }

    impl Originals {
        /// Lets the pipes take a large message in few turns. It is not done from the start,
        /// because the size counts against a quota that all of the user's programs share.
        pub fn widen_pipes(&self) {
            #[cfg(target_os = "linux")]
            for (file, _) in &self.0 {
                let _no_pipe_or_no_quota = fcntl(file, FcntlArg::F_SETPIPE_SZ(1 << 20));
            }
        }
    }

    pub fn open(input: File, output: File) -> io::Result<(Input, Output, Originals)> {
        let flags = |file: &File| fcntl(file, FcntlArg::F_GETFL).map(OFlag::from_bits_retain);
        let originals = Originals([
            (input.try_clone()?, flags(&input)?),
            (output.try_clone()?, flags(&output)?),
        ]);
        let input: Input = match kind(&input)? {
            SFlag::S_IFIFO => Box::new(pipe::Receiver::from_file(input)?),
            SFlag::S_IFSOCK => Box::new(socket(input)?),
            _ => Box::new(Threaded::new("mcp-stdin", input)?),
        };
        let output: Output = match kind(&output)? {
            SFlag::S_IFIFO => Box::new(pipe::Sender::from_file(output)?),
            SFlag::S_IFSOCK => Box::new(socket(output)?),
            _ => Box::new(Threaded::new("mcp-stdout", output)?),
        };
        Ok((input, output, originals))
    }

    /// A stream that is also stderr (`2>&1`) has to block, or `eprintln!` could panic.
    fn kind(file: &File) -> io::Result<SFlag> {
        let (stream, errors) = (fstat(file)?, fstat(io::stderr())?);
        let is_stderr = (stream.st_dev, stream.st_ino) == (errors.st_dev, errors.st_ino);
        let kind = SFlag::from_bits_retain(stream.st_mode) & SFlag::S_IFMT;
        Ok(if is_stderr { SFlag::empty() } else { kind })
    }

    fn socket(file: File) -> io::Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}

#[cfg(not(unix))]
mod platform {
    use super::*;

    pub struct Originals;

    impl Originals {
        pub fn widen_pipes(&self) {}
    }

    pub fn open(input: File, output: File) -> io::Result<(Input, Output, Originals)> {
        Ok((
            Box::new(Threaded::new("mcp-stdin", input)?),
            Box::new(Threaded::new("mcp-stdout", output)?),
            Originals,
        ))
    }
}

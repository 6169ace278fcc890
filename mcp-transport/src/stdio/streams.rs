//! Makes async streams of stdin and stdout, whatever kind of file they are.
//!
//! Pipes and sockets use tokio's reactor, which saves two thread switches for each message. Any
//! other file is read or written by a blocking thread.

use std::{fs::File, io};

use tokio::io::{AsyncRead, AsyncWrite};

use super::threads::ThreadedFile;

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) use platform::{SavedStreams, open};

#[cfg(unix)]
mod platform {
    use std::os::fd::OwnedFd;

    use nix::{
        fcntl::{FcntlArg, OFlag, fcntl},
        sys::stat::{SFlag, fstat},
    };
    use tokio::net::{UnixStream, unix::pipe};

    use super::*;

    /// Restores the streams' flags on drop, since `O_NONBLOCK` would break a shell that shares
    /// them.
    pub struct SavedStreams([(File, OFlag); 2]);

    impl Drop for SavedStreams {
        fn drop(&mut self) {
            for (file, flags) in &self.0 {
                let _peer_is_gone = fcntl(file, FcntlArg::F_SETFL(*flags));
            }
        }
    }

    impl SavedStreams {
        /// Lets the pipes carry a large message in fewer writes. This is done only on demand,
        /// because pipe buffers count against a quota that all of the user's programs share.
        pub fn enlarge_pipes(&self) {
            #[cfg(target_os = "linux")]
            for (file, _) in &self.0 {
                let _no_pipe_or_no_quota = fcntl(file, FcntlArg::F_SETPIPE_SZ(1 << 20));
            }
        }
    }

    pub fn open(input: File, output: File) -> io::Result<(Input, Output, SavedStreams)> {
        let flags = |file: &File| fcntl(file, FcntlArg::F_GETFL).map(OFlag::from_bits_retain);
        let saved = SavedStreams([
            (input.try_clone()?, flags(&input)?),
            (output.try_clone()?, flags(&output)?),
        ]);
        let input: Input = match file_type(&input)? {
            SFlag::S_IFIFO => Box::new(pipe::Receiver::from_file(input)?),
            SFlag::S_IFSOCK => Box::new(socket(input)?),
            _ => Box::new(ThreadedFile::new("mcp-stdin", input)?),
        };
        let output: Output = match file_type(&output)? {
            SFlag::S_IFIFO => Box::new(pipe::Sender::from_file(output)?),
            SFlag::S_IFSOCK => Box::new(socket(output)?),
            _ => Box::new(ThreadedFile::new("mcp-stdout", output)?),
        };
        Ok((input, output, saved))
    }

    /// Returns the file's type, or no type if the file is also stderr (`2>&1`). Such a file must
    /// stay blocking, or `eprintln!` could panic.
    fn file_type(file: &File) -> io::Result<SFlag> {
        let (stream, errors) = (fstat(file)?, fstat(io::stderr())?);
        let is_stderr = (stream.st_dev, stream.st_ino) == (errors.st_dev, errors.st_ino);
        let file_type = SFlag::from_bits_retain(stream.st_mode) & SFlag::S_IFMT;
        Ok(if is_stderr { SFlag::empty() } else { file_type })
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

    pub struct SavedStreams;

    impl SavedStreams {
        pub fn enlarge_pipes(&self) {}
    }

    pub fn open(input: File, output: File) -> io::Result<(Input, Output, SavedStreams)> {
        let input: Input = Box::new(ThreadedFile::new("mcp-stdin", input)?);
        let output: Output = Box::new(ThreadedFile::new("mcp-stdout", output)?);
        Ok((input, output, SavedStreams))
    }
}

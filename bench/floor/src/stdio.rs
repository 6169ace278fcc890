//! Lines in, lines out, on one thread.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;

use rustix::pipe::fcntl_setpipe_size;

use crate::Result;
use crate::answer::answer;

const BUFFER_BYTES: usize = 64 << 10;
const PIPE_BYTES: usize = 1 << 20;

pub fn serve() -> Result {
    // Larger pipes mean fewer hand-offs for large messages. Sockets refuse, which is fine.
    let _ = fcntl_setpipe_size(std::io::stdin(), PIPE_BYTES);
    let _ = fcntl_setpipe_size(std::io::stdout(), PIPE_BYTES);

    let mut input = BufReader::with_capacity(BUFFER_BYTES, std::io::stdin().lock());
    // `Stdout` would search each write for newlines.
    let mut output = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let (mut request, mut replies) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut request)? > 0 {
        answer(&request, &mut replies)?;
        request.clear();
        if input.buffer().is_empty() || replies.len() >= BUFFER_BYTES {
            output.write_all(&replies)?;
            replies.clear();
        }
    }
    Ok(())
}

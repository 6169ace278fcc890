//! A read buffer that hands out replies without copying them.

use std::io::Read;

use crate::Result;

const FIRST_SIZE: usize = 16 << 10;
const LARGEST_SIZE: usize = 16 << 20;

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// How many unread bytes are known to hold no newline.
    searched: usize,
}

impl Inbox {
    /// Reads once, and blocks until there is something to read.
    pub fn fill(&mut self, source: &mut impl Read) -> Result<()> {
        let filled_up = self.end == self.bytes.len();
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if self.end == LARGEST_SIZE {
            return Err("a reply is larger than 16 MiB".into());
        }
        if filled_up {
            let size = (self.bytes.len() * 2).clamp(FIRST_SIZE, LARGEST_SIZE);
            self.bytes.resize(size, 0);
        }
        match source.read(&mut self.bytes[self.end..])? {
            0 => return Err("the server closed the connection".into()),
            count => self.end += count,
        }
        Ok(())
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub fn take(&mut self, count: usize) -> &[u8] {
        self.start += count;
        self.searched = 0;
        &self.bytes[self.start - count..self.start]
    }

    pub fn take_line(&mut self) -> Option<&[u8]> {
        let Some(offset) = memchr::memchr(b'\n', &self.unread()[self.searched..]) else {
            self.searched = self.unread().len();
            return None;
        };
        let length = self.searched + offset;
        Some(&self.take(length + 1)[..length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_across_reads() {
        let mut inbox = Inbox::default();
        inbox.fill(&mut &b"one\ntw"[..]).unwrap();
        assert_eq!(inbox.take_line(), Some(&b"one"[..]));
        assert_eq!(inbox.take_line(), None);
        inbox.fill(&mut &b"o\n"[..]).unwrap();
        assert_eq!(inbox.take_line(), Some(&b"two"[..]));
    }

    #[test]
    fn an_endless_line_is_an_error() {
        let mut inbox = Inbox::default();
        assert!((0..100).any(|_| inbox.fill(&mut std::io::repeat(b'x')).is_err()));
    }
}

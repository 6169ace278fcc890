//! A map from tokens' hashes that is bounded in bytes.

use std::{collections::HashMap, mem};

/// The SHA-256 of a token, so that the server's memory holds no token beyond its request.
pub(super) type TokenHash = [u8; 32];

/// What an entry takes beside the bytes that are given for it, with the table's spare room.
const ENTRY_BYTES: usize = 512;

/// Keeps two generations. When the newer one has half of the bytes, the older one is dropped.
pub(super) struct Cache<T> {
    max_bytes: usize,
    newer: HashMap<TokenHash, (T, usize)>,
    newer_bytes: usize,
    older: HashMap<TokenHash, (T, usize)>,
}

impl<T> Cache<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, newer: HashMap::new(), newer_bytes: 0, older: HashMap::new() }
    }

    pub fn get(&self, hash: &TokenHash) -> Option<&T> {
        self.newer.get(hash).or_else(|| self.older.get(hash)).map(|(value, _)| value)
    }

    pub fn remove(&mut self, hash: &TokenHash) {
        self.older.remove(hash);
        if let Some((_, bytes)) = self.newer.remove(hash) {
            self.newer_bytes -= bytes;
        }
    }

    /// Adds `value`, which holds `bytes` on the heap, unless it would fill a generation alone.
    pub fn insert(&mut self, hash: TokenHash, value: T, bytes: usize) {
        self.remove(&hash);
        let bytes = bytes + ENTRY_BYTES;
        if bytes > self.max_bytes / 2 {
            return;
        }
        if self.newer_bytes + bytes > self.max_bytes / 2 {
            self.older = mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer.insert(hash, (value, bytes));
        self.newer_bytes += bytes;
    }
}

//! Bounds on what a caller can make a server hold.

use std::time::Duration;

/// Bounds that hold on every transport. Past one, the caller gets an error that names it.
///
/// ```
/// let mut limits = mcp_core::Limits::default();
/// limits.message_bytes = 1 << 20;
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one incoming message. Default: 32 MiB.
    pub message_bytes: usize,
    /// How deep arrays and objects nest in one message. Each level of a recursive argument takes
    /// room on the stack. Default: 128.
    pub nesting: usize,
    /// The size of all unanswered requests together, over all callers. Default: 256 MiB.
    pub held_bytes: usize,
    /// Calls that wait at once on one connection or session. Default: 1,024.
    pub calls: usize,
    /// Output that the peer has not read. Past it the server stops reading, and drops progress
    /// and log messages. Default: 1 MiB.
    pub unread_bytes: usize,
    /// Unparsable messages in a row that are answered; later ones are only logged. Default: 10.
    pub parse_errors: usize,
    /// How long running calls may go on after the end of input or a shutdown. Default: 5 s.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 32 << 20,
            nesting: 128,
            held_bytes: 256 << 20,
            calls: 1024,
            unread_bytes: 1 << 20,
            parse_errors: 10,
            grace: Duration::from_secs(5),
        }
    }
}

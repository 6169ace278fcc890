//! The limits on a server's memory, time and concurrency.

mod report;

pub use self::report::at_limit;
#[cfg(feature = "metrics")]
pub(crate) use self::report::counter::start_counting_refusals;

use std::time::Duration;

/// Limits the memory, time and concurrency that callers can take from a server. At a limit, the
/// caller gets an error that names it. A limit on load or size also logs a warning.
///
/// Where all callers share a limit, one [known caller](crate::Caller) can take three quarters of
/// what the others have left.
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
    /// How deep arrays and objects may nest in one message. Each level of a recursive argument uses
    /// stack space. Default: 128.
    pub nesting: usize,
    /// The number of JSON values in one message that are decoded as a tree, at 100 bytes or more
    /// each. Typed arguments and structured results do not count. Default: 100,000.
    pub json_values: usize,
    /// The total memory of all callers' unanswered requests, the responses to their input requests,
    /// and the requests of running tasks. A request counts as its size plus an estimate for its
    /// decoded JSON values. Default: 256 MiB.
    pub held_bytes: usize,
    /// The total output that clients have not read yet. Past it, a large reply is replaced by an
    /// error. Events that are kept for replay take up to a quarter of it, and are dropped first. In
    /// a client, the data that one server is sending at once. Default: 128 MiB.
    pub reply_bytes: usize,
    /// In a client, the memory of one list of one server, with all of its pages. Default: 64 MiB.
    pub list_bytes: usize,
    /// Concurrent calls on one connection or session. Default: 1,024.
    pub calls: usize,
    /// Calls of a plain `fn` that were cancelled or timed out, but still occupy a thread. At the
    /// limit, new calls of plain `fn`s are refused. Default: 448, of tokio's 512 blocking threads.
    pub blocked_threads: usize,
    /// Output that the peer has not read. Past it the server stops reading, and drops progress
    /// and log messages. A stream also keeps this much of its latest events for replay.
    /// Default: 1 MiB.
    pub unread_bytes: usize,
    /// How many unparsable messages in a row get a reply. Later ones are only logged. Default: 10.
    pub parse_errors: usize,
    /// How long calls may keep running after the end of input or the shutdown of a driver or HTTP
    /// server, and how long a tool may run after its [cancellation](crate::Cancellation). On stdio,
    /// SIGTERM and Ctrl-C cancel all calls, and give them only 1 s of it. Default: 5 s.
    pub grace: Duration,
    /// Concurrent HTTP connections, and also concurrent HTTP calls over all of them. Connections
    /// stay below the process's limit on open files too. Default: 10,000.
    pub connections: usize,
    /// How long the headers of an HTTP request may take, and so how long a connection may be idle.
    /// Default: 10 s.
    pub header_time: Duration,
    /// How long the body of an HTTP request may take, and how long a client may leave a response
    /// unread. Default: 60 s.
    pub body_time: Duration,
    /// HTTP sessions with a stream, a subscription or a log level. The server also remembers this
    /// many deleted sessions. Default: 10,000.
    pub sessions: usize,
    /// How long an HTTP session without a call or a stream keeps its settings. Default: 30 minutes.
    pub session_idle_time: Duration,
    /// How long after a call's end an HTTP session can still resume the call's stream. Zero turns
    /// event ids and replay off. Default: 5 minutes.
    pub replay_time: Duration,
    /// The rounds of input requests in one call. Default: 10.
    pub rounds: u32,
    /// How long a client has to answer one round of input requests, and so how long a
    /// `requestState` is valid. Default: 10 minutes.
    pub answer_time: Duration,
    /// The total size of the URIs and task ids that one listener or session subscribes to. Each
    /// counts as at least 64 bytes. Default: 64 KiB.
    pub subscription_bytes: usize,
    /// The memory that all sessions and listeners keep, for subscriptions and handshakes.
    /// Default: 64 MiB.
    pub session_bytes: usize,
    /// Tasks that this process has started and still keeps. At the limit, tasks whose result has
    /// been fetched are dropped, oldest first. Default: 10,000.
    pub tasks: usize,
    /// The total size of task results, which are dropped in the same way. Default: 128 MiB.
    pub task_bytes: usize,
    /// How long a task may run, and how long its result is kept after that. Default: 1 hour.
    pub task_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 32 << 20,
            nesting: 128,
            json_values: 100_000,
            held_bytes: 256 << 20,
            reply_bytes: 128 << 20,
            list_bytes: 64 << 20,
            calls: 1024,
            blocked_threads: 448,
            unread_bytes: 1 << 20,
            parse_errors: 10,
            grace: Duration::from_secs(5),
            connections: 10_000,
            header_time: Duration::from_secs(10),
            body_time: Duration::from_secs(60),
            sessions: 10_000,
            session_idle_time: Duration::from_secs(30 * 60),
            replay_time: Duration::from_secs(5 * 60),
            rounds: 10,
            answer_time: Duration::from_secs(10 * 60),
            subscription_bytes: 64 << 10,
            session_bytes: 64 << 20,
            tasks: 10_000,
            task_bytes: 128 << 20,
            task_time: Duration::from_secs(60 * 60),
        }
    }
}

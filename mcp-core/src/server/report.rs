//! Sends the client progress notifications and log messages during a call.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::{
    exchange::Exchange,
    protocol::{
        RequestId, Result,
        model::{LogLevel, LogParams, ProgressParams, keys},
    },
    server::{Ask, Task, elicitation::Phase},
    service::{Context, FromContext},
    util::lock,
};

/// Reports a call's progress to the client. It never waits, so a plain `fn` can use it too.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// fn resize(progress: &Progress, files: Vec<String>) {
///     for (index, file) in files.iter().enumerate() {
///         progress.report_with(index + 1, files.len(), format!("Resized {file}"));
///     }
/// }
///
/// resize(&Progress::default(), vec!["cat.png".into()]); // In a test it goes nowhere.
/// ```
///
/// Report as often as you like. A value is sent only if it is higher than all earlier ones. After
/// the first ten, at most one is sent every 100 ms, and the latest goes out before the result. A
/// client that did not ask for progress gets none. In a [`Task`](crate::Task), a report becomes the
/// status message.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    to_client: Option<(Arc<Exchange>, RequestId)>,
    run: Option<Ask>,
    highest: Arc<Mutex<f64>>,
}

/// A number of any built-in type, as [`Progress`] takes it. No other type can implement it.
pub trait Amount: sealed::Number {}

mod sealed {
    pub trait Number {
        /// Returns the nearest `f64`.
        fn to_f64(self) -> f64;
    }
}

macro_rules! amounts {
    ($($number:ty),*) => {$(
        impl Amount for $number {}

        impl sealed::Number for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

amounts!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);

impl Progress {
    /// Reports that `done` of `total` units of work are done.
    pub fn report(&self, done: impl Amount, total: impl Amount) {
        self.send(Some(done.to_f64()), Some(total.to_f64()), None);
    }

    /// Like [`report`](Self::report), with a message for the user.
    pub fn report_with(&self, done: impl Amount, total: impl Amount, message: impl Into<String>) {
        self.send(Some(done.to_f64()), Some(total.to_f64()), Some(message.into()));
    }

    /// Reports that `done` units of work are done, when the total is unknown.
    pub fn count(&self, done: impl Amount) {
        self.send(Some(done.to_f64()), None, None);
    }

    /// Reports that one more step is done, when the total is unknown.
    pub fn step(&self, message: impl Into<String>) {
        self.send(None, None, Some(message.into()));
    }

    fn send(&self, done: Option<f64>, total: Option<f64>, message: Option<String>) {
        // The lock is held to the end, so that steps on several threads all count and stay in
        // order.
        let mut highest = lock(&self.highest);
        let done = done.unwrap_or(*highest + 1.0);
        if !done.is_finite() {
            return;
        }
        *highest = highest.max(done);
        if let Some(Ask(run)) = &self.run
            && run.round.with(|round| round.phase == Phase::Task)
        {
            let status = match (total, message) {
                (Some(total), Some(message)) => Some(format!("{message} ({done} of {total})")),
                (Some(total), None) => Some(format!("{done} of {total}")),
                (None, message) => message.or_else(|| Some(format!("{done} done"))),
            };
            run.round.update(|round| (round.status, round.needs_storing) = (status, true));
        } else if let Some((exchange, token)) = &self.to_client {
            let params = ProgressParams::new(token.clone(), done);
            exchange.report_progress(ProgressParams { total, message, ..params });
        }
    }
}

impl FromContext for Progress {
    async fn from_context(cx: &Context) -> Result<Self> {
        let to_client = cx.meta("progressToken").map(|token| (cx.exchange.clone(), token));
        let run = cx.get().and_then(|task: &Task| task.0.clone());
        Ok(Self { to_client, run, highest: Arc::default() })
    }
}

/// Sends the client log messages. It never waits, so a plain `fn` can use it too.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// async fn sync(log: &Log) {
///     log.warning("The mirror is a day behind.");
/// }
/// ```
///
/// A stateless client gets messages only if its request names a level. A handshake client gets
/// `info` and above until it sets a level. Messages are dropped while the client reads too slowly,
/// and once the call is a task. The client sees them, so keep secrets out. For your own log, use
/// `tracing`.
#[derive(Debug, Clone, Default)]
pub struct Log {
    exchange: Option<Arc<Exchange>>,
    requested_level: Option<LogLevel>,
    logger: Option<String>,
}

impl Log {
    /// Returns a log whose messages name `logger` as their origin.
    #[must_use]
    pub fn named(&self, logger: impl Into<String>) -> Self {
        Self { logger: Some(logger.into()), ..self.clone() }
    }

    /// Returns true if the client wants messages of `level`.
    pub fn is_enabled(&self, level: LogLevel) -> bool {
        self.lowest().is_some_and(|lowest| level >= lowest)
    }

    pub(crate) fn of(cx: &Context) -> Self {
        let requested_level = cx.meta(keys::LOG_LEVEL);
        Self { exchange: Some(cx.exchange.clone()), requested_level, logger: None }
    }

    /// Returns the lowest level that the client wants, or `None` if it wants no messages.
    pub(crate) fn lowest(&self) -> Option<LogLevel> {
        let session = self.exchange.as_ref().filter(|exchange| !exchange.revision.is_stateless());
        session.map_or(self.requested_level, |exchange| exchange.session.log_level())
    }

    /// Sends a message at `level`. `data` is text or any other JSON value.
    pub fn send(&self, level: LogLevel, data: impl Into<Value>) {
        if let Some(exchange) = self.exchange.as_ref().filter(|_| self.is_enabled(level)) {
            let params = LogParams { logger: self.logger.clone(), ..LogParams::new(level, data) };
            exchange.notify_or_drop("notifications/message", params);
        }
    }

    /// Sends a `debug` message: detail for developers.
    pub fn debug(&self, data: impl Into<Value>) {
        self.send(LogLevel::Debug, data);
    }

    /// Sends an `info` message: a normal event.
    pub fn info(&self, data: impl Into<Value>) {
        self.send(LogLevel::Info, data);
    }

    /// Sends a `warning` message: something may be wrong.
    pub fn warning(&self, data: impl Into<Value>) {
        self.send(LogLevel::Warning, data);
    }

    /// Sends an `error` message: an operation failed.
    pub fn error(&self, data: impl Into<Value>) {
        self.send(LogLevel::Error, data);
    }
}

impl FromContext for Log {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self::of(cx))
    }
}

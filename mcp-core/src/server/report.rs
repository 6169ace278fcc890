//! Telling the client how a call is going.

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

/// Tells the client how far a call is. It never waits, so a plain `fn` can use it too.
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
/// Report as often as you like. Only values that are higher than all before them are sent, and
/// after the first ten at most one in 100 ms; the latest goes out before the result. A client that
/// did not ask for progress gets none. In a [`Task`](crate::Task) it becomes the status message.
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
        /// The nearest `f64`.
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
    /// Says that `done` of `total` are done.
    pub fn report(&self, done: impl Amount, total: impl Amount) {
        self.send(Some(done.to_f64()), Some(total.to_f64()), None);
    }

    /// As [`report`](Self::report), with words for the user.
    pub fn report_with(&self, done: impl Amount, total: impl Amount, message: impl Into<String>) {
        self.send(Some(done.to_f64()), Some(total.to_f64()), Some(message.into()));
    }

    /// Says that `done` are done, where nobody knows how many there are.
    pub fn count(&self, done: impl Amount) {
        self.send(Some(done.to_f64()), None, None);
    }

    /// Says that one more step is done, where nobody knows how many there are.
    pub fn step(&self, message: impl Into<String>) {
        self.send(None, None, Some(message.into()));
    }

    fn send(&self, done: Option<f64>, total: Option<f64>, message: Option<String>) {
        // Held throughout, so that steps on several threads all count, and stay in order.
        let mut highest = lock(&self.highest);
        let done = done.unwrap_or(*highest + 1.0);
        if !done.is_finite() {
            return;
        }
        *highest = highest.max(done);
        if let Some(Ask(run)) =
            self.run.as_ref().filter(|ask| ask.0.round.with(|round| round.phase == Phase::Task))
        {
            let status = match (total, message) {
                (Some(total), Some(message)) => Some(format!("{message} ({done} of {total})")),
                (Some(total), None) => Some(format!("{done} of {total}")),
                (None, message) => message.or_else(|| Some(format!("{done} done"))),
            };
            run.round.update(|round| (round.status, round.has_news) = (status, true));
        } else if let Some((exchange, token)) = &self.to_client {
            let params = ProgressParams::new(token.clone(), done);
            exchange.report_progress(ProgressParams { total, message, ..params });
        }
    }
}

impl FromContext for Progress {
    async fn from_context(cx: &Context) -> Result<Self> {
        let to_client = cx.meta("progressToken").map(|token| (cx.exchange.clone(), token));
        Ok(Self {
            to_client,
            run: cx.get().and_then(|task: &Task| task.0.clone()),
            highest: Arc::default(),
        })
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
/// A stateless client gets them only if its request names a level. A handshake client gets `info`
/// and above until it sets one. They are dropped while the client is behind with reading, and once
/// the call is a task. The client reads them, so keep secrets out; for your own log use `tracing`.
#[derive(Debug, Clone, Default)]
pub struct Log {
    exchange: Option<Arc<Exchange>>,
    asked_for: Option<LogLevel>,
    logger: Option<String>,
}

impl Log {
    /// A log whose messages say that they come from `logger`.
    #[must_use]
    pub fn named(&self, logger: impl Into<String>) -> Self {
        Self { logger: Some(logger.into()), ..self.clone() }
    }

    /// Whether the client wants messages of `level`.
    pub fn is_enabled(&self, level: LogLevel) -> bool {
        self.lowest().is_some_and(|lowest| level >= lowest)
    }

    pub(crate) fn of(cx: &Context) -> Self {
        Self {
            exchange: Some(cx.exchange.clone()),
            asked_for: cx.meta(keys::LOG_LEVEL),
            logger: None,
        }
    }

    pub(crate) fn lowest(&self) -> Option<LogLevel> {
        let session = self.exchange.as_ref().filter(|exchange| !exchange.revision.is_stateless());
        session.map_or(self.asked_for, |exchange| exchange.session.log_level())
    }

    /// Sends a text or any other JSON value.
    pub fn send(&self, level: LogLevel, data: impl Into<Value>) {
        if let Some(exchange) = self.exchange.as_ref().filter(|_| self.is_enabled(level)) {
            let params = LogParams { logger: self.logger.clone(), ..LogParams::new(level, data) };
            exchange.notify_or_drop("notifications/message", params);
        }
    }

    /// Sends detail for developers.
    pub fn debug(&self, data: impl Into<Value>) {
        self.send(LogLevel::Debug, data);
    }

    /// Sends news of the normal course of things.
    pub fn info(&self, data: impl Into<Value>) {
        self.send(LogLevel::Info, data);
    }

    /// Says that something may be wrong.
    pub fn warning(&self, data: impl Into<Value>) {
        self.send(LogLevel::Warning, data);
    }

    /// Says that an operation failed.
    pub fn error(&self, data: impl Into<Value>) {
        self.send(LogLevel::Error, data);
    }
}

impl FromContext for Log {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self::of(cx))
    }
}

//! Limits the rate of one request's progress notifications.

use crate::protocol::{jsonrpc::encode, model::ProgressParams};

/// This many notifications are sent without delay, before throttling starts.
const BURST: u32 = 10;

#[derive(Debug, Default)]
pub(super) struct Throttle {
    /// The highest progress so far. The schema says that `progress` should increase every time.
    pub highest: Option<f64>,
    /// True if a timer will send the notification that is held back.
    pub is_timer_set: bool,
    sent: u32,
    held_back: Option<ProgressParams>,
}

impl Throttle {
    /// Makes `params` the next notification, if its progress is higher than any before.
    pub fn offer(&mut self, mut params: ProgressParams) {
        let done = params.progress;
        if self.highest.is_none_or(|highest| done > highest) {
            params.total.take_if(|total| !total.is_finite());
            self.highest = Some(done);
            self.held_back = Some(params);
        }
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        let params = self.held_back.take()?;
        self.sent = self.sent.saturating_add(1);
        Some(encode(None, "notifications/progress", params))
    }

    /// Returns true if a notification is held back, or if the next one has to wait.
    pub fn needs_timer(&self, has_just_sent: bool) -> bool {
        self.held_back.is_some() || (has_just_sent && self.sent >= BURST)
    }
}

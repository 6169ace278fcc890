//! Thins out one request's progress notifications.

use crate::protocol::{jsonrpc::encode, model::ProgressParams};

/// How many notifications go out as they come.
const BURST: u32 = 10;

#[derive(Debug, Default)]
pub(super) struct Throttle {
    /// The highest value so far, which later ones have to pass.
    pub highest: Option<f64>,
    /// Whether a timer is going to send what is held back.
    pub is_resting: bool,
    sent: u32,
    held_back: Option<ProgressParams>,
}

impl Throttle {
    /// Makes this the next notification, if it is an advance.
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

    pub fn is_holding_back(&self) -> bool {
        self.held_back.is_some()
    }

    pub fn is_past_burst(&self) -> bool {
        self.sent >= BURST
    }
}

//! Throttles the fetches that `list_changed` causes, since some servers send it after every fetch.

use std::time::Duration;

use crate::util::Stopwatch;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// A fetch that ends within this time after its pause counts as part of the same burst.
const BURST_GAP: Duration = Duration::from_secs(1);
/// The first fetches of a burst have no pause, so that an ordinary change shows at once.
const BURST: u32 = 5;

#[derive(Default)]
pub(super) struct FetchThrottle {
    /// The number of fetches in the current burst.
    in_a_row: u32,
    pause: Duration,
    next_fetch: Duration,
}

impl FetchThrottle {
    /// Returns how long the next fetch has to wait, if at all.
    pub fn pause_left(&self, clock: &Stopwatch) -> Option<Duration> {
        Some(clock.until(self.next_fetch)).filter(|left| !left.is_zero())
    }

    /// Sets the pause before the next fetch. It doubles while fetches find no change.
    pub fn note_fetch(&mut self, has_changes: bool, clock: &Stopwatch, server: &str) {
        let is_in_burst = !clock.has_reached(self.next_fetch + BURST_GAP);
        self.in_a_row = if is_in_burst { self.in_a_row.saturating_add(1) } else { 0 };
        self.pause = match self.in_a_row {
            ..BURST => Duration::ZERO,
            _ if has_changes => SHORTEST_INTERVAL,
            _ => (self.pause * 2).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL),
        };
        if self.in_a_row == 2 * BURST {
            tracing::warn!(
                server,
                "a server keeps saying that its lists have changed; they are fetched less often"
            );
        }
        self.next_fetch = clock.after(self.pause);
    }
}

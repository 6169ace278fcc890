//! Spaces out the fetches that a server's `list_changed` causes, since some send one after each.

use std::time::Duration;

use crate::util::Stopwatch;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// A fetch that ends within this time after its pause has followed closely.
const CLOSE: Duration = Duration::from_secs(1);
/// So many fetches in a row have no pause, so that an ordinary change shows at once.
const BURST: u32 = 5;

#[derive(Default)]
pub(super) struct Pace {
    /// The fetches in a row that have each followed the one before closely.
    in_a_row: u32,
    pause: Duration,
    next_fetch: Duration,
}

impl Pace {
    /// How long the next fetch has to wait, if at all.
    pub fn pause_left(&self, clock: &Stopwatch) -> Option<Duration> {
        Some(clock.until(self.next_fetch)).filter(|left| !left.is_zero())
    }

    /// The pause doubles while fetches bring nothing new.
    pub fn note_fetch(&mut self, has_news: bool, clock: &Stopwatch, server: &str) {
        let is_close = !clock.has_reached(self.next_fetch + CLOSE);
        self.in_a_row = if is_close { self.in_a_row.saturating_add(1) } else { 0 };
        self.pause = match self.in_a_row {
            ..BURST => Duration::ZERO,
            _ if has_news => SHORTEST_INTERVAL,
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

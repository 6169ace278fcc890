//! The signal that tells work to stop.

use std::sync::Arc;

use super::sync::Watched;

/// Tells a handler that its result is no longer wanted.
///
/// A cancelled `async` tool has [`Limits::grace`](crate::Limits::grace) to finish. A plain `fn`,
/// and a tool marked `destructive` or `finish_on_cancel`, runs to completion. Any of them can check
/// this value to stop early. A tool marked `read_only` or `drop_on_cancel`, a resource and a prompt
/// are dropped at their next `.await`.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// fn count(to: u64, cancellation: &Cancellation) -> usize {
///     (0..to).take_while(|_| !cancellation.is_cancelled()).count()
/// }
///
/// let cancellation = Cancellation::default();
/// assert_eq!(count(3, &cancellation), 3);
/// cancellation.cancel();
/// assert_eq!(count(3, &cancellation), 0);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Cancellation(Arc<Watched<bool>>);

impl Cancellation {
    /// Returns true if the call has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.with(|cancelled| *cancelled)
    }

    /// Waits until the call is cancelled.
    pub async fn cancelled(&self) {
        self.0.raised().await;
    }

    /// Marks this value and all its clones as cancelled. That alone does not end the call.
    pub fn cancel(&self) {
        self.0.raise();
    }
}

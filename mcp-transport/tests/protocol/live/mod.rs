//! Input requests, progress, change notifications and tasks, on every revision and transport, in virtual time.

pub mod backends;
pub mod changes;
pub mod clock;
pub mod extensions;
mod formats;
pub mod forms;
mod neighbours;
pub mod questions;
#[cfg(feature = "redis")]
mod redis;
mod replicas;
pub mod reports;
pub mod run_time;
#[cfg(feature = "tool-search")]
mod search;
mod selection;
#[cfg(feature = "testing")]
mod shared_rates;
mod shared_sessions;
mod sources;
mod stage;
mod states;
mod task_limits;
pub mod tasks;

pub use self::stage::*;

//! Logins and client credentials. Every URL here that could be fetched is on loopback.

mod guards;
mod logging_in;
mod machines;
mod mock;
mod refreshing;
mod stores;

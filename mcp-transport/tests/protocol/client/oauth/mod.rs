//! Logins and client credentials. Every URL here that could be fetched is on loopback.

mod assertions;
mod dpop;
mod entries;
mod guards;
mod logging_in;
mod machines;
mod mock;
mod proofs;
mod quirks;
mod refreshing;
mod stores;

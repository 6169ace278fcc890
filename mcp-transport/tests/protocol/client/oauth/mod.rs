//! Logins and client credentials. Every URL here that could be fetched is on loopback.

mod assertions;
mod departures;
mod dpop;
mod entries;
mod guards;
mod logging_in;
mod logging_out;
mod machines;
mod mock;
mod proofs;
mod quirks;
mod refreshing;
mod stores;

//! Real server processes, seen as a host sees them.
//!
//! They are example targets, which `cargo test` builds unless it is given `--test` or a name. Run
//! some with `cargo test -p tenon-examples -- NAME`.

#![cfg(unix)]

mod axum_app;
mod blocking;
mod calculator;
mod ending;
mod everything;
mod host;
mod http;
mod logs_and_flags;
mod streams;
mod web;

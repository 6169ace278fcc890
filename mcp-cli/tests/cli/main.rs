//! The command `tenon`, as a process.
//!
//! Its servers are the workspace's examples, so run these tests with
//! `cargo test --workspace --all-features`.

#![cfg(unix)]

mod dev;
mod gateway;
mod habits;
#[allow(dead_code, reason = "the examples' tests use the rest")]
#[path = "../../../examples/tests/common/host.rs"]
mod host;
mod inspect;
mod install;
mod new;
mod openapi;
mod pack;
mod support;
#[allow(dead_code, reason = "the examples' tests use the rest")]
#[path = "../../../examples/tests/common/web.rs"]
mod web;

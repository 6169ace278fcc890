//! The core's own logic, from the bytes of a request to those of its reply, with no transport.

mod arguments;
mod catalog;
mod checked;
mod closures;
mod descriptions;
mod errors;
#[allow(dead_code, reason = "the transports' tests use the rest")]
mod fixtures;
mod ignored;
mod layers;
mod options;
mod output;
mod peer;
mod properties;
mod queue;
mod results;
mod routers;
mod schemas;
mod spread;
mod support;
mod wrapper;
mod zoo;

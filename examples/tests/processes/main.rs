//! Real server processes, seen as a host sees them.
//!
//! They are example targets, which `cargo test` builds unless it is given `--test` or a name. Run
//! some with `cargo test -p tenon-examples -- NAME`.

#![cfg(unix)]

mod axum_app;
mod blocking;
mod calculator;
#[cfg(feature = "client")]
mod children;
mod ending;
mod everything;
mod exposure;
#[cfg(feature = "client")]
mod gateway;
#[path = "../common/host.rs"]
mod host;
mod http;
#[cfg(feature = "client")]
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
mod logs_and_flags;
#[cfg(feature = "sqlite")]
mod notes;
#[cfg(feature = "otlp")]
mod otlp;
mod plot;
#[cfg(all(feature = "client", target_os = "linux"))]
mod prompting;
mod request_logs;
#[cfg(target_os = "linux")]
mod soak;
mod streams;
mod web;

#[cfg(not(feature = "sqlite"))]
#[test]
#[ignore = "needs `--features sqlite`"]
fn notes() {
    panic!("the tests of `notes` need `--features sqlite`");
}

#[cfg(not(feature = "client"))]
#[test]
#[ignore = "needs `--features client`"]
fn inspect_and_gateway() {
    panic!("the tests of `inspect` and `gateway` need `--features client`");
}

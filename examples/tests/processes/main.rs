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
#[cfg(feature = "connect")]
mod connecting;
mod ending;
mod everything;
mod exposure;
#[path = "../common/host.rs"]
mod host;
mod http;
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
#[path = "../common/web.rs"]
mod web;

#[cfg(not(feature = "sqlite"))]
#[test]
#[ignore = "needs `--features sqlite`"]
fn notes() {
    panic!("the tests of `notes` need `--features sqlite`");
}

//! What depends on the operating system, on real processes and without a Unix shell.
//!
//! `.ci/windows.sh` runs these tests under Wine. They start the example target `test-portable`,
//! which `cargo test` builds unless it is given `--test` or a name.

#[cfg(all(feature = "connect", windows))]
mod batch_files;
#[cfg(feature = "connect")]
mod children;
#[cfg(all(feature = "connect", windows))]
mod console;
#[cfg(feature = "connect")]
#[path = "../common/host.rs"]
#[expect(dead_code, reason = "the tests for Unix use the rest")]
mod host;
#[cfg(feature = "connect")]
mod http;
#[cfg(feature = "connect")]
mod stdio;
#[cfg(feature = "connect")]
mod support;

#[cfg(not(feature = "connect"))]
#[test]
#[ignore = "needs `--features connect`"]
fn all() {
    panic!("these tests need `--features connect`");
}

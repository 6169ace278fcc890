//! The commands that connect to a server as its client.

mod arguments;
mod doctor;
mod snapshot;
mod terminal;
mod using;

use std::process::Command;

use serde_json::Value;

use crate::{
    host::{Host, example, path, tenon},
    support::{Folder, finish, run},
};

/// `tenon` on the example `server`.
fn on(server: &str, args: &[&str]) -> Command {
    let mut command = tenon(args);
    command.arg("--").arg(path(server));
    command
}

/// `tenon` on a server that gives these results.
fn on_canned(results: &[Value], args: &[&str]) -> Command {
    let mut command = tenon(args);
    command.args(["--", "sh", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/canned.sh")]);
    command.args(results.iter().map(Value::to_string));
    command
}

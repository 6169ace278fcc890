//! The `inspect` example.

mod doctor;
mod terminal;
mod using;

use std::process::Command;

use mcp_core::serde_json::{self, Value};

use crate::host::{Host, example, path};

/// What a run of `inspect` has left.
#[derive(Debug, PartialEq)]
struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }
}

#[track_caller]
fn finish(mut run: Host) -> Outcome {
    let code = run.exit_code().unwrap();
    Outcome { code, stdout: run.stdout.rest().join("\n"), stderr: run.stderr.rest().join("\n") }
}

#[track_caller]
fn run(command: &mut Command) -> Outcome {
    finish(Host::start(command))
}

fn inspect(args: &[&str]) -> Command {
    let mut command = example("inspect");
    command.args(args);
    command
}

/// `inspect` on the example `server`.
fn on(server: &str, args: &[&str]) -> Command {
    let mut command = inspect(args);
    command.arg("--").arg(path(server));
    command
}

/// `inspect` on a server that gives these results.
fn on_canned(results: &[Value], args: &[&str]) -> Command {
    let mut command = inspect(args);
    command.args(["--", "sh", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixture/canned.sh")]);
    command.args(results.iter().map(Value::to_string));
    command
}

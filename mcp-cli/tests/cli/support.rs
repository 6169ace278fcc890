//! Runs a command to its end, in a folder of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::host::{Host, path, tenon};

/// What a run has left.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails(&self, code: i32, cause: &str) {
        assert!(self.code == code && self.stderr.contains(cause), "{cause}: {self:?}");
    }
}

#[track_caller]
pub fn finish(mut run: Host) -> Outcome {
    let code = run.exit_code().unwrap();
    Outcome { code, stdout: run.stdout.rest().join("\n"), stderr: run.stderr.rest().join("\n") }
}

#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    finish(Host::start(command))
}

/// A temporary folder, outside the workspace.
pub struct Folder {
    pub path: PathBuf,
    _guard: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let guard = tempfile::Builder::new().prefix("tenon test ").tempdir().unwrap();
        Self { path: guard.path().canonicalize().unwrap(), _guard: guard }
    }

    /// A Cargo project without dependencies, which builds in a moment.
    pub fn with_project(example: &str) -> Self {
        let folder = Self::new();
        let manifest = r#"[package]
            name = "tiny"
            version = "1.2.3"
            edition = "2024"
            description = "A tiny server"
            authors = ["Ada Lovelace <ada@example.com>"]
            repository = "https://github.com/ada/tiny"
        "#;
        folder.write("Cargo.toml", manifest);
        folder.become_example(example);
        folder
    }

    /// Writes a `main` that turns into an example.
    pub fn become_example(&self, example: &str) {
        let start = format!("std::process::Command::new({:?})", path(example));
        let exec = "std::os::unix::process::CommandExt::exec";
        let main = format!("fn main() {{ drop({exec}({start}.args(std::env::args().skip(1)))) }}");
        self.write("src/main.rs", main);
    }

    pub fn join(&self, file: impl AsRef<Path>) -> PathBuf {
        self.path.join(file)
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.join(file).parent().unwrap()).unwrap();
        fs::write(self.join(file), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.join(file)).unwrap()
    }

    pub fn tenon(&self, args: &[&str]) -> Command {
        let mut command = tenon(args);
        command.current_dir(&self.path).env_remove("CARGO_TARGET_DIR");
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Outcome {
        run(&mut self.tenon(args))
    }
}

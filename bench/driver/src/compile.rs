//! Builds a server's program and finds its executable.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::servers::Program;

#[derive(Clone)]
pub enum Unbuilt {
    Absent(String),
    Broken(String),
}

/// Each program gets its own Cargo command, so that no peer turns on a feature in another.
pub fn executable(program: Program, build: bool) -> Result<PathBuf, Unbuilt> {
    let (package, kind, name, output) = match program {
        Program::Example(name) => (String::new(), "--example", name, "release/examples"),
        Program::Command => ("mcp-cli".to_owned(), "--bin", "tenon", "release"),
        Program::Binary(folder, name) => (format!("bench/{folder}"), "--bin", name, "release"),
    };
    let manifest = Path::new(&package).join("Cargo.toml");
    if !repository().join(&manifest).exists() {
        return Err(Unbuilt::Absent(format!("there is no {}", manifest.display())));
    }

    // With one folder, what several programs use with the same features is compiled once.
    let target = repository().join("target");
    if build {
        let status = Command::new("cargo")
            .current_dir(repository())
            .args(["build", "--release", kind, name])
            .args([Path::new("--manifest-path"), &manifest])
            .args([Path::new("--target-dir"), &target])
            .status();
        if !status.is_ok_and(|status| status.success()) {
            return Err(Unbuilt::Broken(format!("Cargo could not build {name}")));
        }
    }
    let executable = target.join(output).join(name);
    if !executable.exists() {
        return Err(Unbuilt::Absent(format!("{name} has not been compiled")));
    }
    Ok(executable)
}

/// As `executable`, for a measurement that cannot do without it.
pub fn required(program: Program, build: bool) -> Result<PathBuf, String> {
    executable(program, build).map_err(|(Unbuilt::Absent(reason) | Unbuilt::Broken(reason))| reason)
}

pub fn repository() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.nth(2).expect("this package is in bench/driver")
}

//! Finds the file that a [`Process`] names.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use super::Process;

/// The extensions to try, in order. `which` takes Windows' extensions from `PATHEXT`, but some
/// hosts do not pass that variable to the programs that they start.
const EXTENSIONS: &[&str] = if cfg!(windows) { &["", ".exe", ".cmd", ".bat"] } else { &[""] };

/// Finds the program as the child would: in the child's `PATH`, or relative to its `folder`. Unlike
/// the system's own search, this finds `npx.cmd` on Windows.
pub(super) fn find(process: &Process, folder: &Path) -> io::Result<PathBuf> {
    let path = child_search_path(process);
    let found = EXTENSIONS.iter().find_map(|extension| {
        let mut name = process.program.clone();
        name.push(extension);
        which::which_in(name, path.as_ref(), folder).ok()
    });
    let Some(program) = found else {
        let has_space = process.program.as_encoded_bytes().contains(&b' ');
        let advice = if has_space && process.args.is_empty() {
            "no shell splits it, so give its arguments one by one"
        } else {
            "give its whole path, or put its folder in PATH"
        };
        return Err(io::Error::other(format!("there is no such command; {advice}")));
    };
    // The standard library refuses this too, but does not say what is wrong.
    if is_batch_file(&program) && process.args.iter().any(|arg| has_line_break(arg)) {
        let cause = "it is a batch file, which takes no argument with a line break";
        return Err(io::Error::other(cause));
    }
    Ok(program)
}

fn child_search_path(process: &Process) -> Option<OsString> {
    // Windows ignores the case of a variable's name, and spells this one `Path`.
    let is_path = |name: &OsStr| {
        if cfg!(windows) { name.eq_ignore_ascii_case("PATH") } else { name == "PATH" }
    };
    match process.env.iter().rfind(|(name, _)| is_path(name)) {
        Some((_, path)) => path.clone(),
        None => env::var_os("PATH"),
    }
}

fn is_batch_file(program: &Path) -> bool {
    let extension = program.extension().unwrap_or_default();
    cfg!(windows) && ["cmd", "bat"].iter().any(|batch| extension.eq_ignore_ascii_case(batch))
}

fn has_line_break(arg: &OsStr) -> bool {
    arg.as_encoded_bytes().iter().any(|byte| matches!(byte, b'\r' | b'\n'))
}

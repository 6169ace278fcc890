//! Reads a folder of [skills](mcp_core::skills) from disk.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use mcp_core::{BuildError, skills::Skills};
use walkdir::WalkDir;

/// Reads the skills in `folder`, for a server to [`merge`](mcp_core::ServerBuilder::merge).
///
/// ```no_run
/// use mcp_core::prelude::*;
/// use mcp_transport::skills;
///
/// let server = Server::builder("shop", "1").merge(skills::from_dir("skills")?).build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// The files are read now, and never again, so no request reaches the disk. See
/// [`Skills::from_files`] for which of them are served.
///
/// # Errors
///
/// As `Skills::from_files`. Also if a file cannot be read or is not a regular one, or if a symbolic
/// link leads out of `folder`.
pub fn from_dir(folder: impl AsRef<Path>) -> Result<Skills, BuildError> {
    let folder = folder.as_ref();
    let skills = read_files(folder)
        .and_then(|files| Skills::from_files(files).map_err(|error| error.to_string()));
    skills.map_err(|cause| BuildError::new(format!("the skills in `{}`", folder.display()), cause))
}

/// `include_skills!` walks a folder by the same rules, in the compiler.
fn read_files(folder: &Path) -> Result<Vec<(String, Vec<u8>)>, String> {
    let root = fs::canonicalize(folder).map_err(|error| error.to_string())?;
    if !root.is_dir() {
        return Err("it is not a folder".to_owned());
    }
    let relative = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_owned();
    let is_hidden = |path: &Path| {
        relative(path).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let walk = WalkDir::new(&root).follow_links(true).min_depth(1).into_iter();
    let (mut files, mut bytes_left) = (Vec::new(), Skills::MAX_BYTES);
    for (count, entry) in walk.filter_entry(|entry| !is_hidden(entry.path())).enumerate() {
        let path = match &entry {
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(&root),
        };
        let refuse =
            |cause: &dyn std::fmt::Display| format!("`{}`: {cause}", relative(path).display());
        let kind = match &entry {
            Ok(entry) => entry.file_type(),
            // Editors lock a file with a hidden link that leads nowhere.
            Err(_) if is_hidden(path) => continue,
            Err(error) if let Some(cause) = error.io_error() => return Err(refuse(cause)),
            Err(_) => return Err(refuse(&"it is a link to a folder that holds it")),
        };
        let target = fs::canonicalize(path).map_err(|error| refuse(&error))?;
        if !target.starts_with(&root) {
            return Err(refuse(&"it is a link that leads out of the folder"));
        }
        // Folders count too, since links can multiply them without end.
        if count >= Skills::MAX_FILES {
            return Err(format!("there are more than {} files and folders", Skills::MAX_FILES));
        }
        if kind.is_dir() {
            continue;
        }
        // Opening a named pipe would wait for a writer.
        if !kind.is_file() {
            return Err(refuse(&"it is not a regular file"));
        }
        let names = relative(path);
        let names: Option<Vec<_>> = names.iter().map(|name| name.to_str()).collect();
        let name = names.ok_or_else(|| refuse(&"its name is not UTF-8"))?.join("/");
        let bytes = read_at_most(&target, bytes_left).map_err(|error| refuse(&error))?;
        bytes_left -= bytes.len() as u64;
        files.push((name, bytes));
    }
    Ok(files)
}

fn read_at_most(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        let cause = format!("the files have more than {} bytes in all", Skills::MAX_BYTES);
        return Err(std::io::Error::other(cause));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

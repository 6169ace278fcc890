//! Loads a file's text, and derives its workspace folder and its host from its path.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{ServersError, keys::Fault};
use crate::util::excerpt;

/// Claude Code keeps its history beside its servers, so such a file can be large.
const MAX_BYTES: u64 = 64 << 20;
/// The folders in which hosts keep a project's or a plugin's file.
const HOST_FOLDERS: [&str; 4] = [".vscode", ".cursor", ".gemini", ".claude-plugin"];

pub(super) struct Source {
    pub text: String,
    /// The prefix of an error message: the file's path, if there is one.
    pub label: String,
    pub workspace: PathBuf,
    pub is_vs_code: bool,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, ServersError> {
        let unreadable = |error| ServersError(format!("cannot read {}: {error}", path.display()));
        let text = read_text(path).map_err(unreadable)?;
        let mut workspace = std::path::absolute(path).map_err(unreadable)?;
        workspace.pop();
        let is_vs_code = workspace.ends_with(".vscode");
        if HOST_FOLDERS.iter().any(|folder| workspace.ends_with(folder)) {
            workspace.pop();
        }
        let label = format!("{}, ", path.display());
        Ok(Self { label, workspace, is_vs_code, ..Self::from_text(&text) })
    }

    pub fn from_text(text: &str) -> Self {
        Self {
            text: text.trim_start_matches('\u{feff}').to_owned(),
            label: String::new(),
            workspace: PathBuf::from("."),
            is_vs_code: false,
        }
    }

    pub fn error(&self, server: Option<&str>, Fault { offset, cause }: Fault) -> ServersError {
        let line = self.text[..offset].matches('\n').count() + 1;
        let server = server.map(|name| format!(", server `{}`", excerpt(name))).unwrap_or_default();
        ServersError(format!("{}line {line}{server}: {cause}", self.label))
    }
}

/// Reads a file in UTF-8, or in UTF-16 with a BOM, as Windows PowerShell writes it. Invalid bytes
/// become U+FFFD, so that they fail only the entry that has them; see [`check_decoded`].
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it has more than {MAX_BYTES} bytes")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub(super) fn check_decoded(text: &str) -> Result<(), &'static str> {
    match text.contains(char::REPLACEMENT_CHARACTER) {
        true => Err("some bytes are not UTF-8: save the file as UTF-8"),
        false => Ok(()),
    }
}

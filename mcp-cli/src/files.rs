//! Reading users' text files, and replacing files in one step.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const MAX_BYTES: u64 = 256 << 20;

/// A file's text, and how it was saved.
#[derive(Default, PartialEq)]
pub struct TextFile {
    pub text: String,
    /// The encoding that a byte order mark named.
    marked: Option<&'static Encoding>,
}

impl TextFile {
    /// Returns `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let read = || -> Result<_> {
            match fs::metadata(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                found => ensure!(found?.len() <= MAX_BYTES, "it has over {MAX_BYTES} bytes"),
            }
            let bytes = fs::read(path)?;
            let (marked, mark_length) = Encoding::for_bom(&bytes).unzip();
            let body = &bytes[mark_length.unwrap_or(0)..];
            let text = (marked.unwrap_or(UTF_8))
                .decode_without_bom_handling_and_without_replacement(body)
                .ok_or_else(|| anyhow!("some bytes are not UTF-8; save it as UTF-8"))?;
            Ok(Some(Self { text: text.into_owned(), marked }))
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Encodes `text` as this file was saved.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked else { return text.into() };
        let text = format!("\u{feff}{text}");
        match encoding {
            _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}

/// Who may read a new file.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Owner,
    /// Whoever the user's `umask` allows.
    Usual,
}

/// Writes a file in one step. One that exists keeps its mode and its owner, and a link stays a link.
pub fn replace(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    let write = || -> Result<()> {
        let path = if path.is_symlink() { fs::canonicalize(path)? } else { absolute(path)? };
        let folder = path.parent().context("it is no file")?;
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        if readers == Readers::Usual {
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut file = builder.prefix(".tenon-").tempfile_in(folder)?;
        if let Ok(old) = fs::metadata(&path) {
            ensure!(!old.permissions().readonly(), "it is read-only");
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&file, Some(old.uid()), Some(old.gid())).context("cannot keep its owner")?;
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a path absolute, without `..`. Its last part stays, since a link such as a virtual
/// environment's `python` works only under its own name.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved = match (path.parent(), path.file_name()) {
        _ if !path.components().any(|part| part == std::path::Component::ParentDir) => None,
        (Some(folder), Some(name)) => dunce::canonicalize(folder).ok().map(|it| it.join(name)),
        _ => dunce::canonicalize(&path).ok(),
    };
    Ok(resolved.unwrap_or(path))
}

/// Hosts' files and manifests hold text, which not every path is.
pub fn as_text(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.to_owned())
}

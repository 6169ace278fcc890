//! Chooses where sign-ins are kept, and the keys that encrypt them.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_core::backend::{Backend, Store};
use tempfile::NamedTempFile;

use super::{
    SignIn,
    seal::{Keys, random_bytes},
};
use crate::sqlite::Sqlite;

pub(crate) const FOLDER_VARIABLE: &str = "MCP_SIGN_IN_DIR";
const KEY_VARIABLE: &str = "MCP_STATE_KEY";

pub(super) fn open(
    settings: &SignIn,
    backend: Option<&Backend>,
    issuer: &str,
) -> Result<(Arc<dyn Store>, Keys), String> {
    let parse = |origin: &str, list: &str| {
        Keys::parse(list, issuer).map_err(|cause| format!("{origin}: {cause}"))
    };
    let variable = env::var_os(KEY_VARIABLE).map(|keys| keys.to_string_lossy().into_owned());
    let keys = match (&settings.keys, variable.filter(|keys| !keys.trim().is_empty())) {
        (Some(keys), _) => Some(parse("`sealing_keys`", keys)?),
        (None, Some(keys)) => Some(parse(KEY_VARIABLE, &keys)?),
        (None, None) => None,
    };
    // A key in a local file would differ between replicas, and one in the store would hide nothing.
    if let Some(store) = settings.store.clone().or(backend.map(Backend::store)) {
        let cause = "a shared store needs the same MCP_STATE_KEY, or `SignIn::sealing_keys`, on all replicas; `openssl rand -hex 32` makes one";
        return Ok((store, keys.ok_or(cause)?));
    }
    let folder = path_in(FOLDER_VARIABLE).or(settings.folder.clone());
    let folder = folder.or_else(|| default_folder(issuer)).ok_or_else(|| {
        format!("there is no home folder to keep sign-ins in; set {FOLDER_VARIABLE}")
    })?;
    let explain = |error: io::Error| {
        let folder = folder.display();
        format!("cannot keep sign-ins in {folder}: {error}; {FOLDER_VARIABLE} names another folder")
    };
    make_folder(&folder).map_err(explain)?;
    let keys = match keys {
        Some(keys) => keys,
        None => {
            let file = folder.join("sign-in.key");
            parse(&file.to_string_lossy(), &key_in(&folder, &file).map_err(explain)?)?
        }
    };
    Ok((Arc::new(Sqlite::open(folder.join("sign-in.sqlite")).map_err(explain)?), keys))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// It is not the working folder, which changes between starts, and may be a checkout.
fn default_folder(issuer: &str) -> Option<PathBuf> {
    let state = path_in("XDG_STATE_HOME").filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(env::home_dir()?.join(".local").join("state")))?;
    let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter);
    Some(state.join("tenon").join(issuer.split_once("://")?.1.replace(is_unsafe, "_")))
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Reads the key in `file`, and creates it first if there is none.
fn key_in(folder: &Path, file: &Path) -> io::Result<String> {
    if !file.try_exists()? {
        let key = random_bytes::<32>().map_err(io::Error::other)?;
        // The file appears whole or not at all, and of two processes that start together, one wins.
        let mut draft = NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", key.map(|byte| format!("{byte:02x}")).concat())?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error)?,
            _ => {}
        }
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(file)?;
        if metadata.mode() & 0o077 != 0 || metadata.uid() != nix::unistd::geteuid().as_raw() {
            let cause = "others have access to sign-in.key; own it, and run `chmod 600` on it";
            return Err(io::Error::other(cause));
        }
    }
    fs::read_to_string(file)
}

//! A token store in a folder.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use mcp_core::async_trait;
use tempfile::NamedTempFile;

use super::TokenStore;

/// A lock is polled, since a thread that waits for one cannot be cancelled.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Keeps each login in a file of one folder, which several processes can share.
///
/// The files are not encrypted. On Unix only the user can read them, and a folder that others can
/// write to is refused. On Windows they have the permissions of the folder.
#[derive(Debug, Clone)]
pub struct FileStore(Option<PathBuf>);

impl FileStore {
    /// Keeps the files in `folder`, which is created when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(Some(folder.into()))
    }

    /// Keeps the files in a folder below the user's home, such as `.my-host/tokens`.
    pub fn in_home(folder: impl AsRef<Path>) -> Self {
        Self(std::env::home_dir().map(|home| home.join(folder)))
    }

    /// Runs `work` with the folder and the file `key.extension`, on a thread that may block.
    async fn with_file<T: Send + 'static>(
        &self,
        key: &str,
        extension: &str,
        work: impl FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let folder = self.0.clone().ok_or_else(|| io::Error::other("there is no home folder"))?;
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a key is letters and digits"));
        }
        let file = folder.join(format!("{key}.{extension}"));
        tokio::task::spawn_blocking(move || {
            let outcome = work(&folder, &file);
            outcome.map_err(|error| io::Error::new(error.kind(), format!("{file:?}: {error}")))
        })
        .await?
    }
}

#[async_trait]
impl TokenStore for FileStore {
    async fn load(&self, key: &str) -> io::Result<Option<String>> {
        let read = |folder: &Path, file: &Path| {
            check_folder(folder)?;
            check_private(file, 0o077, "others have access to it; run `chmod 600` on it")?;
            fs::read_to_string(file)
        };
        none_if_missing(self.with_file(key, "json", read).await)
    }

    async fn save(&self, key: &str, record: &str) -> io::Result<()> {
        let record = record.to_owned();
        let write = move |folder: &Path, file: &Path| {
            make_folder(folder)?;
            // A temporary file is private from the start.
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(record.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(file)?;
            #[cfg(unix)]
            File::open(folder)?.sync_all()?;
            Ok(())
        };
        self.with_file(key, "json", write).await
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        none_if_missing(self.with_file(key, "json", |_, file| fs::remove_file(file)).await)
            .map(drop)
    }

    /// Locks a separate file, since each save replaces the record's file.
    async fn lock(&self, key: &str) -> io::Result<Box<dyn Send>> {
        let open = |folder: &Path, file: &Path| {
            make_folder(folder)?;
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.write(true).create(true).truncate(false).open(file)
        };
        let file = self.with_file(key, "lock", open).await?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

fn none_if_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    check_folder(folder)
}

fn check_folder(folder: &Path) -> io::Result<()> {
    check_private(folder, 0o022, "others can write to its folder; run `chmod 700` on that")
}

/// Fails with `fault` if `path` has another owner, or one of the permission bits `forbidden`.
#[cfg_attr(not(unix), expect(unused_variables))]
fn check_private(path: &Path, forbidden: u32, fault: &str) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;

        let metadata = fs::metadata(path)?;
        let refuse = |fault| Err(io::Error::new(ErrorKind::PermissionDenied, fault));
        if metadata.uid() != nix::unistd::geteuid().as_raw() {
            return refuse("it or its folder belongs to another user");
        }
        if metadata.mode() & forbidden != 0 {
            return refuse(fault);
        }
    }
    Ok(())
}

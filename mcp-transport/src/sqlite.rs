//! A [`Store`] in a SQLite file, for a server on one machine.
//!
//! ```no_run
//! # async fn example() -> std::io::Result<()> {
//! use mcp_core::backend::Store;
//! use mcp_transport::sqlite::Sqlite;
//!
//! let store = Sqlite::open("records.sqlite")?;
//! let record = store.get("greeting").await?;
//! # Ok(()) }
//! ```

use std::{
    fmt,
    fs::OpenOptions,
    io,
    path::{self, Path},
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use mcp_core::{Runtime, async_trait, backend::Store};
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior::Immediate};
use tokio::sync::Mutex;

use crate::TokioRuntime;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Tnon");
const VERSION: i32 = 1;
/// `expires` is in milliseconds since 1970.
const SCHEMA: &str = "\
    CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires INTEGER NOT NULL) STRICT;
    CREATE INDEX records_by_expiry ON records (expires);";
/// Each write adds at most one record, so this keeps up, and no write takes long.
const PURGE: &str =
    "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires <= ? LIMIT 100)";
/// How long an operation waits for another process to release the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// A [`Store`] in one file, which several processes can share. Clones share their connections.
///
/// A write is on disk before it returns, so it survives a crash and a loss of power. The file must
/// be on a local disk, since SQLite's write-ahead log does not work over a network.
#[derive(Clone)]
pub struct Sqlite {
    /// Reads have their own connection, so that they do not wait for a write to reach the disk.
    reader: Arc<Mutex<Connection>>,
    writer: Arc<Mutex<Connection>>,
}

impl Sqlite {
    /// Opens the file, or creates it. On Unix only the user can read a new file.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, belongs to another program, or is from a later release.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        // An absolute path cannot be one of SQLite's special names, such as `:memory:`.
        let path = path::absolute(path)?;
        let open = || {
            create_private(&path)?;
            let mut writer = connect(&path)?;
            check_format(&mut writer).map_err(io::Error::other)?.map_err(io::Error::other)?;
            use_write_ahead_log(&writer).map_err(io::Error::other)?;
            let reader = connect(&path)?;
            Ok(Self { reader: Arc::new(reader.into()), writer: Arc::new(writer.into()) })
        };
        open().map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
        })
    }
}

fn create_private(path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // An existing file is not opened here, because closing it would release this process's locks.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn connect(path: &Path) -> io::Result<Connection> {
    let connect = || {
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        rusqlite::Result::Ok(connection)
    };
    connect().map_err(|error: rusqlite::Error| io::Error::other(error))
}

/// Sets up an empty file. The inner error says why a file that is not empty cannot be used.
fn check_format(connection: &mut Connection) -> rusqlite::Result<Result<(), String>> {
    let db = connection.transaction_with_behavior(Immediate)?;
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let is_empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, VERSION) => {}
        (APPLICATION_ID, other) => {
            return Ok(Err(format!("it has version {other}, and this release reads {VERSION}")));
        }
        (0, 0) if is_empty => {
            db.execute_batch(SCHEMA)?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", VERSION)?;
        }
        _ => return Ok(Err("it is another program's database".to_owned())),
    }
    db.commit().map(Ok)
}

/// SQLite does not wait for this change by itself, and two processes may start together.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// Runs `work` with the current time, on a thread that may block. Waiting takes no thread.
async fn run<T: Send + 'static>(
    connection: &Arc<Mutex<Connection>>,
    work: impl FnOnce(&mut Connection, i64) -> rusqlite::Result<T> + Send + 'static,
) -> io::Result<T> {
    let mut connection = connection.clone().lock_owned().await;
    let now = millis(TokioRuntime::current().now().duration_since(UNIX_EPOCH).unwrap_or_default());
    tokio::task::spawn_blocking(move || work(&mut connection, now)).await?.map_err(io::Error::other)
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn read(db: &Connection, key: &str, now: i64) -> rusqlite::Result<Option<Vec<u8>>> {
    let query = "SELECT value FROM records WHERE key = ? AND expires > ?";
    db.query_row(query, (key, now), |row| row.get(0)).optional()
}

#[async_trait]
impl Store for Sqlite {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let key = key.to_owned();
        run(&self.reader, move |db, now| read(db, &key, now)).await
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        let (key, old, new) = (key.to_owned(), old.map(<[u8]>::to_vec), new.to_vec());
        let write = move |connection: &mut Connection, now: i64| {
            let db = connection.transaction_with_behavior(Immediate)?;
            if read(&db, &key, now)? != old {
                return Ok(false);
            }
            db.execute(PURGE, [now])?;
            let expires = now.saturating_add(millis(life));
            db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (key, new, expires))?;
            db.commit().map(|()| true)
        };
        run(&self.writer, write).await
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sqlite").finish_non_exhaustive()
    }
}

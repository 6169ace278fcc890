//! The SQLite file: its version, and transactions that do not block the runtime.

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use mcp_core::Result;
use rusqlite::{Connection, TransactionBehavior};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Note");
const VERSION: i32 = 1;

pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    /// Opens the file, or creates it. Several processes can have it open at once.
    pub fn open(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        let db = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let is_empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
        match (pragma("application_id")?, pragma("user_version")?) {
            (APPLICATION_ID, VERSION) => {}
            (APPLICATION_ID, other) => {
                let cause = format!("it has version {other}, and this program reads {VERSION}");
                return Err(cause.into());
            }
            (0, 0) if is_empty => {
                db.execute_batch(include_str!("schema.sql"))?;
                db.pragma_update(None, "application_id", APPLICATION_ID)?;
                db.pragma_update(None, "user_version", VERSION)?;
            }
            _ => return Err("it is another program's database".into()),
        }
        db.commit()?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Runs `work` in one transaction, on a thread that may block.
    pub async fn transact<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.0.clone();
        let transact = move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let db = connection.transaction_with_behavior(behavior)?;
            let value = work(&db)?;
            db.commit().map(|()| value)
        };
        Ok(tokio::task::spawn_blocking(transact).await??)
    }
}

//! The trait for storing logins between runs.

use std::{io, sync::Arc};

use mcp_core::async_trait;

/// Keeps logins, for example in the system's keychain or in a database.
///
/// A key is 64 hexadecimal digits that stand for a server's URL and the client, but not for the
/// user or the workload: give each its own store. A record is text that holds secrets.
#[async_trait]
pub trait TokenStore: Send + Sync + 'static {
    /// Returns the record that was last saved under `key`, if there is one.
    async fn load(&self, key: &str) -> io::Result<Option<String>>;

    /// Replaces the record atomically.
    async fn save(&self, key: &str, record: &str) -> io::Result<()>;

    /// Removes the record, if there is one.
    async fn remove(&self, key: &str) -> io::Result<()>;

    /// Waits for the lock of `key`, and returns a guard that holds it until it is dropped. The
    /// client holds the lock during a refresh or a login. It must not block `load`.
    ///
    /// The default does not lock. Clients that share a record need a real lock, since using a
    /// refresh token twice can end the login.
    async fn lock(&self, key: &str) -> io::Result<Box<dyn Send>> {
        let _any = key;
        Ok(Box::new(()))
    }
}

#[async_trait]
impl<S: TokenStore + ?Sized> TokenStore for Arc<S> {
    async fn load(&self, key: &str) -> io::Result<Option<String>> {
        S::load(self, key).await
    }

    async fn save(&self, key: &str, record: &str) -> io::Result<()> {
        S::save(self, key, record).await
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        S::remove(self, key).await
    }

    async fn lock(&self, key: &str) -> io::Result<Box<dyn Send>> {
        S::lock(self, key).await
    }
}

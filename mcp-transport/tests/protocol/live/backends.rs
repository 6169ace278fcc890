//! The contract of stores and buses, and that it catches those that break it.

use std::{io, time::Duration};

use mcp_core::{
    BoxStream, async_trait,
    backend::{Bus, MemoryStore, Store, contract},
};
use mcp_transport::TokioRuntime;

use super::replicas::memory;

async fn check(one: &(impl Store + Bus), other: &(impl Store + Bus)) -> io::Result<()> {
    contract::check_store(&TokioRuntime::current(), one, other).await?;
    contract::check_bus(&TokioRuntime::current(), one, other).await
}

#[tokio::test(start_paused = true)]
async fn memory_keeps_the_contract() {
    let memory = memory();
    check(&memory, &memory.clone()).await.unwrap();
}

/// A server on a Unix socket, which is killed when this is dropped.
#[cfg(all(unix, feature = "redis"))]
pub struct Valkey {
    _process: tokio::process::Child,
    folder: tempfile::TempDir,
}

#[cfg(all(unix, feature = "redis"))]
impl Valkey {
    pub async fn start() -> Self {
        use tokio::io::{AsyncBufReadExt, BufReader};

        let folder = tempfile::tempdir().unwrap();
        let mut process = tokio::process::Command::new("valkey-server")
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(folder.path().join("socket"))
            .stdout(std::process::Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("cannot start `valkey-server`");
        let mut log = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        while !log.next_line().await.unwrap().unwrap().contains("Ready to accept") {}
        Self { _process: process, folder }
    }

    pub fn handle(&self) -> mcp_transport::redis::Redis {
        let url = format!("redis+unix://{}/socket", self.folder.path().display());
        mcp_transport::redis::Redis::new(&url).unwrap()
    }
}

#[cfg(all(unix, feature = "redis"))]
#[tokio::test]
#[ignore = "needs `valkey-server` on PATH"]
async fn redis_keeps_the_contract() {
    let valkey = Valkey::start().await;
    check(&valkey.handle(), &valkey.handle()).await.unwrap();
}

#[cfg(feature = "sqlite")]
#[tokio::test(start_paused = true)]
async fn sqlite_keeps_the_contract_and_drops_what_has_expired() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.sqlite");
    let [one, other] = [(); 2].map(|()| mcp_transport::sqlite::Sqlite::open(&path).unwrap());
    contract::check_store(&TokioRuntime::current(), &one, &other).await.unwrap();

    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert!(one.compare_and_set("last", None, b"", Duration::MAX).await.unwrap());
    assert_eq!(other.get("last").await.unwrap(), Some(Vec::new()));
    let db = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM records", [], |row| row.get(0)), Ok(1));
}

#[cfg(feature = "sqlite")]
#[test]
fn sqlite_refuses_a_newer_or_foreign_file() {
    use mcp_transport::sqlite::Sqlite;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.sqlite");
    drop(Sqlite::open(&path).unwrap());
    for (pragma, cause) in
        [("user_version", "has version 2"), ("application_id", "another program's")]
    {
        rusqlite::Connection::open(&path).unwrap().pragma_update(None, pragma, 2).unwrap();
        let error = Sqlite::open(&path).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("store.sqlite"), "{error}");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    KeepsForEver,
    TestsAndThenSets,
    CutsMessages,
}

struct Flawed(MemoryStore, Flaw);

#[async_trait]
impl Store for Flawed {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.0.get(key).await
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        match self.1 {
            Flaw::KeepsForEver => self.0.compare_and_set(key, old, new, Duration::MAX).await,
            Flaw::TestsAndThenSets if self.get(key).await?.as_deref() == old => {
                tokio::task::yield_now().await;
                self.0.compare_and_set(key, self.get(key).await?.as_deref(), new, life).await
            }
            _ => self.0.compare_and_set(key, old, new, life).await,
        }
    }
}

#[async_trait]
impl Bus for Flawed {
    async fn publish(&self, message: &[u8]) -> io::Result<()> {
        self.0.publish(&message[..message.len().min(8000)]).await
    }

    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.0.subscribe().await
    }
}

#[tokio::test(start_paused = true)]
async fn the_contract_names_the_rule_that_a_backend_breaks() {
    for (flaw, rule) in [
        (Flaw::KeepsForEver, "a record expires"),
        (Flaw::TestsAndThenSets, "exactly one succeeds"),
        (Flaw::CutsMessages, "whole, once and in order"),
    ] {
        let flawed = Flawed(memory(), flaw);
        let error = check(&flawed, &flawed).await.unwrap_err().to_string();
        assert!(error.ends_with(rule), "{error}");
    }
}

//! Keeps encrypted records in a store, and changes each one atomically.

use std::{io, sync::Arc, time::Duration};

use mcp_core::backend::Store;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;

use super::{
    failure::{Failure, Result},
    seal::{Keys, Purpose},
};

/// It is longer than the stores' own timeouts, so that a write is rarely left with no outcome.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: usize = 100;

pub(super) struct Records {
    pub store: Arc<dyn Store>,
    pub keys: Keys,
    pub prefix: String,
}

async fn in_time<T>(operation: impl Future<Output = io::Result<T>>) -> Result<T> {
    let outcome = timeout(TIMEOUT, operation).await.unwrap_or_else(|late| Err(late.into()));
    outcome.map_err(|error| Failure::Unavailable(format!("the store failed: {error}")))
}

impl Records {
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let key = format!("{}{name}", self.prefix);
        self.open(&key, in_time(self.store.get(&key)).await?.as_deref())
    }

    /// Replaces a record with the one that `change` makes of it, to expire after the time that it
    /// returns. `change` runs again if another writer interferes, and its error writes nothing.
    pub async fn update<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        mut change: impl FnMut(Option<T>) -> Result<(T, Duration)>,
    ) -> Result<()> {
        self.rewrite(name, |old| change(old?)).await
    }

    /// Moves `item` to the end of a list of at most `most`, and returns what drops out at its start.
    ///
    /// A list that does not open starts anew. Its name is the same under any key, so after a change
    /// of the key it would otherwise stop every sign-in until it expires.
    pub async fn push(
        &self,
        name: &str,
        item: &str,
        most: usize,
        life: Duration,
    ) -> Result<Vec<String>> {
        let mut surplus = Vec::new();
        let add = |old: Result<Option<Vec<String>>>| {
            let mut items = old.ok().flatten().unwrap_or_default();
            items.retain(|known| known != item);
            items.push(item.to_owned());
            surplus = items.drain(..items.len().saturating_sub(most)).collect();
            Ok((items, life))
        };
        self.rewrite(name, add).await?;
        Ok(surplus)
    }

    /// Like [`update`](Self::update), but `change` also gets the failure to open the record.
    async fn rewrite<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        mut change: impl FnMut(Result<Option<T>>) -> Result<(T, Duration)>,
    ) -> Result<()> {
        let key = format!("{}{name}", self.prefix);
        let mut old = in_time(self.store.get(&key)).await?;
        for _ in 0..MAX_ATTEMPTS {
            let (record, life) = change(self.open(&key, old.as_deref()))?;
            let new = self.keys.seal_bytes(Purpose::Record(&key), &record)?;
            let written =
                in_time(self.store.compare_and_set(&key, old.as_deref(), &new, life)).await;
            if written == Ok(true) {
                return Ok(());
            }
            // The write may have succeeded and only its reply been lost. Taking that for a failure
            // would spend a refresh token without giving the client the next one.
            old = in_time(self.store.get(&key)).await?;
            if old.as_ref() == Some(&new) {
                return Ok(());
            }
            written?;
        }
        Err(Failure::Unavailable(format!("a record changed under {MAX_ATTEMPTS} writes in a row")))
    }

    /// A record that does not open is no sign-out, since a newer replica may have written it.
    fn open<T: DeserializeOwned>(&self, key: &str, bytes: Option<&[u8]>) -> Result<Option<T>> {
        let open = |bytes| {
            self.keys.open_bytes(Purpose::Record(key), bytes).ok_or_else(|| {
                let cause = "a record has a newer format, or is sealed with a key that is missing";
                Failure::Unavailable(cause.to_owned())
            })
        };
        bytes.map(open).transpose()
    }
}

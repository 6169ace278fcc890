//! One running version of the server.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use mcp_core::{
    Catalog, List,
    client::{Change, Client, Proxy},
    model::{Implementation, ServerCapabilities},
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::sync::Mutex;

pub const LISTS: [List; 3] = [List::Tools, List::Resources, List::Prompts];

/// Each call holds its generation, and the server ends when the last holder lets go.
pub struct Generation {
    pub client: Client,
    pub proxy: Proxy,
    pub description: Description,
    /// Tells the host of this server's changes.
    catalog: Catalog,
    followed: Mutex<HashSet<Change>>,
    copy: Option<TempDir>,
}

/// What a server says about itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Description {
    pub identity: Option<Implementation>,
    pub capabilities: ServerCapabilities,
    pub instructions: Option<String>,
}

impl Generation {
    /// Returns once the server has answered.
    pub async fn start(client: Client, copy: Option<TempDir>, catalog: Catalog) -> Result<Self> {
        let mut generation = Self {
            proxy: Proxy::for_client(client.clone()).build()?,
            description: Description::default(),
            followed: Mutex::default(),
            client,
            catalog,
            copy,
        };
        let info = generation.client.server_info().await;
        let info = info.map_err(|error| anyhow!("The server does not start: {error}"))?;
        generation.description = Description {
            identity: info.identity,
            capabilities: info.capabilities,
            instructions: info.instructions,
        };
        generation.follow(LISTS.map(Change::List)).await;
        Ok(generation)
    }

    /// Passes the server's notifications of `changes` on to the host, until the server ends.
    pub async fn follow(&self, changes: impl IntoIterator<Item = Change>) {
        let mut followed = self.followed.lock().await;
        let new = Vec::from_iter(changes.into_iter().filter(|it| followed.insert(it.clone())));
        if new.is_empty() {
            return;
        }
        let mut changes = match self.client.listen(new).await {
            Ok(changes) => changes,
            Err(error) => return tracing::warn!(%error, "cannot subscribe to the server's changes"),
        };
        let catalog = self.catalog.clone();
        tokio::spawn(async move {
            while let Some(change) = changes.next().await {
                announce(&catalog, change);
            }
        });
    }
}

pub fn announce(catalog: &Catalog, change: Change) {
    match change {
        Change::List(list) => catalog.list_changed(list),
        Change::Resource(uri) => catalog.resource_updated(uri),
        _ => {}
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        let (client, copy) = (self.client.clone(), self.copy.take());
        tokio::spawn(async move {
            client.close().await;
            drop(copy);
        });
    }
}

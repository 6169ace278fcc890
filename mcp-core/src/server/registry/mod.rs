//! The tools, resources and prompts that a server has, and the state that they share.

mod entries;
mod item;
mod table;

pub(super) use self::{
    entries::Entries,
    item::{Entry, Item},
    table::{Registered, Table},
};

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Once, PoisonError, RwLock, RwLockWriteGuard},
};

use crate::{
    protocol::List,
    schema::Warning,
    service::{Context, States},
    util::BuildError,
};

/// Which registered entries `insert` may replace.
#[derive(Clone, Copy)]
pub(super) enum Replacing<'a> {
    Nothing,
    Namesakes,
    /// All earlier entries of the group. The new ones share this very `Arc`, which tells them apart.
    Group(&'a Arc<str>),
}

pub(super) struct Registry {
    /// Readers take a snapshot, so no lock is held while an author's `visible_if` runs.
    entries: RwLock<Arc<Entries>>,
    pub state: States,
    /// The lists that can change.
    live: Vec<List>,
    hides_forbidden: bool,
    has_warned: Once,
}

impl Registry {
    pub fn new(state: States, live: Vec<List>, hides_forbidden: bool) -> Self {
        Self { entries: RwLock::default(), state, live, hides_forbidden, has_warned: Once::new() }
    }

    pub fn entries(&self) -> Arc<Entries> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn is_live(&self, list: List) -> bool {
        self.live.contains(&list)
    }

    /// Prepares all of `items`, each with its label. Fails at the first invalid one.
    pub fn prepare(&self, items: Vec<Item>) -> Result<Vec<(String, Entry)>, BuildError> {
        let mut prepared = Vec::new();
        let mut labels = HashSet::new();
        for item in items {
            let label = item.label();
            if !item.is_source() && !labels.insert(label.clone()) {
                return Err(registered_twice(&label));
            }
            prepared.push((label, self.prepare_one(item)?));
        }
        Ok(prepared)
    }

    pub fn prepare_one(&self, mut item: Item) -> Result<Entry, BuildError> {
        let common = item.common_mut();
        if self.hides_forbidden && !common.scopes.is_empty() {
            let scopes = common.scopes.clone();
            let has_scopes = move |cx: &Context| scopes.iter().all(|it| cx.has_scope(it));
            common.conditions.push(Arc::new(has_scopes));
        }
        let label = item.label();
        item.common_mut().layers.register_at(&label);
        let entry = item.prepare(&self.state, !self.live.is_empty());
        entry.map_err(|cause| BuildError::new(label, cause))
    }

    /// Adds all that [`prepare`](Self::prepare) has returned, or none. Returns the entries that it
    /// has replaced or removed. The caller drops them outside the lock, since that runs authors' code.
    pub fn insert(
        &self,
        prepared: Vec<(String, Entry)>,
        replacing: Replacing<'_>,
    ) -> Result<Vec<Entry>, BuildError> {
        let mut entries = self.write();
        let is_taken = |entry| {
            entries.namesake(entry).is_some_and(|namesake| match replacing {
                Replacing::Nothing => true,
                Replacing::Namesakes => false,
                Replacing::Group(group) => namesake.group.as_ref() != Some(group),
            })
        };
        if let Some((label, _)) = prepared.iter().find(|(_, entry)| is_taken(entry)) {
            return Err(registered_twice(label));
        }
        check_needed_resources(&prepared, &entries)?;
        let entries = Arc::make_mut(&mut entries);
        // A namesake is replaced first, so that it keeps its place in the list.
        let mut gone: Vec<_> =
            prepared.into_iter().filter_map(|(_, entry)| entries.put(entry)).collect();
        if let Replacing::Group(group) = replacing {
            let is_earlier = |own: &Arc<str>| own == group && !Arc::ptr_eq(own, group);
            gone.extend(entries.remove_if(|item| item.group.as_ref().is_some_and(is_earlier)));
        }
        Ok(entries.with_orphans(gone))
    }

    pub fn remove(&self, list: List, key: &str) -> Vec<Entry> {
        let mut entries = self.write();
        let entries = Arc::make_mut(&mut entries);
        let gone = Vec::from_iter(entries.remove(list, key));
        entries.with_orphans(gone)
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let entries = self.entries();
        let of_tools = entries.tools.iter().flat_map(|tool| tool.warnings());
        of_tools.chain(entries.prompts.iter().flat_map(|prompt| prompt.warnings())).collect()
    }

    /// Logs the warnings, the first time that `tracing` has a subscriber for them. A server is
    /// often built before logging starts.
    pub fn warn_once(&self) {
        if tracing::enabled!(tracing::Level::WARN) {
            self.has_warned.call_once(|| log_warnings(self.warnings()));
        }
    }

    fn write(&self) -> RwLockWriteGuard<'_, Arc<Entries>> {
        self.entries.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Logs the first few items of each warning, so that a large catalog does not flood the log.
pub(super) fn log_warnings(warnings: Vec<Warning>) {
    const NAMED: usize = 3;
    let mut counts = BTreeMap::<_, usize>::new();
    for warning in &warnings {
        let count = counts.entry(&warning.message).or_default();
        *count += 1;
        if *count <= NAMED {
            tracing::warn!(target: "mcp_core::server", "{warning}");
        }
    }
    for (message, count) in counts.into_iter().filter(|(_, count)| *count > NAMED) {
        tracing::warn!(target: "mcp_core::server", "and for {} more: {message}", count - NAMED);
    }
}

/// Refuses a tool that needs a resource which is neither registered nor among the `prepared`.
fn check_needed_resources(
    prepared: &[(String, Entry)],
    entries: &Entries,
) -> Result<(), BuildError> {
    let new_resources = prepared.iter().filter_map(|(_, entry)| match entry {
        Entry::Resource(resource) => Some(resource),
        _ => None,
    });
    for (label, entry) in prepared {
        let Entry::Tool(tool) = entry else { continue };
        for (uri, mime_type) in &tool.spec.extensions.needed {
            let new = new_resources.clone().filter(|resource| resource.matches(uri));
            let found = new.chain(entries.matching(uri).map(|(resource, _)| resource)).next();
            let cause = match found.map(|resource| resource.spec.info.mime_type.as_ref()) {
                Some(Some(own)) if own == mime_type => continue,
                Some(_) => format!("its resource `{uri}` needs the MIME type `{mime_type}`"),
                None => format!("it needs the resource `{uri}`, which the server lacks"),
            };
            return Err(BuildError::new(label, cause));
        }
    }
    Ok(())
}

fn registered_twice(label: &str) -> BuildError {
    BuildError::new(label, "it is registered twice")
}

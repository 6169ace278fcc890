//! The entries of one kind, indexed by key and listed in the order of their registration.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use crate::{
    protocol::{Revision, RpcError},
    server::handler::CommonSpec,
    service::Context,
    util::{RawJson, excerpt, suggest},
};

/// An entry that has a name or a URI.
pub(in crate::server) trait Registered {
    fn key(&self) -> &str;
    fn common(&self) -> &CommonSpec;
}

pub(in crate::server) struct Table<E> {
    /// Each entry's position in the list. A position never changes, so it serves as a cursor.
    by_key: HashMap<String, u64>,
    in_order: Vec<(u64, Arc<E>)>,
    last_position: u64,
    /// The number of entries that have a visibility condition.
    conditional: usize,
    /// The serialized first page, cached for each revision.
    first_pages: [OnceLock<Arc<RawJson>>; Revision::ALL.len()],
}

impl<E> Default for Table<E> {
    fn default() -> Self {
        Self {
            by_key: HashMap::new(),
            in_order: Vec::new(),
            last_position: 0,
            conditional: 0,
            first_pages: Default::default(),
        }
    }
}

// `#[derive(Clone)]` would require `E: Clone`.
impl<E> Clone for Table<E> {
    fn clone(&self) -> Self {
        Self {
            by_key: self.by_key.clone(),
            in_order: self.in_order.clone(),
            first_pages: self.first_pages.clone(),
            ..*self
        }
    }
}

impl<E: Registered> Table<E> {
    pub(super) fn put(&mut self, entry: Arc<E>) -> Option<Arc<E>> {
        self.first_pages = Default::default();
        self.conditional += usize::from(!entry.common().conditions.is_empty());
        let Some(position) = self.by_key.get(entry.key()) else {
            self.last_position += 1;
            self.by_key.insert(entry.key().to_owned(), self.last_position);
            self.in_order.push((self.last_position, entry));
            return None;
        };
        let index = self.index(*position);
        let replaced = std::mem::replace(&mut self.in_order[index].1, entry);
        self.conditional -= usize::from(!replaced.common().conditions.is_empty());
        Some(replaced)
    }

    /// Removes and returns the entries for which `is_gone` holds.
    pub(super) fn remove_if(&mut self, is_gone: impl Fn(&E) -> bool) -> Vec<Arc<E>> {
        let gone = self.in_order.extract_if(.., |(_, entry)| is_gone(entry));
        let gone: Vec<_> = gone.map(|(_, entry)| entry).collect();
        for entry in &gone {
            self.first_pages = Default::default();
            self.by_key.remove(entry.key());
            self.conditional -= usize::from(!entry.common().conditions.is_empty());
        }
        gone
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Arc<E>> {
        self.first_pages = Default::default();
        let position = self.by_key.remove(key)?;
        let (_, entry) = self.in_order.remove(self.index(position));
        self.conditional -= usize::from(!entry.common().conditions.is_empty());
        Some(entry)
    }

    fn index(&self, position: u64) -> usize {
        self.in_order.partition_point(|(earlier, _)| *earlier < position)
    }

    pub fn get(&self, key: &str) -> Option<&Arc<E>> {
        Some(&self.in_order[self.index(*self.by_key.get(key)?)].1)
    }

    /// Returns the entry at `key`, if it is visible to this request.
    pub fn get_visible(&self, key: &str, cx: &Context) -> Option<&Arc<E>> {
        self.get(key).filter(|entry| entry.common().is_visible(cx))
    }

    /// Like `get_visible`, with an error that names the `kind` and suggests the nearest key.
    pub fn find(&self, kind: &str, key: &str, cx: &Context) -> Result<Arc<E>, RpcError> {
        self.get_visible(key, cx).cloned().ok_or_else(|| {
            let advice = suggest(key, self.visible(0, cx).map(|(_, entry)| entry.key()));
            RpcError::invalid_params(format!("Unknown {kind} `{}`.{advice}", excerpt(key)))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<E>> {
        self.in_order.iter().map(|(_, entry)| entry)
    }

    /// Returns the entries that this request may see, from `position` on, with their positions.
    pub fn visible(&self, position: u64, cx: &Context) -> impl Iterator<Item = &(u64, Arc<E>)> {
        let rest = &self.in_order[self.index(position)..];
        rest.iter().filter(|(_, entry)| entry.common().is_visible(cx))
    }

    pub fn has_assigned(&self, position: u64) -> bool {
        position <= self.last_position
    }

    pub fn depends_on_caller(&self) -> bool {
        self.conditional > 0
    }

    pub fn first_page(&self, revision: Revision) -> &OnceLock<Arc<RawJson>> {
        &self.first_pages[revision as usize]
    }
}

//! Where a server keeps its entries: found by name at once, and listed in the order they came.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use super::{
    BuildError,
    entry::{Entry, PromptEntry, ResourceEntry, ToolEntry},
};
use crate::{RawJson, Revision};

#[derive(Default)]
pub(super) struct Shelves {
    pub tools: Shelf<ToolEntry>,
    pub resources: Shelf<ResourceEntry>,
    pub templates: Shelf<ResourceEntry>,
    pub prompts: Shelf<PromptEntry>,
}

impl Shelves {
    pub fn add(&mut self, entry: Entry) -> Result<(), BuildError> {
        match entry {
            Entry::Tool(tool) => self.tools.add("tool", tool.spec.info.name.clone(), tool),
            Entry::Prompt(prompt) => {
                self.prompts.add("prompt", prompt.spec.info.name.clone(), prompt)
            }
            Entry::Resource(resource) => {
                let shelf = if resource.template.is_some() {
                    &mut self.templates
                } else {
                    &mut self.resources
                };
                shelf.add("resource", resource.spec.info.uri.clone(), resource)
            }
        }
    }
}

pub(super) struct Shelf<E> {
    by_key: HashMap<String, (u64, Arc<E>)>,
    in_order: BTreeMap<u64, Arc<E>>,
    added: u64,
    /// The first page as each revision gets it.
    first_pages: [OnceLock<Arc<RawJson>>; Revision::ALL.len()],
}

impl<E> Default for Shelf<E> {
    fn default() -> Self {
        Self {
            by_key: HashMap::new(),
            in_order: BTreeMap::new(),
            added: 0,
            first_pages: Default::default(),
        }
    }
}

impl<E> Shelf<E> {
    fn add(&mut self, kind: &str, key: String, entry: Arc<E>) -> Result<(), BuildError> {
        if self.by_key.contains_key(&key) {
            return Err(BuildError {
                item: format!("{kind} `{key}`"),
                cause: "it is registered twice".to_owned(),
            });
        }
        self.added += 1;
        self.by_key.insert(key, (self.added, entry.clone()));
        self.in_order.insert(self.added, entry);
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Arc<E>> {
        self.by_key.get(key).map(|(_, entry)| entry)
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<E>> {
        self.in_order.values()
    }

    /// The entries from `position` on, each with its own position. `None` if there never was one.
    pub fn from(&self, position: u64) -> Option<impl Iterator<Item = (&u64, &Arc<E>)>> {
        (position <= self.added).then(|| self.in_order.range(position..))
    }

    pub fn first_page(&self, revision: Revision) -> &OnceLock<Arc<RawJson>> {
        &self.first_pages[revision as usize]
    }
}

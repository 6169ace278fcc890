//! Where a server keeps its entries: found by name at once, and listed in the order they came.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use super::{
    List, entry::Entry, prompts::PromptEntry, resources::ResourceEntry, sources::SourceEntry,
    tools::ToolEntry,
};
use crate::{
    Context, Object, RawJson, Revision,
    handler::Shared,
    schema::distinct,
    uri::{NormalForm, UriSet, readable},
};

#[derive(Clone, Default)]
pub(super) struct Shelves {
    pub tools: Shelf<ToolEntry>,
    pub resources: Shelf<ResourceEntry>,
    /// The keys of `resources`, to find one by an equivalent URI.
    resource_uris: UriSet,
    pub templates: Shelf<ResourceEntry>,
    pub prompts: Shelf<PromptEntry>,
    pub sources: Vec<Arc<SourceEntry>>,
}

/// An entry that has a name or an address.
pub(super) trait Shelved {
    fn key(&self) -> &str;
    fn shared(&self) -> &Shared;
}

macro_rules! shelved {
    ($($entry:ty: $key:ident),*) => {$(
        impl Shelved for $entry {
            fn key(&self) -> &str {
                &self.spec.info.$key
            }

            fn shared(&self) -> &Shared {
                &self.spec.shared
            }
        }
    )*};
}

shelved!(ToolEntry: name, ResourceEntry: uri, PromptEntry: name);

impl Shelves {
    /// Adds `entry`, and gives the one whose place it takes.
    pub fn put(&mut self, entry: Entry) -> Option<Entry> {
        match entry {
            Entry::Tool(tool) => self.tools.put(tool).map(Entry::Tool),
            Entry::Prompt(prompt) => self.prompts.put(prompt).map(Entry::Prompt),
            Entry::Resource(resource) if resource.template.is_some() => {
                self.templates.put(resource).map(Entry::Resource)
            }
            Entry::Resource(resource) => {
                self.resource_uris.insert(resource.key());
                self.resources.put(resource).map(Entry::Resource)
            }
            Entry::Source(source) => {
                self.sources.push(source);
                None
            }
        }
    }

    /// Whether there is an entry with the name or address of `entry`.
    pub fn has(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Tool(tool) => self.tools.by_key.contains_key(tool.key()),
            Entry::Prompt(prompt) => self.prompts.by_key.contains_key(prompt.key()),
            Entry::Resource(resource) => [&self.resources, &self.templates]
                .iter()
                .any(|shelf| shelf.by_key.contains_key(resource.key())),
            Entry::Source(_) => false,
        }
    }

    pub fn remove(&mut self, list: List, key: &str) -> Option<Entry> {
        match list {
            List::Tools => self.tools.remove(key).map(Entry::Tool),
            List::Prompts => self.prompts.remove(key).map(Entry::Prompt),
            List::Resources => self
                .resources
                .remove(key)
                .inspect(|_| self.resource_uris.remove(key))
                .or_else(|| self.templates.remove(key))
                .map(Entry::Resource),
        }
    }

    /// The scopes that any entry needs.
    pub fn scopes(&self) -> Vec<String> {
        let mut scopes = Vec::new();
        let mut add = |shared: &Shared| {
            for scope in &shared.scopes {
                if let Err(place) = scopes.binary_search(scope) {
                    scopes.insert(place, scope.clone());
                }
            }
        };
        self.tools.iter().for_each(|tool| add(tool.shared()));
        self.prompts.iter().for_each(|prompt| add(prompt.shared()));
        self.resources.iter().for_each(|resource| add(resource.shared()));
        self.templates.iter().for_each(|template| add(template.shared()));
        self.sources.iter().for_each(|source| add(&source.shared));
        scopes
    }

    pub fn is_empty(&self, list: List) -> bool {
        match list {
            List::Tools => self.tools.by_key.is_empty(),
            List::Prompts => self.prompts.by_key.is_empty(),
            List::Resources => {
                self.resources.by_key.is_empty()
                    && self.templates.by_key.is_empty()
                    && self.sources.is_empty()
            }
        }
    }

    /// The resources that `uri` fits, each with its variables: a fixed one, and then templates.
    pub fn matching(&self, uri: &str) -> impl Iterator<Item = (&Arc<ResourceEntry>, Object)> {
        let fixed = self.resources.at(uri).map(|resource| (resource, Object::new()));
        let templated = self.templates.iter().filter_map(move |resource| {
            let template = resource.template.as_ref()?;
            let variables = template.variables(uri)?;
            (resource.spec.raw_variables || template.is_contained(&variables))
                .then_some((resource, variables))
        });
        fixed.into_iter().chain(templated)
    }

    /// The equivalents of `uri` under which this server may have a resource, the likeliest first.
    /// `uri` itself is always among them.
    pub fn spellings(&self, uri: &str) -> Vec<String> {
        if self.resources.at(uri).is_some() {
            return vec![uri.to_owned()];
        }
        let normal = NormalForm::of(uri);
        let templates = self.templates.iter().filter_map(|resource| resource.template.as_ref());
        let mut spellings: Vec<String> =
            self.resource_uris.spellings(&normal.folded).cloned().collect();
        spellings.extend(templates.filter_map(|template| template.spelling(uri, &normal)));
        // A source compares URIs itself, so it is asked for each way in which it may write this one.
        let is_for_sources = spellings.is_empty() && !self.sources.is_empty();
        spellings.push(uri.to_owned());
        if is_for_sources {
            spellings.extend([readable(&normal.folded), normal.folded]);
        }
        distinct(spellings)
    }
}

pub(super) struct Shelf<E> {
    /// Each entry's position, which it keeps for life.
    by_key: HashMap<String, u64>,
    in_order: Vec<(u64, Arc<E>)>,
    added: u64,
    /// How many entries only some requests see.
    conditional: usize,
    /// The first page as each revision gets it.
    first_pages: [OnceLock<Arc<RawJson>>; Revision::ALL.len()],
}

impl<E> Default for Shelf<E> {
    fn default() -> Self {
        Self {
            by_key: HashMap::new(),
            in_order: Vec::new(),
            added: 0,
            conditional: 0,
            first_pages: Default::default(),
        }
    }
}

// A derive would ask for entries that can be cloned.
impl<E> Clone for Shelf<E> {
    fn clone(&self) -> Self {
        Self {
            by_key: self.by_key.clone(),
            in_order: self.in_order.clone(),
            first_pages: self.first_pages.clone(),
            ..*self
        }
    }
}

impl<E: Shelved> Shelf<E> {
    fn put(&mut self, entry: Arc<E>) -> Option<Arc<E>> {
        let position = self.by_key.get(entry.key()).map_or(self.added + 1, |position| *position);
        let replaced = self.remove(entry.key());
        self.added = self.added.max(position);
        self.conditional += usize::from(!entry.shared().conditions.is_empty());
        self.by_key.insert(entry.key().to_owned(), position);
        self.in_order.insert(self.index(position), (position, entry));
        replaced
    }

    fn remove(&mut self, key: &str) -> Option<Arc<E>> {
        self.first_pages = Default::default();
        let position = self.by_key.remove(key)?;
        let (_, entry) = self.in_order.remove(self.index(position));
        self.conditional -= usize::from(!entry.shared().conditions.is_empty());
        Some(entry)
    }

    fn index(&self, position: u64) -> usize {
        self.in_order.partition_point(|(earlier, _)| *earlier < position)
    }

    pub fn at(&self, key: &str) -> Option<&Arc<E>> {
        Some(&self.in_order[self.index(*self.by_key.get(key)?)].1)
    }

    /// The entry at `key`, if this request may see it.
    pub fn get(&self, key: &str, cx: &Context) -> Option<&Arc<E>> {
        self.at(key).filter(|entry| entry.shared().is_visible(cx))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<E>> {
        self.in_order.iter().map(|(_, entry)| entry)
    }

    /// The entries that this request may see, from `position` on, each with its own position.
    pub fn visible(&self, position: u64, cx: &Context) -> impl Iterator<Item = &(u64, Arc<E>)> {
        self.in_order[self.index(position)..]
            .iter()
            .filter(|(_, entry)| entry.shared().is_visible(cx))
    }

    pub fn has_had(&self, position: u64) -> bool {
        position <= self.added
    }

    pub fn depends_on_caller(&self) -> bool {
        self.conditional > 0
    }

    pub fn first_page(&self, revision: Revision) -> &OnceLock<Arc<RawJson>> {
        &self.first_pages[revision as usize]
    }
}

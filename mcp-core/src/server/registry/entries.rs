//! All tools, resources and prompts of a server, at one moment.

use std::{collections::BTreeSet, sync::Arc};

use super::{Entry, Registered, Table};
use crate::{
    protocol::List,
    server::{
        handler::CommonSpec,
        prompts::PromptEntry,
        resources::{ResourceEntry, SourceEntry},
        tools::ToolEntry,
    },
    util::{
        Object, distinct,
        uri::{NormalForm, UriSet, readable},
    },
};

#[derive(Clone, Default)]
pub(in crate::server) struct Entries {
    pub tools: Table<ToolEntry>,
    pub resources: Table<ResourceEntry>,
    /// The keys of `resources`, to find one by an equivalent URI.
    resource_uris: UriSet,
    pub templates: Table<ResourceEntry>,
    pub prompts: Table<PromptEntry>,
    pub sources: Vec<Arc<SourceEntry>>,
}

macro_rules! registered {
    ($($entry:ty: $key:ident),*) => {$(
        impl Registered for $entry {
            fn key(&self) -> &str {
                &self.spec.info.$key
            }

            fn common(&self) -> &CommonSpec {
                &self.spec.common
            }
        }
    )*};
}

registered!(ToolEntry: name, ResourceEntry: uri, PromptEntry: name);

impl Entries {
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
            Entry::Tool(tool) => self.tools.contains(tool.key()),
            Entry::Prompt(prompt) => self.prompts.contains(prompt.key()),
            Entry::Resource(resource) => [&self.resources, &self.templates]
                .iter()
                .any(|table| table.contains(resource.key())),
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
        let all = (self.tools.iter().map(|tool| tool.common()))
            .chain(self.prompts.iter().map(|prompt| prompt.common()))
            .chain(self.resources.iter().chain(self.templates.iter()).map(|it| it.common()))
            .chain(self.sources.iter().map(|source| &source.common));
        let scopes: BTreeSet<_> = all.flat_map(|common| &common.scopes).collect();
        scopes.into_iter().cloned().collect()
    }

    pub fn is_empty(&self, list: List) -> bool {
        match list {
            List::Tools => self.tools.is_empty(),
            List::Prompts => self.prompts.is_empty(),
            List::Resources => {
                self.resources.is_empty() && self.templates.is_empty() && self.sources.is_empty()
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

    /// The likeliest way in which this server writes `uri`.
    pub fn own_spelling(&self, uri: &str) -> String {
        if uri.len() > crate::server::resources::LONGEST_URI {
            return uri.to_owned();
        }
        self.spellings(uri).swap_remove(0)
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

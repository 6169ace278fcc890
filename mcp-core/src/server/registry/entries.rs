//! A snapshot of a server's tools, resources and prompts.

use std::{collections::BTreeSet, sync::Arc};

use super::{Entry, Registered, Table};
use crate::{
    protocol::List,
    server::{
        custom::CustomEntry,
        handler::CommonSpec,
        prompts::PromptEntry,
        resources::{ResourceEntry, SourceEntry},
        tools::{ToolEntry, ToolSourceEntry},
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
    pub tool_sources: Vec<Arc<ToolSourceEntry>>,
    pub methods: Table<CustomEntry>,
    pub notifications: Table<CustomEntry>,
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
    /// Adds `entry`, and returns the entry that it replaces.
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
            Entry::ToolSource(source) => {
                self.tool_sources.push(source);
                None
            }
            Entry::Method(method) => self.methods.put(method).map(Entry::Method),
            Entry::Notification(entry) => self.notifications.put(entry).map(Entry::Notification),
        }
    }

    /// Returns the settings of the entry that has the name or URI of `entry`, if there is one.
    pub fn namesake(&self, entry: &Entry) -> Option<&CommonSpec> {
        Some(match entry {
            Entry::Tool(tool) => self.tools.get(tool.key())?.common(),
            Entry::Prompt(prompt) => self.prompts.get(prompt.key())?.common(),
            Entry::Resource(resource) => {
                self.resources.get(resource.key()).or(self.templates.get(resource.key()))?.common()
            }
            Entry::Method(method) => self.methods.get(method.key())?.common(),
            Entry::Notification(entry) => self.notifications.get(entry.key())?.common(),
            Entry::Source(_) | Entry::ToolSource(_) => return None,
        })
    }

    /// Removes and returns the listed entries and the sources for which `is_gone` holds.
    pub fn remove_if(&mut self, is_gone: impl Fn(&CommonSpec) -> bool) -> Vec<Entry> {
        let fixed = self.resources.remove_if(|it| is_gone(it.common()));
        for resource in &fixed {
            self.resource_uris.remove(resource.key());
        }
        let templates = self.templates.remove_if(|it| is_gone(it.common()));
        (fixed.into_iter().chain(templates).map(Entry::Resource))
            .chain(self.tools.remove_if(|it| is_gone(it.common())).into_iter().map(Entry::Tool))
            .chain(self.prompts.remove_if(|it| is_gone(it.common())).into_iter().map(Entry::Prompt))
            .chain(self.sources.extract_if(.., |it| is_gone(&it.common)).map(Entry::Source))
            .chain(
                self.tool_sources.extract_if(.., |it| is_gone(&it.common)).map(Entry::ToolSource),
            )
            .collect()
    }

    pub fn remove(&mut self, list: List, key: &str) -> Option<Entry> {
        match list {
            List::Tools => self.tools.remove(key).map(Entry::Tool),
            List::Prompts => self.prompts.remove(key).map(Entry::Prompt),
            List::Resources => {
                let fixed = self.resources.remove(key).inspect(|_| self.resource_uris.remove(key));
                fixed.or_else(|| self.templates.remove(key)).map(Entry::Resource)
            }
        }
    }

    /// Removes the resources that the tools among `gone` had brought, and returns them with `gone`.
    pub fn with_orphans(&mut self, mut gone: Vec<Entry>) -> Vec<Entry> {
        let mut orphans = Vec::new();
        for entry in &gone {
            let Entry::Tool(tool) = entry else { continue };
            let successor = self.tools.get(tool.key()).map(|it| &it.spec.extensions.brought);
            let is_orphan = |uri: &&String| successor.is_none_or(|brought| !brought.contains(uri));
            orphans.extend(tool.spec.extensions.brought.iter().filter(is_orphan).cloned());
        }
        gone.extend(orphans.iter().filter_map(|uri| self.remove(List::Resources, uri)));
        gone
    }

    /// Returns the scopes or the tags of all entries, sorted.
    pub fn all(&self, names: fn(&CommonSpec) -> &[String]) -> BTreeSet<String> {
        let all = (self.tools.iter().map(|tool| tool.common()))
            .chain(self.prompts.iter().map(|prompt| prompt.common()))
            .chain(self.resources.iter().chain(self.templates.iter()).map(|it| it.common()))
            .chain(self.methods.iter().chain(self.notifications.iter()).map(|it| it.common()))
            .chain(self.sources.iter().map(|source| &source.common))
            .chain(self.tool_sources.iter().map(|source| &source.common));
        all.flat_map(names).cloned().collect()
    }

    /// Returns the lists in which the group `name` has an entry.
    pub fn lists_of_group(&self, name: &str) -> Vec<List> {
        let is_in = |item: &CommonSpec| item.group.as_deref() == Some(name);
        distinct(self.clone().remove_if(is_in).iter().filter_map(Entry::list))
    }

    pub fn is_empty(&self, list: List) -> bool {
        match list {
            List::Tools => self.tools.is_empty() && self.tool_sources.is_empty(),
            List::Prompts => self.prompts.is_empty(),
            List::Resources => {
                self.resources.is_empty() && self.templates.is_empty() && self.sources.is_empty()
            }
        }
    }

    /// Returns the resources that `uri` matches, with their variables: a fixed one, then templates.
    pub fn matching(&self, uri: &str) -> impl Iterator<Item = (&Arc<ResourceEntry>, Object)> {
        let fixed = self.resources.get(uri).map(|resource| (resource, Object::new()));
        let templated = self.templates.iter().filter_map(move |resource| {
            let template = resource.template.as_ref()?;
            let variables = template.variables(uri)?;
            (resource.spec.raw_variables || template.are_path_safe(&variables))
                .then_some((resource, variables))
        });
        fixed.into_iter().chain(templated)
    }

    /// Returns the equivalent of `uri` under which this server most likely has a resource.
    pub fn own_spelling(&self, uri: &str) -> String {
        if uri.len() > crate::server::resources::MAX_URI_BYTES {
            return uri.to_owned();
        }
        self.spellings(uri).swap_remove(0)
    }

    /// Returns the equivalents of `uri` under which this server may have a resource, the likeliest
    /// first. `uri` itself is always among them.
    pub fn spellings(&self, uri: &str) -> Vec<String> {
        if self.resources.get(uri).is_some() {
            return vec![uri.to_owned()];
        }
        let normal = NormalForm::of(uri);
        let templates = self.templates.iter().filter_map(|resource| resource.template.as_ref());
        let mut spellings: Vec<String> =
            self.resource_uris.spellings(&normal.folded).cloned().collect();
        spellings.extend(templates.filter_map(|template| template.spelling(uri, &normal)));
        // A source compares URIs itself, so it is asked for each spelling that it might use.
        let is_for_sources = spellings.is_empty() && !self.sources.is_empty();
        spellings.push(uri.to_owned());
        if is_for_sources {
            spellings.extend([readable(&normal.folded), normal.folded]);
        }
        distinct(spellings)
    }
}

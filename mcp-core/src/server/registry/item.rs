//! A handler before registration (`Item`), and after it, when it is prepared for calls (`Entry`).

use std::sync::Arc;

use crate::{
    protocol::{List, Method, check_scope},
    schema::Warning,
    server::{
        Prompt, PromptSpec, Resource, ResourceSpec, Tool, ToolSpec,
        custom::CustomEntry,
        handler::CommonSpec,
        prompts::PromptEntry,
        resources::{ResourceEntry, SourceEntry},
        tools::{ToolEntry, ToolSourceEntry},
    },
    service::{States, filter::add_tags},
};

const BUILT_IN: &str = "the server already has it";

/// A handler as its author gave it.
pub(in crate::server) enum Item {
    Tool(Box<ToolSpec>, Box<dyn Tool>),
    Resource(Box<ResourceSpec>, Box<dyn Resource>),
    Prompt(Box<PromptSpec>, Box<dyn Prompt>),
    Source(Box<SourceEntry>),
    ToolSource(Box<ToolSourceEntry>),
    Method(Box<CustomEntry>),
    Notification(Box<CustomEntry>),
}

/// A handler that is ready for calls.
pub(in crate::server) enum Entry {
    Tool(Arc<ToolEntry>),
    Resource(Arc<ResourceEntry>),
    Prompt(Arc<PromptEntry>),
    Source(Arc<SourceEntry>),
    ToolSource(Arc<ToolSourceEntry>),
    Method(Arc<CustomEntry>),
    Notification(Arc<CustomEntry>),
}

impl Item {
    /// Returns the list that shows the item. The methods and notifications of extensions are in none.
    pub fn list(&self) -> Option<List> {
        match self {
            Self::Tool(..) | Self::ToolSource(_) => Some(List::Tools),
            Self::Resource(..) | Self::Source(_) => Some(List::Resources),
            Self::Prompt(..) => Some(List::Prompts),
            Self::Method(_) | Self::Notification(_) => None,
        }
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Self::Source(_) | Self::ToolSource(_))
    }

    /// Returns the item's name in error messages. Equal labels mean a duplicate, except for
    /// sources.
    pub fn label(&self) -> String {
        match self {
            Self::Tool(spec, _) => format!("tool `{}`", spec.info.name),
            Self::Resource(spec, _) => format!("resource `{}`", spec.info.uri),
            Self::Prompt(spec, _) => format!("prompt `{}`", spec.info.name),
            Self::Source(_) => "a resource source".to_owned(),
            Self::ToolSource(_) => "a tool source".to_owned(),
            Self::Method(method) => format!("method `{}`", method.name),
            Self::Notification(entry) => format!("notification `{}`", entry.name),
        }
    }

    /// Returns the text before which `nest` puts its prefix.
    pub fn name_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Tool(spec, _) => Some(&mut spec.info.name),
            Self::Resource(spec, _) => Some(&mut spec.info.name),
            Self::Prompt(spec, _) => Some(&mut spec.info.name),
            Self::ToolSource(source) => Some(&mut source.prefix),
            Self::Source(_) | Self::Method(_) | Self::Notification(_) => None,
        }
    }

    pub fn common_mut(&mut self) -> &mut CommonSpec {
        match self {
            Self::Tool(spec, _) => &mut spec.common,
            Self::Resource(spec, _) => &mut spec.common,
            Self::Prompt(spec, _) => &mut spec.common,
            Self::Source(source) => &mut source.common,
            Self::ToolSource(source) => &mut source.common,
            Self::Method(entry) | Self::Notification(entry) => &mut entry.common,
        }
    }

    /// Prepares the item for calls. Fails if it is invalid, or needs something that the server
    /// lacks.
    pub(super) fn prepare(mut self, state: &States, has_live_list: bool) -> Result<Entry, String> {
        self.check_needs(state, has_live_list)?;
        self.publish_tags();
        Ok(match self {
            Self::Tool(spec, handler) => Entry::Tool(ToolEntry::new(*spec, handler)?.into()),
            Self::Resource(spec, handler) => {
                Entry::Resource(ResourceEntry::new(*spec, handler)?.into())
            }
            Self::Prompt(spec, handler) => Entry::Prompt(PromptEntry::new(*spec, handler)?.into()),
            Self::Source(source) => Entry::Source(source.into()),
            Self::ToolSource(source) => Entry::ToolSource(source.into()),
            Self::Method(method) if Method::parse(&method.name).is_some() => Err(BUILT_IN)?,
            Self::Method(method) => Entry::Method(method.into()),
            Self::Notification(entry) if entry.name == "notifications/cancelled" => Err(BUILT_IN)?,
            Self::Notification(entry) => Entry::Notification(entry.into()),
        })
    }

    /// Puts the item's tags into its `_meta`, where a proxy can read them.
    fn publish_tags(&mut self) {
        let (meta, common) = match self {
            Self::Tool(spec, _) => (&mut spec.info.meta, &mut spec.common),
            Self::Resource(spec, _) => (&mut spec.info.meta, &mut spec.common),
            Self::Prompt(spec, _) => (&mut spec.info.meta, &mut spec.common),
            _ => return,
        };
        common.tags = add_tags(meta, &common.tags);
    }

    fn check_needs(&mut self, state: &States, has_live_list: bool) -> Result<(), String> {
        let is_tool = matches!(self, Self::Tool(..));
        let CommonSpec { scopes, tags, needs, state: of_routers, .. } = self.common_mut();
        scopes.iter().try_for_each(|scope| check_scope(scope))?;
        tags.iter().try_for_each(|tag| check_tag(tag))?;
        needs.check_state(&of_routers.before(state))?;
        if needs.catalog && !has_live_list {
            Err("it takes the `Catalog`: say which lists can change, with `.live(..)` on the builder".to_owned())
        } else if needs.starts_task && !is_tool {
            Err("only a tool can become a `Task`".to_owned())
        } else {
            needs.faults.pop().map_or(Ok(()), Err)
        }
    }
}

/// Refuses a tag that `--tags` could not name.
fn check_tag(tag: &str) -> Result<(), String> {
    let is_nameable = !tag.is_empty() && tag.trim() == tag && !tag.contains(',');
    let rule = "is empty, has a comma, or has a space at an end; give each of several on its own";
    is_nameable.then_some(()).ok_or_else(|| format!("the tag {tag:?} {rule}"))
}

impl Entry {
    pub fn list(&self) -> Option<List> {
        match self {
            Self::Tool(_) | Self::ToolSource(_) => Some(List::Tools),
            Self::Resource(_) | Self::Source(_) => Some(List::Resources),
            Self::Prompt(_) => Some(List::Prompts),
            Self::Method(_) | Self::Notification(_) => None,
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        match self {
            Self::Tool(tool) => tool.warnings(),
            Self::Prompt(prompt) => prompt.warnings(),
            _ => Vec::new(),
        }
    }
}

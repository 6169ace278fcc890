//! A handler before registration (`Item`), and after it, when it is prepared for calls (`Entry`).

use std::sync::Arc;

use crate::{
    protocol::{List, check_scope},
    schema::Warning,
    server::{
        Prompt, PromptSpec, Resource, ResourceSpec, Tool, ToolSpec,
        handler::CommonSpec,
        prompts::PromptEntry,
        resources::{ResourceEntry, SourceEntry},
        tools::ToolEntry,
    },
    util::Values,
};

/// A handler as its author gave it.
pub(in crate::server) enum Item {
    Tool(Box<ToolSpec>, Box<dyn Tool>),
    Resource(Box<ResourceSpec>, Box<dyn Resource>),
    Prompt(Box<PromptSpec>, Box<dyn Prompt>),
    Source(Box<SourceEntry>),
}

/// A handler that is ready for calls.
pub(in crate::server) enum Entry {
    Tool(Arc<ToolEntry>),
    Resource(Arc<ResourceEntry>),
    Prompt(Arc<PromptEntry>),
    Source(Arc<SourceEntry>),
}

impl Item {
    pub fn list(&self) -> List {
        match self {
            Self::Tool(..) => List::Tools,
            Self::Resource(..) | Self::Source(_) => List::Resources,
            Self::Prompt(..) => List::Prompts,
        }
    }

    /// Returns the item's name in error messages. Equal labels mean a duplicate, except for
    /// sources.
    pub fn label(&self) -> String {
        match self {
            Self::Tool(spec, _) => format!("tool `{}`", spec.info.name),
            Self::Resource(spec, _) => format!("resource `{}`", spec.info.uri),
            Self::Prompt(spec, _) => format!("prompt `{}`", spec.info.name),
            Self::Source(_) => "a resource source".to_owned(),
        }
    }

    pub fn name_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Tool(spec, _) => Some(&mut spec.info.name),
            Self::Resource(spec, _) => Some(&mut spec.info.name),
            Self::Prompt(spec, _) => Some(&mut spec.info.name),
            Self::Source(_) => None,
        }
    }

    pub fn common_mut(&mut self) -> &mut CommonSpec {
        match self {
            Self::Tool(spec, _) => &mut spec.common,
            Self::Resource(spec, _) => &mut spec.common,
            Self::Prompt(spec, _) => &mut spec.common,
            Self::Source(source) => &mut source.common,
        }
    }

    /// Prepares the item for calls. Fails if it is invalid, or needs something that the server
    /// lacks.
    pub(super) fn prepare(mut self, state: &Values, has_live_list: bool) -> Result<Entry, String> {
        self.check_needs(state, has_live_list)?;
        Ok(match self {
            Self::Tool(spec, handler) => Entry::Tool(ToolEntry::new(*spec, handler)?.into()),
            Self::Resource(spec, handler) => {
                Entry::Resource(ResourceEntry::new(*spec, handler)?.into())
            }
            Self::Prompt(spec, handler) => Entry::Prompt(PromptEntry::new(*spec, handler)?.into()),
            Self::Source(source) => Entry::Source(source.into()),
        })
    }

    fn check_needs(&mut self, state: &Values, has_live_list: bool) -> Result<(), String> {
        let is_tool = self.list() == List::Tools;
        let CommonSpec { scopes, needs, .. } = self.common_mut();
        scopes.iter().try_for_each(|scope| check_scope(scope))?;
        needs.check_state(state)?;
        if needs.catalog && !has_live_list {
            Err("it takes the `Catalog`: say which lists can change, with `.live(..)` on the builder".to_owned())
        } else if needs.starts_task && !is_tool {
            Err("only a tool can become a `Task`".to_owned())
        } else {
            needs.faults.pop().map_or(Ok(()), Err)
        }
    }
}

impl Entry {
    pub fn warnings(&self) -> Vec<Warning> {
        match self {
            Self::Tool(tool) => tool.warnings(),
            Self::Prompt(prompt) => prompt.warnings(),
            Self::Resource(_) | Self::Source(_) => Vec::new(),
        }
    }
}

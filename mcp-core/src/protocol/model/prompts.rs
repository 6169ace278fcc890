//! Listing and getting prompts.

use std::collections::BTreeMap;

use super::{CacheScope, Content, Icon, Role};
use crate::util::RawJson;

messages! {
    /// A prompt as `prompts/list` shows it.
    PromptInfo + meta {
        /// The name that requests use.
        name: String,
    } {
        /// The name for people.
        title / with_title: String,
        /// What the prompt is for.
        description / with_description: String,
        /// What the user fills in.
        arguments / with_arguments: Vec<PromptArgument>,
        /// Pictures that stand for it.
        icons / with_icons: Vec<Icon>,
    }

    /// One argument of a prompt.
    PromptArgument {
        /// The name that requests use.
        name: String,
    } {
        /// The name for people.
        title / with_title: String,
        /// What to fill in.
        description / with_description: String,
        /// Whether it must be given.
        required / with_required: bool,
    }

    /// One message of a prompt.
    PromptMessage {
        /// Who says it.
        role: Role,
        /// What is said.
        content: Content,
    } {}

    /// The result of `prompts/list`.
    ListPromptsResult + meta {
        /// The prompts on this page.
        prompts: Vec<PromptInfo>,
    } {
        /// Where the next page starts.
        next_cursor / with_next_cursor: String,
        /// For how many milliseconds the result is fresh.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `prompts/get`.
    GetPromptParams + meta {
        /// The prompt's name.
        name: String,
    } {
        /// What the user filled in.
        arguments / with_arguments: BTreeMap<String, String>,
        /// Answers to the questions of the round before, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The state that the round before returned.
        request_state / with_request_state: String,
    }

    /// The result of `prompts/get`.
    GetPromptResult + meta {
        /// The messages, in order.
        messages: Vec<PromptMessage>,
    } {
        /// What the prompt is for.
        description / with_description: String,
    }
}

impl PromptMessage {
    /// A message from the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::new(Role::User, content)
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

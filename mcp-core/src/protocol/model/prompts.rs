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
        /// The name to show to users.
        title / with_title: String,
        /// What the prompt is for.
        description / with_description: String,
        /// The arguments that the user fills in.
        arguments / with_arguments: Vec<PromptArgument>,
        /// Icons that a host may show.
        icons / with_icons: Vec<Icon>,
    }

    /// One argument of a prompt.
    PromptArgument {
        /// The name that requests use.
        name: String,
    } {
        /// The name to show to users.
        title / with_title: String,
        /// What the argument means.
        description / with_description: String,
        /// Whether the argument must be given.
        required / with_required: bool,
    }

    /// One message of a prompt.
    PromptMessage {
        /// The author of the message.
        role: Role,
        /// The content of the message.
        content: Content,
    } {}

    /// The result of `prompts/list`.
    ListPromptsResult + meta {
        /// The prompts on this page.
        prompts: Vec<PromptInfo>,
    } {
        /// The cursor of the next page, if there is one.
        next_cursor / with_next_cursor: String,
        /// How long a client may cache the result, in milliseconds.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `prompts/get`.
    GetPromptParams + meta {
        /// The prompt's name.
        name: String,
    } {
        /// The values of the arguments, by name.
        arguments / with_arguments: BTreeMap<String, String>,
        /// The responses to the previous round's input requests, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The `requestState` that the previous round returned.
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
    /// Creates a message from the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::new(Role::User, content)
    }

    /// Creates a message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self::new(Role::Assistant, content)
    }
}

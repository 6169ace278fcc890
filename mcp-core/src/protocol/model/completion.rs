//! Suggestions for an argument that the user is typing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The prompt or resource template whose argument is being completed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
#[non_exhaustive]
pub enum Reference {
    /// A prompt.
    #[serde(rename = "ref/prompt")]
    Prompt(PromptReference),
    /// A resource template.
    #[serde(rename = "ref/resource")]
    Resource(ResourceReference),
}

impl Reference {
    /// Refers to the prompt called `name`.
    pub fn prompt(name: impl Into<String>) -> Self {
        Self::Prompt(PromptReference::new(name))
    }

    /// Refers to a resource template by its URI template, exactly as the server lists it.
    pub fn resource(template: impl Into<String>) -> Self {
        Self::Resource(ResourceReference::new(template))
    }
}

messages! {
    /// Names a prompt.
    PromptReference {
        /// The prompt's name.
        name: String,
    } {
        /// The name to show to users.
        title / with_title: String,
    }

    /// Names a resource template.
    ResourceReference {
        /// The URI template, exactly as the server lists it.
        uri: String,
    } {}

    /// The parameters of `completion/complete`.
    CompleteParams + meta {
        /// The prompt or resource template that has the argument.
        #[serde(rename = "ref")]
        reference: Reference,
        /// The argument, as typed so far.
        argument: CompletionArgument,
    } {
        /// What else the user has filled in.
        context / with_context: CompletionContext,
    }

    /// An argument that is being typed.
    CompletionArgument {
        /// The argument's name.
        name: String,
        /// The text so far.
        value: String,
    } {}

    /// What else the user has filled in.
    #[derive(Default)]
    CompletionContext {} {
        /// The other arguments, by name.
        arguments / with_arguments: BTreeMap<String, String>,
    }

    /// The result of `completion/complete`.
    CompleteResult + meta {
        /// The suggestions.
        completion: Completion,
    } {}

    /// Suggestions, the best first.
    Completion {
        /// At most 100 values.
        values: Vec<String>,
    } {
        /// The total number of suggestions, which may exceed those in `values`.
        total / with_total: i64,
        /// Whether there are more than `values`.
        has_more / with_has_more: bool,
    }
}

impl From<Vec<String>> for Completion {
    fn from(values: Vec<String>) -> Self {
        Self::new(values)
    }
}

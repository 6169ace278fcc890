//! Suggestions for an argument that the user is typing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Whose argument is being completed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
#[non_exhaustive]
pub enum Reference {
    /// A prompt's.
    #[serde(rename = "ref/prompt")]
    Prompt(PromptReference),
    /// A resource template's.
    #[serde(rename = "ref/resource")]
    Resource(ResourceReference),
}

impl Reference {
    /// The prompt of this name.
    pub fn prompt(name: impl Into<String>) -> Self {
        Self::Prompt(PromptReference::new(name))
    }

    /// The resource template, as it is listed.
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
        /// The name for people.
        title / with_title: String,
    }

    /// Names a resource template.
    ResourceReference {
        /// The template, as it is listed.
        uri: String,
    } {}

    /// The parameters of `completion/complete`.
    CompleteParams + meta {
        /// Whose argument it is.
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
        /// Its name.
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
        /// How many there are in all.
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

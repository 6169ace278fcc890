//! Listing and calling tools.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{CacheScope, Content, Icon};
use crate::util::RawJson;

messages! {
    /// A tool as `tools/list` shows it.
    ToolInfo + meta {
        /// The name that calls use.
        name: String,
        /// The JSON Schema of the arguments, whose `type` is `object`.
        input_schema: Value,
    } {
        /// The name to show to users.
        title / with_title: String,
        /// What the tool does, for the model.
        description / with_description: String,
        /// The JSON Schema of `structuredContent`.
        output_schema / with_output_schema: Value,
        /// Annotations that describe the tool's behavior.
        annotations / with_annotations: ToolAnnotations,
        /// Icons that a host may show.
        icons / with_icons: Vec<Icon>,
    }

    /// Describes a tool's behavior. A host trusts annotations only as far as it trusts the server.
    #[derive(Default)]
    ToolAnnotations {} {
        /// The name to show to users. On 2025-03-26 a tool has no other `title`.
        title / with_title: String,
        /// The tool changes nothing. Hosts assume `false`.
        read_only_hint / with_read_only_hint: bool,
        /// The tool may delete or overwrite data. Hosts assume `true`.
        destructive_hint / with_destructive_hint: bool,
        /// A repeated call changes nothing more. Hosts assume `false`.
        idempotent_hint / with_idempotent_hint: bool,
        /// The tool reaches things outside the server's own data. Hosts assume `true`.
        open_world_hint / with_open_world_hint: bool,
    }

    /// The result of `tools/list`.
    ListToolsResult + meta {
        /// The tools on this page.
        tools: Vec<ToolInfo>,
    } {
        /// The cursor of the next page, if there is one.
        next_cursor / with_next_cursor: String,
        /// How long a client may cache the result, in milliseconds.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `tools/call`.
    CallToolParams + meta {
        /// The tool's name.
        name: String,
    } {
        /// An object that fits the tool's `inputSchema`.
        arguments / with_arguments: RawJson,
        /// The responses to the previous round's input requests, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The `requestState` that the previous round returned.
        request_state / with_request_state: String,
    }

    /// The result of `tools/call`.
    CallToolResult + meta {
        /// The blocks that the model reads.
        #[serde(default)]
        content: Vec<Content>,
    } {
        /// A value that fits the tool's `outputSchema`.
        #[serde(deserialize_with = "super::keep_null")]
        structured_content / with_structured_content: RawJson,
        /// Whether the tool failed. `content` then says why.
        is_error / with_is_error: bool,
    }
}

impl ToolInfo {
    /// Returns true if the tool's annotations say that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true))
    }
}

impl CallToolResult {
    /// Returns the text of all text blocks, joined with line breaks.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// Creates a result with `isError`, whose `message` the model reads.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new([Content::text(message)]).with_is_error(true)
    }
}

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
        /// The name for people.
        title / with_title: String,
        /// What the tool does, for the model.
        description / with_description: String,
        /// The JSON Schema of `structuredContent`.
        output_schema / with_output_schema: Value,
        /// Hints on what a call does.
        annotations / with_annotations: ToolAnnotations,
        /// Pictures that stand for it.
        icons / with_icons: Vec<Icon>,
    }

    /// Hints on what a tool does. A host trusts them only as far as it trusts the server.
    #[derive(Default)]
    ToolAnnotations {} {
        /// The name for people, where 2025-03-26 has it.
        title / with_title: String,
        /// It changes nothing. Hosts assume `false`.
        read_only_hint / with_read_only_hint: bool,
        /// It may delete or overwrite. Hosts assume `true`.
        destructive_hint / with_destructive_hint: bool,
        /// A repeated call changes nothing more. Hosts assume `false`.
        idempotent_hint / with_idempotent_hint: bool,
        /// It reaches things outside the server's own data. Hosts assume `true`.
        open_world_hint / with_open_world_hint: bool,
    }

    /// The result of `tools/list`.
    ListToolsResult + meta {
        /// The tools on this page.
        tools: Vec<ToolInfo>,
    } {
        /// Where the next page starts.
        next_cursor / with_next_cursor: String,
        /// For how many milliseconds the result is fresh.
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
        /// Answers to the questions of the round before, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The state that the round before returned.
        request_state / with_request_state: String,
    }

    /// The result of `tools/call`.
    CallToolResult + meta {
        /// What the model reads.
        #[serde(default)]
        content: Vec<Content>,
    } {
        /// A value that fits the tool's `outputSchema`.
        #[serde(deserialize_with = "super::present")]
        structured_content / with_structured_content: RawJson,
        /// Whether the tool failed. `content` then says why.
        is_error / with_is_error: bool,
    }
}

impl CallToolResult {
    /// All text blocks, one a line.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// A failure that the model should read.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new([Content::text(message)]).with_is_error(true)
    }
}

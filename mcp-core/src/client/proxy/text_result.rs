//! A fast path for the usual result of a tool: one text, and nothing that the proxy must keep
//! beside it. The general decoder builds a tree for each block and for `_meta`.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    protocol::model::{CallToolResult, Content},
    util::RawJson,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TextResult {
    content: [TextBlock; 1],
    is_error: Option<bool>,
    #[serde(rename = "resultType")]
    _kind: Option<Complete>,
    #[serde(rename = "_meta")]
    _meta: Option<OnlyServerInfo>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextBlock {
    #[serde(rename = "type")]
    _kind: Text,
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Text {
    Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Complete {
    Complete,
}

/// The proxy writes this member itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OnlyServerInfo {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    _server: IgnoredAny,
}

impl TextResult {
    /// Returns `None` for any other result.
    pub fn read(json: &RawJson) -> Option<CallToolResult> {
        let Self { content: [block], is_error, .. } = json.parse().ok()?;
        Some(CallToolResult { is_error, ..CallToolResult::new([Content::text(block.text)]) })
    }
}

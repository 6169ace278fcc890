//! Works around the quirks of hosts at run time.

use serde::de::IgnoredAny;

use super::{Remedy, table::QUIRKS};
use crate::{
    protocol::model::{CallToolResult, Content},
    util::{RawJson, json::Members},
};

/// Returns true if `key` is one that some host adds to the `arguments` of a call.
pub(crate) fn is_added_by_host(key: &str, arguments: &Members<'_>) -> bool {
    QUIRKS.iter().any(|quirk| {
        matches!(quirk.remedy, Remedy::IgnoreArgument(is_added) if is_added(key, arguments))
    })
}

/// Returns true if the client of this name needs [`fit_result`]. Other clients must not get it,
/// because Codex and Claude Code show the model `structuredContent` in place of the text.
pub(crate) fn needs_structured_text(client: &str) -> bool {
    QUIRKS.iter().any(|quirk| matches!(quirk.remedy, Remedy::StructureText(name) if name == client))
}

/// Keeps Gemini CLI from parsing the result's first text into an invalid `structuredContent`.
pub(crate) fn fit_result(result: &mut CallToolResult) {
    let Some(Content::Text(first)) = result.content.first_mut() else { return };
    if result.structured_content.is_some()
        || serde_json::from_str::<IgnoredAny>(&first.text).is_err()
    {
        return;
    }
    if result.is_error == Some(true) {
        // The client would check structured content against the `outputSchema`, even an error's.
        first.text.insert_str(0, "Error: ");
    } else if !first.text.trim_start().starts_with('{') {
        // Line breaks in valid JSON are only white space, and stdio forbids them in a message.
        let value = first.text.replace(['\n', '\r'], " ");
        result.structured_content = Some(RawJson(format!(r#"{{"result":{value}}}"#).into()));
    }
}

//! Results as text. Bytes are only described; `--json` has them.

use anyhow::{Result, ensure};
use mcp_core::{
    client::{Call, ClientError},
    model::*,
};
use serde_json::Value;

use crate::terminal::{self, Terminal};

/// Makes a call under a progress bar, and prints its result, that of a failed tool too.
pub async fn show<T: 'static>(
    call: Call<T>,
    as_text: fn(&T) -> String,
    terminal: &Terminal,
) -> Result<()> {
    let bar = terminal.clone();
    let call = call.on_progress(move |progress| bar.advance(progress));
    let has_failed = if terminal.wants_json {
        let json = call.raw().await?;
        terminal.clear();
        terminal::print_json(&json)?;
        json.parse::<Value>().is_ok_and(|result| result["isError"] == true)
    } else {
        let (text, has_failed) = match call.await {
            Ok(result) => (as_text(&result), false),
            Err(ClientError::Tool(result)) => (of_tool(&result), true),
            Err(error) => return Err(error.into()),
        };
        terminal.clear();
        terminal::print(&text)?;
        has_failed
    };
    ensure!(!has_failed, "the tool failed");
    Ok(())
}

pub fn of_tool(result: &CallToolResult) -> String {
    match &result.structured_content {
        Some(value) if result.content.is_empty() => value.as_str().to_owned(),
        _ => one_a_line(result.content.iter().map(block)),
    }
}

pub fn of_resource(result: &ReadResourceResult) -> String {
    match &result.contents[..] {
        [only] => contents(only),
        all => one_a_line(all.iter().map(with_address)),
    }
}

pub fn of_prompt(result: &GetPromptResult) -> String {
    one_a_line(result.messages.iter().map(|message| {
        let role = if message.role == Role::User { "user" } else { "assistant" };
        format!("{role}: {}", block(&message.content))
    }))
}

fn one_a_line(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join("\n")
}

fn block(content: &Content) -> String {
    match content {
        Content::Text(block) => block.text.clone(),
        Content::Image(media) | Content::Audio(media) => bytes(&media.mime_type, &media.data),
        Content::ResourceLink(link) => format!("[a link to {}]", link.uri),
        Content::Resource(embedded) => with_address(&embedded.resource),
        _ => "[content of another type]".to_owned(),
    }
}

fn with_address(resource: &ResourceContents) -> String {
    format!("[{}]\n{}", resource.uri, contents(resource))
}

fn contents(resource: &ResourceContents) -> String {
    match (&resource.text, &resource.blob) {
        (None, Some(blob)) => bytes(resource.mime_type.as_deref().unwrap_or("binary"), blob),
        (text, _) => text.clone().unwrap_or_default(),
    }
}

fn bytes(mime_type: &str, base64: &str) -> String {
    format!("[{mime_type}, {} bytes]", base64.trim_end_matches('=').len() * 3 / 4)
}

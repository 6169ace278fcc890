//! Turns an API's response into a tool's result, and describes that result.

use encoding_rs::{Encoding, UTF_8};
use mcp_core::{
    RawJson,
    model::{CallToolResult, Content, ResourceContents},
};
use reqwest::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER},
};
use serde_json::Value;

use crate::{
    Result,
    body::{Format, essence},
    document::{Document, entries},
    http::Response,
    schema::{Direction, Reader},
};

/// An error page can be large, and its start says what went wrong.
const ERROR_CHARACTERS: usize = 8000;
/// The images that models take.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

impl Response {
    /// A write that redirects with 303 has been carried out.
    pub fn is_success(&self) -> bool {
        self.status.is_success() || self.status == StatusCode::SEE_OTHER
    }

    fn header(&self, name: &HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn text(&self) -> String {
        let parameters = self.header(&CONTENT_TYPE).unwrap_or_default().to_lowercase();
        let label = parameters.split(';').find_map(|it| it.trim().strip_prefix("charset="));
        let encoding =
            label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
        encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned()
    }

    /// Returns the status, the headers that say how to go on, and the start of the body. An API
    /// may repeat a credential in any of them, so each of `secrets` is blanked out.
    pub fn summary(&self, secrets: &[String]) -> String {
        let mut summary = format!("HTTP {}", self.status);
        for (label, name) in [("Location", LOCATION), ("Retry-After", RETRY_AFTER)] {
            summary.extend(self.header(&name).map(|value| format!("\n{label}: {value}")));
        }
        if !self.body.is_empty() {
            summary += &format!("\n\n{}", self.text().trim());
        }
        for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
            summary = summary.replace(secret, "[redacted]");
        }
        if let Some((end, _)) = summary.char_indices().nth(ERROR_CHARACTERS) {
            summary.replace_range(end.., "…");
        }
        summary
    }

    /// Converts a success that has a body. `uri` names a file that is neither text nor media.
    pub fn into_result(self, uri: &str) -> CallToolResult {
        let media_type = essence(self.header(&CONTENT_TYPE).unwrap_or_default());
        let is_text = || str::from_utf8(&self.body).is_ok_and(|text| !text.contains('\0'));
        let content = match Format::of(&media_type) {
            Format::Json => {
                let text = self.text();
                let mut result = CallToolResult::new([Content::text(text.trim())]);
                result.structured_content = serde_json::from_str::<RawJson>(&text).ok();
                return result;
            }
            _ if IMAGES.contains(&&*media_type) => Content::image(&self.body, media_type),
            _ if media_type.starts_with("audio/") => Content::audio(&self.body, media_type),
            Format::Text => Content::text(self.text()),
            _ if media_type != "application/pdf" && is_text() => Content::text(self.text()),
            _ => {
                let mut contents = ResourceContents::new(uri).with_bytes(&self.body);
                contents.mime_type = Some(media_type).filter(|it| !it.is_empty());
                Content::embed(contents)
            }
        };
        CallToolResult::new([content])
    }
}

/// Returns the schema of an operation's successes, if all of them are JSON of the same one.
pub fn output_schema(document: &Document, responses: &Value) -> Result<Option<Value>> {
    let mut schemas = Vec::new();
    for (_, response) in entries(responses).filter(|(status, _)| status.starts_with('2')) {
        let mut content = entries(&document.resolve(response)?["content"]);
        let json = content.find(|(media_type, _)| Format::of(media_type) == Format::Json);
        schemas.push(json.and_then(|(_, media)| media.get("schema")));
    }
    schemas.dedup();
    let [Some(only)] = schemas[..] else { return Ok(None) };
    Ok(Some(Reader::read(document, only, Direction::Response)?.to_json(false)))
}

//! The blocks that results, prompts and sampling messages are made of.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{ResourceContents, ResourceInfo, ToolResultContent, ToolUseContent};
use crate::util::Object;

/// One block of a tool's result or of a message.
///
/// If the client's revision lacks a kind of block, the client gets a text block in its place.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(TextContent),
    /// An image.
    Image(MediaContent),
    /// Audio.
    Audio(MediaContent),
    /// A resource that the client can read.
    ResourceLink(Box<ResourceInfo>),
    /// A resource with its contents.
    Resource(Box<EmbeddedResource>),
    /// The model's call of a tool. It is valid only in sampling.
    ToolUse(Box<ToolUseContent>),
    /// The result of such a call. It is valid only in sampling.
    ToolResult(Box<ToolResultContent>),
    /// A kind of block that this version does not know, with its `type`.
    #[serde(untagged)]
    Other(Object),
}

impl Content {
    /// Creates a text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent::new(text))
    }

    /// Creates an image block, and encodes the file's `bytes` in Base64. For data that is already
    /// in Base64, use [`MediaContent::new`]:
    ///
    /// ```
    /// use mcp_core::model::{Content, MediaContent};
    ///
    /// let encoded = Content::Image(MediaContent::new("R0lG", "image/gif"));
    /// assert_eq!(Content::image(b"GIF", "image/gif"), encoded);
    /// ```
    pub fn image(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Image(MediaContent::new(BASE64_STANDARD.encode(bytes), mime_type))
    }

    /// Creates an audio block, and encodes the file's `bytes` in Base64. For data that is already
    /// in Base64, use [`MediaContent::new`], as for an [image](Self::image).
    pub fn audio(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Audio(MediaContent::new(BASE64_STANDARD.encode(bytes), mime_type))
    }

    /// Creates a link to a resource. To set more fields, convert a [`ResourceInfo`].
    pub fn link(uri: impl Into<String>, name: impl Into<String>) -> Self {
        ResourceInfo::new(uri, name).into()
    }

    /// A resource with its contents.
    pub fn embed(contents: ResourceContents) -> Self {
        Self::Resource(Box::new(EmbeddedResource::new(contents)))
    }

    /// Returns the text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(block) => Some(&block.text),
            _ => None,
        }
    }

    /// Sets the block's annotations. It does nothing to `ToolUse`, `ToolResult` and `Other`.
    #[must_use]
    pub fn with_annotations(mut self, annotations: Annotations) -> Self {
        if let Some((slot, _)) = self.annotations_and_meta() {
            *slot = Some(annotations);
        }
        self
    }

    /// Returns the block's annotations and `_meta`, if its kind has both.
    pub(crate) fn annotations_and_meta(
        &mut self,
    ) -> Option<(&mut Option<Annotations>, &mut Option<Object>)> {
        Some(match self {
            Self::Text(block) => (&mut block.annotations, &mut block.meta),
            Self::Image(block) | Self::Audio(block) => (&mut block.annotations, &mut block.meta),
            Self::ResourceLink(block) => (&mut block.annotations, &mut block.meta),
            Self::Resource(block) => (&mut block.annotations, &mut block.meta),
            Self::ToolUse(_) | Self::ToolResult(_) | Self::Other(_) => return None,
        })
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<ResourceInfo> for Content {
    fn from(resource: ResourceInfo) -> Self {
        Self::ResourceLink(Box::new(resource))
    }
}

impl From<ResourceContents> for Content {
    fn from(contents: ResourceContents) -> Self {
        Self::embed(contents)
    }
}

// By hand, because serde's tagged enums lose numbers under `arbitrary_precision`.
impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut block = Object::deserialize(deserializer)?;
        let kind = block.remove("type").ok_or_else(|| de::Error::missing_field("type"))?;
        let decoded = match kind.as_str() {
            Some("text") => serde_json::from_value(block.into()).map(Self::Text),
            Some("image") => serde_json::from_value(block.into()).map(Self::Image),
            Some("audio") => serde_json::from_value(block.into()).map(Self::Audio),
            Some("resource_link") => serde_json::from_value(block.into()).map(Self::ResourceLink),
            Some("resource") => serde_json::from_value(block.into()).map(Self::Resource),
            Some("tool_use") => serde_json::from_value(block.into()).map(Self::ToolUse),
            Some("tool_result") => serde_json::from_value(block.into()).map(Self::ToolResult),
            _ => {
                block.insert("type".to_owned(), kind);
                Ok(Self::Other(block))
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

messages! {
    /// A block of text.
    TextContent + meta {
        /// The text.
        text: String,
    } {
        /// The audience, priority and time of the last change.
        annotations / with_annotations: Annotations,
    }

    /// An image or audio block.
    MediaContent + meta {
        /// The file, in Base64.
        data: String,
        /// The MIME type, such as `image/png`.
        mime_type: String,
    } {
        /// The audience, priority and time of the last change.
        annotations / with_annotations: Annotations,
    }

    /// A resource inside a result or message.
    EmbeddedResource + meta {
        /// The resource's URI and contents.
        resource: ResourceContents,
    } {
        /// The audience, priority and time of the last change.
        annotations / with_annotations: Annotations,
    }

    /// Annotations that tell a host how to use a block or resource.
    #[derive(Default)]
    Annotations {} {
        /// Who the content is meant for.
        audience / with_audience: Vec<Role>,
        /// The importance of the content, from 0 for optional to 1 for required.
        priority / with_priority: f64,
        /// When the content last changed, in ISO 8601.
        last_modified / with_last_modified: String,
    }
}

string_enums! {
    /// A side of a conversation.
    Role {
        /// The user.
        User,
        /// The model.
        Assistant,
    }
}

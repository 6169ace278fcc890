//! The blocks that results, prompts and sampling messages are made of.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::{ResourceContents, ResourceInfo, ToolResultContent, ToolUseContent};
use crate::util::Object;

/// One block of a tool's result or of a message.
///
/// A client whose revision lacks a kind of block gets a text that stands in for it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(TextContent),
    /// A picture.
    Image(MediaContent),
    /// Sound.
    Audio(MediaContent),
    /// A resource that the client can read.
    ResourceLink(Box<ResourceInfo>),
    /// A resource with its contents.
    Resource(Box<EmbeddedResource>),
    /// The model calls a tool. Only in sampling.
    ToolUse(Box<ToolUseContent>),
    /// What that tool returned. Only in sampling.
    ToolResult(Box<ToolResultContent>),
    /// A kind of block that this version does not know, with its `type`.
    #[serde(untagged)]
    Other(Object),
}

impl Content {
    /// A text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent::new(text))
    }

    /// A picture, from the bytes of its file, which this encodes. For data that is in Base64
    /// already, use [`MediaContent::new`]:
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

    /// Sound, from the bytes of its file. For Base64 use [`MediaContent::new`], as for a
    /// [picture](Self::image).
    pub fn audio(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self::Audio(MediaContent::new(BASE64_STANDARD.encode(bytes), mime_type))
    }

    /// A link to a resource. For more fields, convert a [`ResourceInfo`].
    pub fn link(uri: impl Into<String>, name: impl Into<String>) -> Self {
        ResourceInfo::new(uri, name).into()
    }

    /// A resource with its contents.
    pub fn embed(contents: ResourceContents) -> Self {
        Self::Resource(Box::new(EmbeddedResource::new(contents)))
    }

    /// The text of a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(block) => Some(&block.text),
            _ => None,
        }
    }

    /// Says who the block is for and how much it matters. Sampling blocks have no annotations.
    #[must_use]
    pub fn with_annotations(mut self, annotations: Annotations) -> Self {
        if let Some((slot, _)) = self.details() {
            *slot = Some(annotations);
        }
        self
    }

    /// The annotations and `_meta` of the blocks that have both.
    pub(crate) fn details(&mut self) -> Option<(&mut Option<Annotations>, &mut Option<Object>)> {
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
            Some("tool_result") => {
                serde_json::from_value(Value::Object(block)).map(Self::ToolResult)
            }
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
        /// Who it is for.
        annotations / with_annotations: Annotations,
    }

    /// A picture or sound.
    MediaContent + meta {
        /// The file, in Base64.
        data: String,
        /// The file's type, such as `image/png`.
        mime_type: String,
    } {
        /// Who it is for.
        annotations / with_annotations: Annotations,
    }

    /// A resource inside a result or message.
    EmbeddedResource + meta {
        /// Its address and contents.
        resource: ResourceContents,
    } {
        /// Who it is for.
        annotations / with_annotations: Annotations,
    }

    /// Hints on how a host should use a block or resource.
    #[derive(Default)]
    Annotations {} {
        /// Who should see it.
        audience / with_audience: Vec<Role>,
        /// From 0 for optional to 1 for required.
        priority / with_priority: f64,
        /// When it last changed, in ISO 8601.
        last_modified / with_last_modified: String,
    }
}

choices! {
    /// A side of a conversation.
    Role {
        /// The person.
        User,
        /// The model.
        Assistant,
    }
}

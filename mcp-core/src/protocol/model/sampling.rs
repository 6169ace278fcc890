//! Sampling, by which a server asks the host's model for a message.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::{Content, Role, ToolInfo};
use crate::util::{Object, RawJson};

/// The content of a sampling message, which is sent as one block or as an array.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "one block is the usual case")]
pub enum Blocks {
    /// One block.
    One(Content),
    /// An array, from 2025-11-25 on.
    Many(Vec<Content>),
}

impl Blocks {
    /// Returns the blocks of either variant.
    pub fn as_slice(&self) -> &[Content] {
        match self {
            Self::One(block) => std::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }

    /// Returns the text of all text blocks, concatenated.
    pub fn text(&self) -> String {
        self.as_slice().iter().filter_map(Content::as_text).collect()
    }
}

impl<T: Into<Content>> From<T> for Blocks {
    fn from(block: T) -> Self {
        Self::One(block.into())
    }
}

impl From<Vec<Content>> for Blocks {
    fn from(blocks: Vec<Content>) -> Self {
        Self::Many(blocks)
    }
}

impl<'de> Deserialize<'de> for Blocks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decoded = match Value::deserialize(deserializer)? {
            many @ Value::Array(_) => serde_json::from_value(many).map(Self::Many),
            one => serde_json::from_value(one).map(Self::One),
        };
        decoded.map_err(de::Error::custom)
    }
}

messages! {
    /// The parameters of `sampling/createMessage`.
    CreateMessageParams + meta {
        /// The conversation so far.
        messages: Vec<SamplingMessage>,
        /// The most tokens that the model may write.
        max_tokens: i64,
    } {
        /// A system prompt, which the host may change.
        system_prompt / with_system_prompt: String,
        /// What matters in the choice of model.
        model_preferences / with_model_preferences: ModelPreferences,
        /// The servers whose context to include: `none`, `thisServer` or `allServers`.
        include_context / with_include_context: String,
        /// The sampling temperature. Higher values make the output more random.
        temperature / with_temperature: f64,
        /// Texts at which the model stops.
        stop_sequences / with_stop_sequences: Vec<String>,
        /// Metadata for the model's provider.
        metadata / with_metadata: Object,
        /// Tools that the model may call.
        tools / with_tools: Vec<ToolInfo>,
        /// Whether the model has to call a tool.
        tool_choice / with_tool_choice: ToolChoice,
    }

    /// One message of a sampling conversation.
    SamplingMessage + meta {
        /// The author of the message.
        role: Role,
        /// The content of the message.
        content: Blocks,
    } {}

    /// The result of `sampling/createMessage`.
    CreateMessageResult + meta {
        /// The author of the message.
        role: Role,
        /// What the model wrote.
        content: Blocks,
        /// The model's name.
        model: String,
    } {
        /// Why the model stopped, such as `endTurn`, `stopSequence`, `maxTokens` or `toolUse`.
        stop_reason / with_stop_reason: String,
    }

    /// What matters in the choice of model. Priorities run from 0 to 1.
    #[derive(Default)]
    ModelPreferences {} {
        /// Models to prefer, the best first.
        hints / with_hints: Vec<ModelHint>,
        /// How much a low price matters.
        cost_priority / with_cost_priority: f64,
        /// How much speed matters.
        speed_priority / with_speed_priority: f64,
        /// How much intelligence matters.
        intelligence_priority / with_intelligence_priority: f64,
    }

    /// A model to prefer.
    #[derive(Default)]
    ModelHint {} {
        /// A substring of the model's name.
        name / with_name: String,
    }

    /// Whether the model has to call a tool.
    #[derive(Default)]
    ToolChoice {} {
        /// Absent means [`ToolChoiceMode::Auto`].
        mode / with_mode: ToolChoiceMode,
    }

    /// The model's call of a tool.
    ToolUseContent + meta {
        /// The id of the call, which its result repeats as `tool_use_id`.
        id: String,
        /// The tool's name.
        name: String,
        /// The arguments.
        input: Object,
    } {}

    /// What a tool returned to the model.
    ToolResultContent + meta {
        /// The `id` of the call.
        tool_use_id: String,
        /// The blocks that the model reads.
        content: Vec<Content>,
    } {
        /// The result as structured data.
        #[serde(deserialize_with = "super::keep_null")]
        structured_content / with_structured_content: RawJson,
        /// Whether the tool failed.
        is_error / with_is_error: bool,
    }
}

/// Creates a request with one message from the user, and a `max_tokens` of 1,024.
impl From<String> for CreateMessageParams {
    fn from(prompt: String) -> Self {
        Self::new([SamplingMessage::new(Role::User, prompt)], 1024)
    }
}

/// Creates a request with one message from the user, and a `max_tokens` of 1,024.
impl From<&str> for CreateMessageParams {
    fn from(prompt: &str) -> Self {
        prompt.to_owned().into()
    }
}

string_enums! {
    /// Whether the model has to call a tool.
    ToolChoiceMode {
        /// The model decides.
        Auto,
        /// The model must call a tool.
        Required,
        /// The model must not call a tool.
        None,
    }
}

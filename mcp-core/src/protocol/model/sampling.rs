//! Asking the host's model.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::{Content, Role, ToolInfo};
use crate::util::{Object, RawJson};

/// The blocks of a sampling message, which travel as one block or as an array.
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
    /// The blocks, however they travelled.
    pub fn as_slice(&self) -> &[Content] {
        match self {
            Self::One(block) => std::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }

    /// All text blocks, joined.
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
        /// `none`, `thisServer` or `allServers`.
        include_context / with_include_context: String,
        /// How much chance there is in the answer.
        temperature / with_temperature: f64,
        /// Texts at which the model stops.
        stop_sequences / with_stop_sequences: Vec<String>,
        /// Passed on to the model's provider.
        metadata / with_metadata: Object,
        /// Tools that the model may call.
        tools / with_tools: Vec<ToolInfo>,
        /// Whether it has to call one.
        tool_choice / with_tool_choice: ToolChoice,
    }

    /// One message of a sampling conversation.
    SamplingMessage + meta {
        /// Who says it.
        role: Role,
        /// What is said.
        content: Blocks,
    } {}

    /// The result of `sampling/createMessage`.
    CreateMessageResult + meta {
        /// Who says it.
        role: Role,
        /// What the model wrote.
        content: Blocks,
        /// The model's name.
        model: String,
    } {
        /// Such as `endTurn`, `stopSequence`, `maxTokens` or `toolUse`.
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
        /// How much ability matters.
        intelligence_priority / with_intelligence_priority: f64,
    }

    /// A model to prefer.
    #[derive(Default)]
    ModelHint {} {
        /// A part of its name.
        name / with_name: String,
    }

    /// Whether the model has to call a tool.
    #[derive(Default)]
    ToolChoice {} {
        /// Absent means [`ToolChoiceMode::Auto`].
        mode / with_mode: ToolChoiceMode,
    }

    /// The model calls a tool.
    ToolUseContent + meta {
        /// What the result will refer to.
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
        /// What the model reads.
        content: Vec<Content>,
    } {
        /// The same as a value.
        #[serde(deserialize_with = "super::present")]
        structured_content / with_structured_content: RawJson,
        /// Whether the tool failed.
        is_error / with_is_error: bool,
    }
}

/// One message from the user, with room for 1,024 tokens in the answer.
impl From<String> for CreateMessageParams {
    fn from(prompt: String) -> Self {
        Self::new([SamplingMessage::new(Role::User, prompt)], 1024)
    }
}

/// One message from the user, with room for 1,024 tokens in the answer.
impl From<&str> for CreateMessageParams {
    fn from(prompt: &str) -> Self {
        prompt.to_owned().into()
    }
}

choices! {
    /// Whether the model has to call a tool.
    ToolChoiceMode {
        /// It decides.
        Auto,
        /// It must.
        Required,
        /// It must not.
        None,
    }
}

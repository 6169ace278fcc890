//! What a server can ask of a client.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{CreateMessageParams, ElicitParams, EmptyParams};
use crate::util::RawJson;

/// One question for the client.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "method", content = "params")]
#[non_exhaustive]
pub enum InputRequest {
    /// Ask the user. The answer is an [`ElicitResult`](super::ElicitResult).
    #[serde(rename = "elicitation/create")]
    Elicit(Box<ElicitParams>),
    /// Ask the model. The answer is a [`CreateMessageResult`](super::CreateMessageResult).
    #[serde(rename = "sampling/createMessage")]
    Sample(Box<CreateMessageParams>),
    /// Ask for the folders in use. The answer is a [`ListRootsResult`].
    #[serde(rename = "roots/list")]
    Roots(EmptyParams),
}

impl InputRequest {
    /// The method and parameters with which a server asks a handshake client.
    pub(crate) fn as_request(&self) -> (&'static str, RawJson) {
        match self {
            Self::Elicit(params) => ("elicitation/create", RawJson::of(params)),
            Self::Sample(params) => ("sampling/createMessage", RawJson::of(params)),
            Self::Roots(params) => ("roots/list", RawJson::of(params)),
        }
    }

    #[cfg(feature = "client")]
    pub(crate) fn is_method(method: &str) -> bool {
        matches!(method, "elicitation/create" | "sampling/createMessage" | "roots/list")
    }

    /// The question that a request for `method` is.
    pub(crate) fn parse(method: &str, params: &str) -> serde_json::Result<Self> {
        match method {
            "elicitation/create" => serde_json::from_str(params).map(Self::Elicit),
            "sampling/createMessage" => serde_json::from_str(params).map(Self::Sample),
            "roots/list" => serde_json::from_str(params).map(Self::Roots),
            _ => Err(de::Error::custom(format_args!("`{method}` is not a question"))),
        }
    }
}

// By hand, because serde's tagged enums lose numbers under `arbitrary_precision`.
impl<'de> Deserialize<'de> for InputRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Parts {
            method: String,
            params: Option<RawJson>,
        }
        let Parts { method, params } = Parts::deserialize(deserializer)?;
        Self::parse(&method, params.as_ref().map_or("{}", RawJson::as_str))
            .map_err(de::Error::custom)
    }
}

messages! {
    /// The result that ends a round on 2026-07-28. The client answers, and calls again.
    #[derive(Default)]
    InputRequiredResult + meta {} {
        /// The questions, by key.
        input_requests / with_input_requests: BTreeMap<String, InputRequest>,
        /// What the client must send back unchanged.
        request_state / with_request_state: String,
    }

    /// The result of `roots/list`.
    ListRootsResult + meta {
        /// The folders that the user works in.
        roots: Vec<Root>,
    } {}

    /// A folder or file that the user works in.
    Root + meta {
        /// A `file:` URI.
        uri: String,
    } {
        /// The name for people.
        name / with_name: String,
    }
}

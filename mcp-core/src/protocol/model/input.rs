//! Input requests, which a server sends to a client: elicitation, sampling and roots.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{CreateMessageParams, ElicitParams, EmptyParams};
use crate::util::RawJson;

/// A request for input from the client.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "method", content = "params")]
#[non_exhaustive]
pub enum InputRequest {
    /// Elicitation, which asks the user. The response is an [`ElicitResult`](super::ElicitResult).
    #[serde(rename = "elicitation/create")]
    Elicit(Box<ElicitParams>),
    /// Sampling. The response is a [`CreateMessageResult`](super::CreateMessageResult).
    #[serde(rename = "sampling/createMessage")]
    Sample(Box<CreateMessageParams>),
    /// A request for the client's roots. The response is a [`ListRootsResult`].
    #[serde(rename = "roots/list")]
    Roots(EmptyParams),
}

impl InputRequest {
    /// Returns the method and parameters of the JSON-RPC request that a handshake client is sent.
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

    /// Parses the input request that has this `method` and these `params`.
    pub(crate) fn parse(method: &str, params: &str) -> serde_json::Result<Self> {
        match method {
            "elicitation/create" => serde_json::from_str(params).map(Self::Elicit),
            "sampling/createMessage" => serde_json::from_str(params).map(Self::Sample),
            "roots/list" => serde_json::from_str(params).map(Self::Roots),
            _ => Err(de::Error::custom(format_args!("`{method}` is not an input request"))),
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
    /// The result by which a server asks for input on 2026-07-28. The client retries the request
    /// with its responses.
    #[derive(Default)]
    InputRequiredResult + meta {} {
        /// The input requests, by key.
        input_requests / with_input_requests: BTreeMap<String, InputRequest>,
        /// Opaque state that the client must send back unchanged.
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
        /// The name to show to users.
        name / with_name: String,
    }
}

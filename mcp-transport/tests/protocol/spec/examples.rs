//! The official examples decode into the typed model, and encode again without loss.

use std::{collections::BTreeMap, fmt::Debug, fs};

use mcp_core::{
    Limits, RawJson,
    jsonrpc::{Message, Params, RpcError},
    model::*,
    serde::{Serialize, de::DeserializeOwned},
};
use serde_json::{Value, json};

#[test]
#[ignore = "needs the specification in MCP_SPEC_DIR"]
fn survive_a_round_trip() {
    let mut count = 0;
    for folder in fs::read_dir(super::directory().join("2026-07-28/examples")).unwrap() {
        let folder = folder.unwrap();
        for file in fs::read_dir(folder.path()).unwrap() {
            let path = file.unwrap().path();
            let example = super::read(&path);
            let again = round_trip(folder.file_name().to_str().unwrap(), &example);
            assert_eq!(with_floats(again), with_floats(example), "{}", path.display());
            count += 1;
        }
    }
    assert_eq!(count, 129);
}

/// Decodes and encodes an example of the schema's `definition`.
fn round_trip(definition: &str, example: &Value) -> Value {
    let through = match definition {
        "CallToolRequest" | "CallToolRequestParams" => typed::<CallToolParams>,
        "CancelledNotification" | "CancelledNotificationParams" => typed::<CancelledParams>,
        "CompleteRequest" | "CompleteRequestParams" => typed::<CompleteParams>,
        "CreateMessageRequestParams" => typed::<CreateMessageParams>,
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => typed::<ElicitParams>,
        "GetPromptRequest" | "GetPromptRequestParams" => typed::<GetPromptParams>,
        "LoggingMessageNotification" | "LoggingMessageNotificationParams" => typed::<LogParams>,
        "ProgressNotification" | "ProgressNotificationParams" => typed::<ProgressParams>,
        "ReadResourceRequest" => typed::<ReadResourceParams>,
        "ResourceUpdatedNotification" | "ResourceUpdatedNotificationParams" => {
            typed::<ResourceParams>
        }
        "SubscriptionsListenRequest" | "SubscriptionsAcknowledgedNotification" => {
            typed::<ListenParams>
        }
        "PaginatedRequestParams"
        | "ListPromptsRequest"
        | "ListResourcesRequest"
        | "ListResourceTemplatesRequest"
        | "ListToolsRequest" => typed::<ListParams>,
        "DiscoverRequest"
        | "PromptListChangedNotification"
        | "ResourceListChangedNotification"
        | "ToolListChangedNotification" => typed::<EmptyParams>,

        "CallToolResult" | "CallToolResultResponse" => typed::<CallToolResult>,
        "CompleteResult" | "CompleteResultResponse" => typed::<CompleteResult>,
        "DiscoverResult" | "DiscoverResultResponse" => typed::<DiscoverResult>,
        "GetPromptResult" | "GetPromptResultResponse" => typed::<GetPromptResult>,
        "ListPromptsResult" | "ListPromptsResultResponse" => typed::<ListPromptsResult>,
        "ListResourcesResult" | "ListResourcesResultResponse" => typed::<ListResourcesResult>,
        "ListResourceTemplatesResult" | "ListResourceTemplatesResultResponse" => {
            typed::<ListResourceTemplatesResult>
        }
        "ListToolsResult" | "ListToolsResultResponse" => typed::<ListToolsResult>,
        "ReadResourceResult" | "ReadResourceResultResponse" => typed::<ReadResourceResult>,
        "SubscriptionsListenResult" | "SubscriptionsListenResultResponse" => typed::<EmptyResult>,
        "HeaderMismatchError"
        | "InternalError"
        | "InvalidParamsError"
        | "MethodNotFoundError"
        | "MissingRequiredClientCapabilityError"
        | "ParseError"
        | "UnsupportedProtocolVersionError" => typed::<RpcError>,

        "InputRequiredResult" => typed::<InputRequiredResult>,
        "InputRequests" => typed::<BTreeMap<String, InputRequest>>,
        "CreateMessageRequest" | "ElicitRequest" => typed::<InputRequest>,
        "ListRootsRequest" => roots_request,
        "InputResponses" => answers,
        "CreateMessageResult" => typed::<CreateMessageResult>,
        "ElicitResult" => typed::<ElicitResult>,
        "ListRootsResult" => typed::<ListRootsResult>,
        "BooleanSchema"
        | "NumberSchema"
        | "StringSchema"
        | "TitledMultiSelectEnumSchema"
        | "TitledSingleSelectEnumSchema"
        | "UntitledMultiSelectEnumSchema"
        | "UntitledSingleSelectEnumSchema" => form_field,

        "AudioContent" | "EmbeddedResource" | "ImageContent" | "ResourceLink" | "TextContent"
        | "ToolResultContent" | "ToolUseContent" => typed::<Content>,
        "BlobResourceContents" | "TextResourceContents" => typed::<ResourceContents>,
        "ClientCapabilities" => typed::<ClientCapabilities>,
        "ServerCapabilities" => typed::<ServerCapabilities>,
        "ModelPreferences" => typed::<ModelPreferences>,
        "Resource" => typed::<ResourceInfo>,
        "Root" => typed::<Root>,
        "SamplingMessage" => typed::<SamplingMessage>,
        "Tool" => typed::<ToolInfo>,
        _ => panic!("the model has no type for `{definition}`"),
    };
    if example.get("jsonrpc").is_some() { enveloped(example, through) } else { through(example) }
}

fn typed<T: Serialize + DeserializeOwned + Debug>(example: &Value) -> Value {
    let decoded: T = serde_json::from_str(&example.to_string())
        .unwrap_or_else(|error| panic!("{error}: {example}"));
    // What the model keeps as unknown would survive too. Only `resultType` belongs there.
    let shown = format!("{decoded:?}");
    for extra in shown.split("extra: {").skip(1) {
        let members = extra.split_once('}').unwrap().0;
        let is_kind = members.starts_with(r#""resultType""#) && !members.contains(',');
        assert!(members.is_empty() || is_kind, "no field for {members} in {example}");
    }
    assert!(!shown.contains("Other("), "unknown content in {example}");
    serde_json::to_string(&decoded).unwrap().parse().unwrap()
}

/// A whole message, whose parameters, result or error go `through` their type.
fn enveloped(example: &Value, through: fn(&Value) -> Value) -> Value {
    let mut message = Message::parse(example.to_string().as_bytes(), &Limits::default()).unwrap();
    let params =
        |params: &mut Params| *params = Params::new(&through(&params.parse().unwrap())).unwrap();
    match &mut message {
        Message::Request(request) => params(&mut request.params),
        Message::Notification(notification) => params(&mut notification.params),
        Message::Response(response) => match &mut response.outcome {
            Ok(result) => *result = RawJson::new(&through(&result.parse().unwrap())).unwrap(),
            Err(error) => *error = serde_json::from_value(through(&json!(error))).unwrap(),
        },
        other => panic!("{other:?}"),
    }
    serde_json::from_slice(&message.to_vec()).unwrap()
}

/// This example has an id, as a request of the handshake revisions does, but no `jsonrpc`.
fn roots_request(example: &Value) -> Value {
    assert_eq!(typed::<InputRequest>(example)["method"], example["method"]);
    let mut message = example.clone();
    message["jsonrpc"] = "2.0".into();
    let mut again = enveloped(&message, typed::<EmptyParams>);
    again.as_object_mut().unwrap().remove("jsonrpc");
    again
}

/// An answer's type follows from its question, which the example does not have.
fn answers(example: &Value) -> Value {
    let answers = example.as_object().unwrap().iter().map(|(key, answer)| {
        let is_form = answer.get("action").is_some();
        (
            key,
            if is_form {
                typed::<ElicitResult>(answer)
            } else {
                typed::<CreateMessageResult>(answer)
            },
        )
    });
    answers.collect()
}

/// The model keeps a form as the JSON Schema that it is.
fn form_field(example: &Value) -> Value {
    let form = json!({ "type": "object", "properties": { "field": example } });
    let mut again = typed::<ElicitParams>(&json!({ "message": "", "requestedSchema": form }));
    again["requestedSchema"]["properties"]["field"].take()
}

/// `50` and `50.0` are one number in JSON, but two for `Value`.
fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().unwrap().into(),
        Value::Array(items) => items.into_iter().map(with_floats).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key, with_floats(value))).collect()
        }
        other => other,
    }
}

//! Confirmations: elicitation forms without fields, which the user only accepts or declines.
//!
//! Codex can accept such a form without asking the user, but not a form that has a field. So a
//! confirmation is sent with one checkbox, which is already ticked.

use serde_json::{Value, json};

use crate::{
    protocol::model::{ElicitAction, ElicitMode, ElicitParams, ElicitResult, InputRequest},
    util::RawJson,
};

const FIELD: &str = "confirm";

/// Returns the form that asks the user to confirm `message`, still without the checkbox.
pub(crate) fn form(message: String) -> InputRequest {
    let schema = json!({ "type": "object", "properties": {} });
    InputRequest::Elicit(ElicitParams::new(message).with_requested_schema(schema).into())
}

/// Adds the checkbox if `request` is a form without fields. Returns true if it did.
pub(crate) fn add_box(request: &mut InputRequest) -> bool {
    let InputRequest::Elicit(params) = request else { return false };
    let is_form = params.mode != Some(ElicitMode::Url);
    let Some(Value::Object(schema)) = params.requested_schema.as_mut().filter(|_| is_form) else {
        return false;
    };
    if schema.get("properties").and_then(Value::as_object).is_some_and(|fields| !fields.is_empty())
    {
        return false;
    }
    let field = json!({ "type": "boolean", "title": "Confirm", "default": true });
    schema.insert("properties".to_owned(), json!({ FIELD: field }));
    true
}

/// Removes the checkbox from an answer. Accepting with the checkbox unticked becomes declining.
pub(crate) fn remove_box(answer: RawJson) -> RawJson {
    // An invalid answer is passed on unchanged, for the code that decodes it to report.
    let Ok(mut result) = answer.parse::<ElicitResult>() else { return answer };
    let value = result.content.as_mut().and_then(|content| content.shift_remove(FIELD));
    // A host may leave out a field that has its default, or send the text that was typed.
    let is_ticked = value.is_none_or(|value| value == true || value == "true");
    if result.action == ElicitAction::Accept && !is_ticked {
        result = ElicitResult::decline();
    }
    RawJson::of(&result)
}

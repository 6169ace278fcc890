//! A form without fields, which asks only for a yes.
//!
//! Codex can accept such a form with nobody asked, but not one that has a field. So it goes out
//! with one box, which is ticked already.

use serde_json::{Value, json};

use crate::{
    protocol::model::{ElicitAction, ElicitMode, ElicitParams, ElicitResult, InputRequest},
    util::RawJson,
};

const FIELD: &str = "confirm";

/// The form that asks for a yes to `message`, before [`add_box`].
pub(crate) fn form(message: String) -> InputRequest {
    let schema = json!({ "type": "object", "properties": {} });
    InputRequest::Elicit(ElicitParams::new(message).with_requested_schema(schema).into())
}

/// Adds the box if `request` is a form without fields, and says whether it is.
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

/// The answer to the form as it was without the box. To send it unticked is to decline.
pub(crate) fn remove_box(answer: RawJson) -> RawJson {
    // Whoever reads an invalid answer next reports it.
    let Ok(mut result) = answer.parse::<ElicitResult>() else { return answer };
    let value = result.content.as_mut().and_then(|content| content.shift_remove(FIELD));
    // A host may leave out a field that has its default, or send the text that was typed.
    let is_ticked = value.is_none_or(|value| value == true || value == "true");
    if result.action == ElicitAction::Accept && !is_ticked {
        result = ElicitResult::decline();
    }
    RawJson::of(&result)
}

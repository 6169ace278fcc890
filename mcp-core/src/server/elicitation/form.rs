//! Forms: the flat subset of JSON Schema that a host can show to a user.

use std::any::type_name;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::question::decode;
use crate::{
    protocol::{RpcError, model::*},
    schema::{alternatives, append, arguments::Checker, bounds, exact_input, listed, named, text},
    util::{Limits, Object, RawJson},
};

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];
/// The keywords that a form's schema allows. Others go into the description, and are still checked.
const CONSTRAINTS: [&str; 6] =
    ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

pub(crate) struct Form {
    pub schema: Value,
    checker: Checker,
}

impl Form {
    pub fn of<T: JsonSchema>() -> Result<Self, String> {
        let exact = exact_input::<T>();
        let form = flatten(&exact)
            .and_then(|schema| Ok(Self { schema, checker: Checker::derived(&exact)? }));
        form.map_err(|cause| format!("`{}` cannot be a form: {cause}", type_name::<T>()))
    }

    /// Creates a form whose schema is sent unchanged.
    pub fn supplied(schema: Value) -> Result<Self, String> {
        let checker = flatten(&schema).and_then(|_| Checker::simple(&schema));
        let checker = checker.map_err(|cause| format!("the schema cannot be a form: {cause}"))?;
        Ok(Self { schema, checker })
    }

    /// Checks what the user filled in. Hosts often send a number as the text that was typed.
    pub fn read<T: DeserializeOwned>(&self, content: Object) -> Result<T, RpcError> {
        let checked =
            self.checker.check(Some(Value::from(content).into()), false, &Limits::default());
        checked.and_then(|content| content.parse()).map_err(|error| {
            let message = error.to_string().replacen("Invalid arguments", "Invalid answer", 1);
            RpcError::invalid_params(message)
        })
    }
}

/// Checks an answer to `request` without the handler that made it, as `tasks/update` must.
pub(crate) fn check_answer(request: &InputRequest, answer: &RawJson) -> Result<(), RpcError> {
    match request {
        InputRequest::Sample(_) => decode::<CreateMessageResult>(answer).map(drop),
        InputRequest::Roots(_) => decode::<ListRootsResult>(answer).map(drop),
        InputRequest::Elicit(params) => {
            let result: ElicitResult = decode(answer)?;
            if result.action == ElicitAction::Accept
                && let Some(schema) = &params.requested_schema
            {
                let form = Form::supplied(schema.clone()).map_err(RpcError::internal)?;
                form.read::<Object>(result.content.unwrap_or_default())?;
            }
            Ok(())
        }
    }
}

/// Converts the schema of a struct into a form's `requestedSchema`, or says why it cannot.
fn flatten(root: &Value) -> Result<Value, String> {
    let variants = alternatives(root, root)?;
    let [object] = &variants[..] else {
        return Err("it is not one struct with named fields".to_owned());
    };
    let is_map = object.get("additionalProperties").is_some_and(|others| *others != false);
    if text(object, "type") != Some("object") || is_map {
        return Err("it is not a struct with named fields".to_owned());
    }
    let mut form = json!({ "type": "object", "properties": {} });
    for (name, property) in named(object, "properties") {
        form["properties"][name] = field(property, root).ok_or(format!("the field `{name}` is not a string, a number, a `bool`, an enum without data, or a list of such an enum"))?.into();
    }
    if let required @ [_, ..] = listed(object, "required") {
        form["required"] = required.into();
    }
    Ok(form)
}

fn field(property: &Value, root: &Value) -> Option<Object> {
    let options = options(property, root)?;
    let mut field = match (choices(&options, "oneOf"), &options[..]) {
        (Some(choices), _) => choices,
        (None, [only]) => plain_field(only, root)?,
        _ => return None,
    };
    let other_constraints = field.remove("description");
    for keyword in ["title", "description", "default", "enumNames"] {
        if let Some(value) = property.get(keyword).filter(|value| !value.is_null()) {
            field.insert(keyword.to_owned(), value.clone());
        }
    }
    if let Some(Value::String(words)) = &other_constraints {
        append(&mut field, words);
    }
    Some(field)
}

fn plain_field(schema: &Object, root: &Value) -> Option<Object> {
    let mut field = Object::new();
    match text(schema, "type")? {
        "string" | "number" | "integer" | "boolean" => {}
        "array" => {
            let mut items = choices(&options(schema.get("items")?, root)?, "anyOf")?;
            if items.contains_key("anyOf") {
                items.remove("type");
            }
            field.insert("items".to_owned(), items.into());
        }
        _ => return None,
    }
    let mut rest = schema.clone();
    let keywords = ["type"].iter().chain(&CONSTRAINTS);
    field.extend(keywords.filter_map(|keyword| rest.remove_entry(*keyword)));
    let format = rest.remove_entry("format");
    field.extend(format.filter(|(_, format)| FORMATS.iter().any(|known| format == known)));
    rest.remove("uniqueItems");
    if let other_constraints @ [_, ..] = &bounds(&rest)[..] {
        let description = format!("It must be {}.", other_constraints.join(", "));
        field.insert("description".to_owned(), description.into());
    }
    Some(field)
}

/// Returns a field's alternative schemas, except null, without the field's title and description.
fn options(property: &Value, root: &Value) -> Option<Vec<Object>> {
    let mut bare = property.as_object()?.clone();
    bare.retain(|keyword, _| keyword != "title" && keyword != "description");
    let mut options = alternatives(&bare.into(), root).ok()?;
    options.retain(|option| text(option, "type") != Some("null"));
    Some(options)
}

/// Returns the schema of a choice of strings: an `enum`, or titled options under `keyword` if any
/// variant has a doc comment.
fn choices(options: &[Object], keyword: &str) -> Option<Object> {
    let mut choices = Vec::new();
    for option in options {
        let values = match (option.get("const"), listed(option, "enum")) {
            (Some(value), _) => std::slice::from_ref(value),
            (None, []) => return None,
            (None, values) => values,
        };
        let doc =
            text(option, "title").or(text(option, "description")).filter(|_| values.len() == 1);
        for value in values.iter().filter(|value| !value.is_null()) {
            choices.push((value.as_str()?, doc.and_then(|doc| doc.lines().next())));
        }
    }
    let mut field = Object::from_iter([("type".to_owned(), "string".into())]);
    if choices.iter().any(|(_, title)| title.is_some()) {
        let titled = choices
            .iter()
            .map(|(value, title)| json!({ "const": value, "title": title.unwrap_or(value) }));
        field.insert(keyword.to_owned(), titled.collect());
    } else {
        field.insert("enum".to_owned(), choices.iter().map(|(value, _)| *value).collect());
    }
    (!choices.is_empty()).then_some(field)
}

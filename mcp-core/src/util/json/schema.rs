//! Reads the keywords of a JSON Schema, and walks through its subschemas.

use serde_json::Value;

use super::Object;

/// How a keyword's value holds schemas.
enum Holds {
    ByName,
    InOrder,
    One,
}

fn holds(keyword: &str, value: &Value) -> Option<Holds> {
    match keyword {
        "properties" | "patternProperties" | "$defs" | "definitions" => Some(Holds::ByName),
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => Some(Holds::InOrder),
        "items" if value.is_array() => Some(Holds::InOrder),
        "items" | "additionalProperties" | "unevaluatedProperties" | "not" => Some(Holds::One),
        _ => None,
    }
}

/// The schemas directly inside `schema`.
pub(crate) fn subschemas(schema: &mut Object) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema {
        match (holds(keyword, value), value) {
            (Some(Holds::ByName), Value::Object(named)) => found.extend(named.values_mut()),
            (Some(Holds::InOrder), Value::Array(listed)) => found.extend(listed),
            (Some(Holds::One), one) => found.push(one),
            _ => {}
        }
    }
    found
}

/// `schema` and every schema inside it, as far as they are objects.
pub(crate) fn all_schemas(schema: &Value) -> Vec<&Object> {
    let Value::Object(schema) = schema else { return Vec::new() };
    let mut found = vec![schema];
    for (keyword, value) in schema {
        match (holds(keyword, value), value) {
            (Some(Holds::ByName), Value::Object(named)) => {
                found.extend(named.values().flat_map(all_schemas))
            }
            (Some(Holds::InOrder), Value::Array(listed)) => {
                found.extend(listed.iter().flat_map(all_schemas))
            }
            (Some(Holds::One), one) => found.extend(all_schemas(one)),
            _ => {}
        }
    }
    found
}

/// Calls `visit` on every schema that is an object, the innermost first.
pub(crate) fn visit_schemas(schema: &mut Value, visit: &mut dyn FnMut(&mut Object)) {
    if let Value::Object(schema) = schema {
        for inner in subschemas(schema) {
            visit_schemas(inner, visit);
        }
        visit(schema);
    }
}

/// The items of an array keyword, or none.
pub(crate) fn listed<'a>(schema: &'a Object, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The members of an object keyword, or none.
pub(crate) fn named<'a>(
    schema: &'a Object,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}

pub(crate) fn is_required(schema: &Object, name: &str) -> bool {
    listed(schema, "required").iter().any(|required| required == name)
}

pub(crate) fn text<'a>(schema: &'a Object, keyword: &str) -> Option<&'a str> {
    schema.get(keyword)?.as_str()
}

/// Whether `kind` is the schema's `type`, or one of them.
pub(crate) fn has_type(schema: &Object, kind: &str) -> bool {
    text(schema, "type") == Some(kind) || listed(schema, "type").iter().any(|listed| listed == kind)
}

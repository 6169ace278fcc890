//! Reads the keywords of a JSON Schema, and walks through its subschemas.

use serde_json::Value;

use super::Object;

/// How a keyword's value contains subschemas.
enum Nesting {
    Map,
    Array,
    Single,
}

fn nesting(keyword: &str, value: &Value) -> Option<Nesting> {
    match keyword {
        "properties" | "patternProperties" | "$defs" | "definitions" => Some(Nesting::Map),
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => Some(Nesting::Array),
        "items" if value.is_array() => Some(Nesting::Array),
        "items" | "additionalProperties" | "unevaluatedProperties" | "not" => Some(Nesting::Single),
        _ => None,
    }
}

/// Returns the schemas directly inside `schema`.
pub(crate) fn subschemas(schema: &mut Object) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema {
        match (nesting(keyword, value), value) {
            (Some(Nesting::Map), Value::Object(named)) => found.extend(named.values_mut()),
            (Some(Nesting::Array), Value::Array(listed)) => found.extend(listed),
            (Some(Nesting::Single), one) => found.push(one),
            _ => {}
        }
    }
    found
}

/// Returns `schema` and every schema inside it, except those that are not objects.
pub(crate) fn all_schemas(schema: &Value) -> Vec<&Object> {
    let Value::Object(schema) = schema else { return Vec::new() };
    let mut children = Vec::new();
    for (keyword, value) in schema {
        match (nesting(keyword, value), value) {
            (Some(Nesting::Map), Value::Object(named)) => children.extend(named.values()),
            (Some(Nesting::Array), Value::Array(listed)) => children.extend(listed),
            (Some(Nesting::Single), one) => children.push(one),
            _ => {}
        }
    }
    std::iter::once(schema).chain(children.into_iter().flat_map(all_schemas)).collect()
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

/// Returns the items of `keyword`, or none if it is absent or not an array.
pub(crate) fn listed<'a>(schema: &'a Object, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Returns the members of `keyword`, or none if it is absent or not an object.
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

/// Returns true if `kind` is the schema's `type`, or one of its types.
pub(crate) fn has_type(schema: &Object, kind: &str) -> bool {
    text(schema, "type") == Some(kind) || listed(schema, "type").iter().any(|listed| listed == kind)
}

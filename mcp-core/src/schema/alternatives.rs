//! Expands a schema's `$ref`, `allOf`, `anyOf` and `oneOf` into a flat list of alternatives.

use serde_json::{Value, json};

use crate::util::Object;

/// These limits are far above what any Rust type needs, and keep a hostile schema cheap.
const MAX_ALTERNATIVES: usize = 4096;
const MAX_DEPTH: usize = 32;

/// Returns schemas with at most one `type` each. A value fits `schema` if it fits one of them.
///
/// Only the top level is expanded. `oneOf` counts as `anyOf`, since serde takes the first match.
pub(crate) fn alternatives(schema: &Value, root: &Value) -> Result<Vec<Object>, String> {
    expand(schema, root, MAX_DEPTH)
}

fn expand(schema: &Value, root: &Value, depth: usize) -> Result<Vec<Object>, String> {
    let depth = depth.checked_sub(1).ok_or("it refers to itself without end")?;
    let mut base = match schema {
        Value::Object(schema) => schema.clone(),
        Value::Bool(allowed) => return Ok(allowed.then(Object::new).into_iter().collect()),
        _ => return Err(format!("{schema} is not a schema")),
    };
    base.shift_remove("$defs");
    let mut choices: Vec<Vec<Value>> = Vec::new();
    if let Some(Value::String(target)) = base.shift_remove("$ref") {
        let decoded = percent_encoding::percent_decode_str(&target).decode_utf8_lossy();
        let found = decoded.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        let found = found.ok_or(format!("`$ref` leads outside the schema: {target}"))?;
        choices.push(vec![found.clone()]);
    }
    if let Some(Value::Array(parts)) = base.shift_remove("allOf") {
        choices.extend(parts.into_iter().map(|part| vec![part]));
    }
    for keyword in ["anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = base.shift_remove(keyword) {
            choices.push(branches);
        }
    }
    if let Some(Value::Array(kinds)) = base.get("type") {
        choices.push(kinds.iter().map(|kind| json!({ "type": kind })).collect());
        base.shift_remove("type");
    }
    let mut result = vec![base];
    for branches in choices {
        let mut product = Vec::new();
        for branch in &branches {
            for option in expand(branch, root, depth)? {
                for base in &result {
                    product.extend(merge(base.clone(), &option)?);
                }
                if product.len() > MAX_ALTERNATIVES {
                    return Err(format!("it has more than {MAX_ALTERNATIVES} alternatives"));
                }
            }
        }
        result = product;
    }
    Ok(result)
}

/// Returns a schema for the values that fit both, or `None` if their types exclude each other.
fn merge(mut base: Object, other: &Object) -> Result<Option<Object>, String> {
    for (keyword, value) in other {
        let Some(existing) = base.get_mut(keyword) else {
            base.insert(keyword.to_owned(), value.clone());
            continue;
        };
        match (keyword.as_str(), existing, value) {
            (_, existing, value) if existing == value => {}
            ("type", existing, value) if existing == "number" && value == "integer" => {
                existing.clone_from(value)
            }
            ("type", existing, value) if existing == "integer" && value == "number" => {}
            ("type", ..) => return Ok(None),
            ("required", Value::Array(names), Value::Array(more)) => {
                let new: Vec<_> = more.iter().filter(|name| !names.contains(name)).collect();
                names.extend(new.into_iter().cloned());
            }
            ("properties", Value::Object(properties), Value::Object(more)) => {
                for (name, schema) in more {
                    let both =
                        properties.get(name).map(|first| json!({ "allOf": [first, schema] }));
                    properties.insert(name.to_owned(), both.unwrap_or_else(|| schema.clone()));
                }
            }
            // The inner value is more specific: it describes the variant, and not the whole enum.
            ("description" | "title" | super::ALIASES, existing, value) => {
                existing.clone_from(value)
            }
            ("default" | "examples", ..) => {}
            _ => return Err(format!("it combines two different values of `{keyword}`")),
        }
    }
    Ok(Some(base))
}

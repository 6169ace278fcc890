//! Rewrites an exact schema into the subset that every host accepts.

use serde_json::{Value, json};

use super::{
    KEEPS_NULL, PRIVATE_PREFIX, REQUIRES,
    describe::{append, repeat_constraints},
    excluded_number, has_type, listed, portable,
    root::object_root,
    rust_type_range, text, visit_schemas,
};
use crate::util::{Object, distinct, join, json::schema::subschemas};

type Rewrite = fn(&mut Object);

pub(crate) fn publish_input(exact: &Value) -> Result<Value, String> {
    let mut schema = object_root(exact)?;
    rewrite(&mut schema, &[drop_optional_null, portable::key_patterns_in_words, name_companions]);
    make_portable(&mut schema, &[portable::bound_sizes, portable::rare_format_in_words]);
    rewrite(&mut schema, &[split_type_list]);
    Ok(schema)
}

pub(crate) fn publish_output(mut schema: Value) -> Value {
    make_portable(&mut schema, &[portable::format_in_words]);
    schema
}

/// Applies the rewrites that inputs and outputs share, and the `extra` ones of either.
fn make_portable(schema: &mut Value, extra: &[Rewrite]) {
    rewrite(schema, &[replace_bool_schemas, use_any_of, join_unit_variants, add_items]);
    // The constraints go into the description first, before any of them is removed.
    rewrite(
        schema,
        &[repeat_constraints, portable::drop_large_numbers, portable::translate_patterns],
    );
    rewrite(schema, extra);
    rewrite(schema, &[drop_number_formats, describe_any, drop_private_keywords]);
}

fn rewrite(schema: &mut Value, steps: &[Rewrite]) {
    visit_schemas(schema, &mut |schema| steps.iter().for_each(|step| step(schema)));
}

fn drop_optional_null(schema: &mut Object) {
    let required = listed(schema, "required").to_vec();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        let Value::Object(property) = property else { continue };
        if property.get("default").is_some_and(Value::is_null) {
            property.shift_remove("default");
        }
        // If the default is another value, `null` is the only way to say "none".
        let means_something = property.contains_key(KEEPS_NULL) || property.contains_key("default");
        if !required.iter().any(|required| required == name) && !means_something {
            remove_null(property);
        }
    }
}

/// Names a field's required companions in words, since few hosts know `dependentRequired`.
fn name_companions(schema: &mut Object) {
    let names = listed(schema, REQUIRES).iter().filter_map(Value::as_str);
    let names = join(names.map(|name| format!("`{name}`")), "and");
    if !names.is_empty() {
        append(schema, &format!("Only together with {names}."));
    }
}

fn remove_null(schema: &mut Object) {
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(kinds)) = schema.get_mut("type") {
        kinds.retain(|kind| kind != "null");
        if let [only] = &kinds[..] {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        branches.retain(|branch| branch["type"] != "null");
        branches.iter_mut().filter_map(Value::as_object_mut).for_each(remove_null);
        lift_only_branch(schema);
    }
}

fn lift_only_branch(schema: &mut Object) {
    if let [Value::Object(only)] = listed(schema, "anyOf") {
        let only = only.clone();
        schema.shift_remove("anyOf");
        for (keyword, value) in only {
            schema.entry(&keyword).or_insert(value);
        }
    }
}

/// Turns a list of types into an `anyOf`, since Gemini accepts only the latter.
fn split_type_list(schema: &mut Object) {
    let kinds = listed(schema, "type").to_vec();
    if kinds.is_empty() {
        return;
    }
    let mut constraints = std::mem::take(schema);
    for annotation in ["title", "description", "default"] {
        if let Some(value) = constraints.shift_remove(annotation) {
            schema.insert(annotation.to_owned(), value);
        }
    }
    remove_null(&mut constraints);
    let branch = |kind: Value| {
        let mut branch = if kind == "null" { Object::new() } else { constraints.clone() };
        branch.insert("type".to_owned(), kind);
        Value::Object(branch)
    };
    schema.insert("anyOf".to_owned(), kinds.into_iter().map(branch).collect());
}

fn replace_bool_schemas(schema: &mut Object) {
    // `true` is the default. `false` breaks some hosts, and the server enforces it anyway.
    for keyword in ["additionalProperties", "unevaluatedProperties"] {
        if schema.get(keyword).is_some_and(Value::is_boolean) {
            schema.shift_remove(keyword);
        }
    }
    for inner in subschemas(schema) {
        if let Value::Bool(allowed) = inner {
            *inner = if *allowed { json!({}) } else { json!({ "not": {} }) };
        }
    }
}

fn use_any_of(schema: &mut Object) {
    if let Some(value) = schema.shift_remove("const") {
        schema.insert("enum".to_owned(), vec![value].into());
    }
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".to_owned(), branches);
    }
}

/// Joins the unit variants into one `enum`, and lists their doc comments in the description.
fn join_unit_variants(schema: &mut Object) {
    let Some(Value::Array(branches)) = schema.get_mut("anyOf") else { return };
    let is_unit = |branch: &mut Value| branch["type"] == "string" && branch["enum"].is_array();
    let units: Vec<Value> = branches.extract_if(.., is_unit).collect();
    if units.is_empty() {
        return;
    }
    let (mut values, mut docs) = (Vec::new(), Vec::new());
    for unit in units.iter().filter_map(Value::as_object) {
        values.extend_from_slice(listed(unit, "enum"));
        let doc: Vec<&str> =
            ["title", "description"].iter().filter_map(|key| text(unit, key)).collect();
        match listed(unit, "enum") {
            _ if doc.is_empty() => {}
            [value] => docs.push(format!("- {value}: {}", doc.join(". "))),
            _ => docs.push(doc.join(". ")),
        }
    }
    let mut joined = Object::new();
    joined.insert("type".to_owned(), "string".into());
    joined.insert("enum".to_owned(), distinct(values).into());
    branches.insert(0, joined.into());
    lift_only_branch(schema);
    if !docs.is_empty() {
        append(schema, &docs.join("\n"));
    }
}

fn add_items(schema: &mut Object) {
    if !has_type(schema, "array") || schema.contains_key("items") {
        return;
    }
    let mut schemas = distinct(listed(schema, "prefixItems").to_vec());
    let items = if schemas.len() > 1 {
        json!({ "anyOf": schemas })
    } else {
        schema.shift_remove("prefixItems");
        schemas.pop().unwrap_or_else(|| json!({}))
    };
    schema.insert("items".to_owned(), items);
}

fn drop_number_formats(schema: &mut Object) {
    let format = text(schema, "format").unwrap_or_default();
    // JavaScript hosts cannot hold 64-bit bounds exactly, so only the server checks those.
    let range = rust_type_range(schema).filter(|_| format.ends_with("int32"));
    if has_type(schema, "integer") || has_type(schema, "number") {
        schema.shift_remove("format");
    }
    // Several hosts do not know `not`, and the description already names the excluded number.
    if excluded_number(schema).is_some() {
        schema.shift_remove("not");
    }
    if let Some((min, max)) = range {
        schema.entry("minimum").or_insert(min);
        schema.entry("maximum").or_insert(max);
    }
}

pub(crate) fn is_untyped(schema: &Object) -> bool {
    !["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf", "not"]
        .iter()
        .any(|keyword| schema.contains_key(*keyword))
}

fn describe_any(schema: &mut Object) {
    if is_untyped(schema) {
        schema.entry("description").or_insert("Any JSON value.".into());
    }
}

fn drop_private_keywords(schema: &mut Object) {
    schema.retain(|keyword, _| !keyword.starts_with(PRIVATE_PREFIX));
}

//! Rewrites an exact schema into the subset that every host accepts.

use serde_json::{Value, json};

use super::{
    KEEPS_NULL, PRIVATE, REQUIRES,
    describe::{append, repeat_constraints},
    excluded_number, has_type, listed, mend, natural_range,
    root::one_object,
    text, visit_schemas,
};
use crate::util::{Object, distinct, join, json::schema::subschemas};

type Rewrite = fn(&mut Object);

pub(crate) fn publish_input(exact: &Value) -> Result<Value, String> {
    let mut schema = one_object(exact)?;
    rewrite(&mut schema, &[optional_is_not_nullable, mend::key_patterns_in_words, name_companions]);
    let mends: [Rewrite; 2] = [mend::bound_sizes, mend::rare_format_in_words];
    make_portable(&mut schema, &mends);
    rewrite(&mut schema, &[split_type_list]);
    Ok(schema)
}

pub(crate) fn publish_output(mut schema: Value) -> Value {
    make_portable(&mut schema, &[mend::format_in_words]);
    schema
}

/// `mends` are those that only arguments or only results need.
fn make_portable(schema: &mut Value, mends: &[Rewrite]) {
    rewrite(schema, &[only_object_subschemas, only_any_of, join_unit_variants, always_items]);
    // The description gets the constraints first, so it keeps those that are then left out.
    rewrite(schema, &[repeat_constraints, mend::only_exact_numbers, mend::portable_patterns]);
    rewrite(schema, mends);
    rewrite(schema, &[plain_numbers, describe_any, no_private_keywords]);
}

fn rewrite(schema: &mut Value, steps: &[Rewrite]) {
    visit_schemas(schema, &mut |schema| steps.iter().for_each(|step| step(schema)));
}

fn optional_is_not_nullable(schema: &mut Object) {
    let required = listed(schema, "required").to_vec();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        let Value::Object(property) = property else { continue };
        if property.get("default").is_some_and(Value::is_null) {
            property.shift_remove("default");
        }
        // Beside another default, `null` is the only way to say "none".
        let means_something = property.contains_key(KEEPS_NULL) || property.contains_key("default");
        if !required.iter().any(|required| required == name) && !means_something {
            remove_null(property);
        }
    }
}

/// Few hosts know `dependentRequired`.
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

/// Gemini takes `anyOf`, but no list of types.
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

fn only_object_subschemas(schema: &mut Object) {
    // Left out, these mean `true`; `false` is enforced by the server and upsets hosts.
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

fn only_any_of(schema: &mut Object) {
    if let Some(value) = schema.shift_remove("const") {
        schema.insert("enum".to_owned(), vec![value].into());
    }
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".to_owned(), branches);
    }
}

/// Variants without fields become one `enum`, and their docs a list in its description.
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
            [value] => docs.push(format!("- {}: {}", value, doc.join(". "))),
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

fn always_items(schema: &mut Object) {
    if !has_type(schema, "array") || schema.contains_key("items") {
        return;
    }
    let mut forms = distinct(listed(schema, "prefixItems").to_vec());
    let items = if forms.len() > 1 {
        json!({ "anyOf": forms })
    } else {
        schema.shift_remove("prefixItems");
        forms.pop().unwrap_or_else(|| json!({}))
    };
    schema.insert("items".to_owned(), items);
}

fn plain_numbers(schema: &mut Object) {
    let format = text(schema, "format").unwrap_or_default();
    // 64-bit bounds are beyond what JavaScript hosts can hold, so only the server checks those.
    let range = natural_range(schema).filter(|_| format.ends_with("int32"));
    if has_type(schema, "integer") || has_type(schema, "number") {
        schema.shift_remove("format");
    }
    // The description has it, and several hosts know no `not`.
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

fn no_private_keywords(schema: &mut Object) {
    schema.retain(|keyword, _| !keyword.starts_with(PRIVATE));
}

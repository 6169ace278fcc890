//! Makes the root of an input schema one plain object, as Anthropic and OpenAI require.

use serde_json::{Value, json};

use super::{alternatives, append, is_required, listed, named, quoted_list, required_keys, text};
use crate::util::{Object, distinct, join};

pub(super) fn object_root(exact: &Value) -> Result<Value, String> {
    let mut exact = exact.clone();
    // The tool's description has the same text.
    if let Value::Object(root) = &mut exact {
        root.shift_remove("description");
    }
    let mut variants = alternatives(&exact, &exact)?;
    if variants.is_empty() || variants.iter().any(|variant| text(variant, "type") != Some("object"))
    {
        let message = "arguments must be an object: use a struct with named fields, or an enum \
                       with `#[serde(tag = \"kind\")]`";
        return Err(message.to_owned());
    }
    let mut root =
        if variants.len() == 1 { variants.swap_remove(0) } else { merge_variants(&variants) };
    root.entry("properties").or_insert(json!({}));
    if let Some(definitions) = exact.get("$defs") {
        root.insert("$defs".to_owned(), definitions.clone());
    }
    Ok(root.into())
}

/// Returns one object with the fields of all variants. It requires those that every variant does.
fn merge_variants(variants: &[Object]) -> Object {
    let required: Vec<Value> = (listed(&variants[0], "required").iter())
        .filter(|name| variants.iter().all(|variant| listed(variant, "required").contains(name)))
        .cloned()
        .collect();
    let constant =
        |variant: &Object, name: &str| variant.get("properties")?.get(name)?.get("const").cloned();
    let tag = (required.iter().filter_map(Value::as_str))
        .find(|name| variants.iter().all(|variant| constant(variant, name).is_some()));
    let tags = distinct(variants.iter().filter_map(|variant| constant(variant, tag?)));
    // If a second enum is flattened too, several variants share each value of the tag.
    let tag_decides = tags.len() == variants.len();

    let mut schemas: Vec<(&String, Vec<Value>)> = Vec::new();
    for variant in variants {
        for (name, schema) in named(variant, "properties") {
            let mut schema = schema.clone();
            if tag_decides
                && tag == Some(name)
                && let Some(description) = variant.get("description")
            {
                schema["description"] = description.clone();
            }
            match schemas.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) if known.contains(&schema) => {}
                Some((_, known)) => known.push(schema),
                None => schemas.push((name, vec![schema])),
            }
        }
    }

    let mut properties = Object::new();
    for (name, mut schemas) in schemas {
        let mut schema =
            if schemas.len() == 1 { schemas.swap_remove(0) } else { json!({ "anyOf": schemas }) };
        if let (Some(tag), Some(schema)) = (tag, schema.as_object_mut()) {
            let has_field =
                |variant: &Object| named(variant, "properties").any(|(known, _)| known == name);
            let (mut allowed, mut required) = (Vec::new(), Vec::new());
            for value in &tags {
                let has_tag = |variant: &&Object| constant(variant, tag).as_ref() == Some(value);
                if variants.iter().filter(has_tag).any(has_field) {
                    allowed.push(value.clone());
                }
                if variants.iter().filter(has_tag).all(|variant| is_required(variant, name)) {
                    required.push(value.clone());
                }
            }
            let when = |values: &[Value]| format!("when `{tag}` is {}", quoted_list(values));
            if allowed.len() < tags.len() {
                let and_then = if required == allowed { ", and then required" } else { "" };
                append(schema, &format!("Only {}{and_then}.", when(&allowed)));
            }
            if !required.is_empty() && required.len() < allowed.len() {
                append(schema, &format!("Required {}.", when(&required)));
            }
        }
        properties.insert(name.to_owned(), schema);
    }
    let mut root = Object::new();
    root.insert("type".to_owned(), "object".into());
    root.insert("properties".to_owned(), properties.into());
    if !tag_decides {
        root.insert("description".to_owned(), describe_variants(variants).into());
    }
    if !required.is_empty() {
        root.insert("required".to_owned(), required.into());
    }
    root
}

/// Describes which fields go together, for variants that no tag tells apart.
fn describe_variants(variants: &[Object]) -> String {
    let mut list = "Give the fields of one of these:".to_owned();
    for variant in variants {
        let keys = join(required_keys(variant), "and");
        list += &format!("\n- {}", if keys.is_empty() { "none required" } else { &keys });
        let optional = named(variant, "properties").filter(|(name, _)| !is_required(variant, name));
        let optional = join(optional.map(|(name, _)| format!("`{name}`")), "and");
        list.extend((!optional.is_empty()).then(|| format!(", optionally with {optional}")));
        list.extend(text(variant, "description").map(|doc| format!(": {doc}")));
    }
    list
}

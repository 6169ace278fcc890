//! Makes the root of an input schema one plain object, as Anthropic and OpenAI require.

use serde_json::{Value, json};

use super::{
    alternatives, describe::append, is_required, listed, named, quoted_list, required_keys, text,
};
use crate::util::{Object, distinct, join};

pub(super) fn one_object(exact: &Value) -> Result<Value, String> {
    let mut exact = exact.clone();
    exact.as_object_mut().map(without_description);
    let mut variants = alternatives(&exact, &exact)?;
    if variants.is_empty() || variants.iter().any(|variant| text(variant, "type") != Some("object"))
    {
        return Err(
            "arguments must be an object: use a struct with named fields, or an enum with \
                    `#[serde(tag = \"kind\")]`"
                .to_owned(),
        );
    }
    let mut root = if variants.len() == 1 { variants.swap_remove(0) } else { merged(&variants) };
    root.entry("properties").or_insert(json!({}));
    if let Some(definitions) = exact.get("$defs") {
        root.insert("$defs".to_owned(), definitions.clone());
    }
    Ok(root.into())
}

/// The tool's own description says the same.
fn without_description(root: &mut Object) {
    root.shift_remove("description");
}

/// One object with the fields of all variants. Only those that all require are required.
fn merged(variants: &[Object]) -> Object {
    let required: Vec<Value> = (listed(&variants[0], "required").iter())
        .filter(|name| variants.iter().all(|variant| listed(variant, "required").contains(name)))
        .cloned()
        .collect();
    let constant =
        |variant: &Object, name: &str| variant.get("properties")?.get(name)?.get("const").cloned();
    let tag = (required.iter().filter_map(Value::as_str))
        .find(|name| variants.iter().all(|variant| constant(variant, name).is_some()));
    let tags = distinct(variants.iter().filter_map(|variant| constant(variant, tag?)));
    // With a second flattened enum, each value of the tag stands for several variants.
    let tag_decides = tags.len() == variants.len();

    let mut forms: Vec<(&String, Vec<Value>)> = Vec::new();
    for variant in variants {
        for (name, schema) in named(variant, "properties") {
            let mut schema = schema.clone();
            if let Some(description) =
                variant.get("description").filter(|_| tag_decides && tag == Some(name))
            {
                schema["description"] = description.clone();
            }
            match forms.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) if known.contains(&schema) => {}
                Some((_, known)) => known.push(schema),
                None => forms.push((name, vec![schema])),
            }
        }
    }

    let mut properties = Object::new();
    for (name, mut forms) in forms {
        let mut schema =
            if forms.len() == 1 { forms.swap_remove(0) } else { json!({ "anyOf": forms }) };
        if let (Some(tag), Some(schema)) = (tag, schema.as_object_mut()) {
            let with_tag = |value| {
                variants
                    .iter()
                    .filter(move |variant| constant(variant, tag).as_ref() == Some(value))
            };
            let has_field =
                |variant: &Object| named(variant, "properties").any(|(known, _)| known == name);
            let (mut allowed, mut required) = (Vec::new(), Vec::new());
            for value in &tags {
                allowed.extend(with_tag(value).any(has_field).then(|| value.clone()));
                required.extend(
                    with_tag(value)
                        .all(|variant| is_required(variant, name))
                        .then(|| value.clone()),
                );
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
        root.insert("description".to_owned(), choices(variants).into());
    }
    if !required.is_empty() {
        root.insert("required".to_owned(), required.into());
    }
    root
}

/// Says which fields go together, where no tag can.
fn choices(variants: &[Object]) -> String {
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

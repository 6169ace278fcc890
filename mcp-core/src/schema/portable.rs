//! Replaces the keywords that some host would drop or refuse, mostly with a description.
//!
//! No constraint is lost: the model reads it in the description, and arguments are checked against
//! the exact schema. The table in [`quirks`](super::quirks) names the hosts.

use serde_json::Value;

use super::{append, has_type, named, pattern, text};
use crate::util::{Object, distinct, join};

/// `Number.MAX_SAFE_INTEGER`.
const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// The keywords whose value can be a number of the field's own Rust type.
pub(crate) const NUMBER_KEYWORDS: [&str; 5] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "default"];

/// The string formats that OpenAI's API accepts.
pub(crate) const COMMON_FORMATS: [&str; 9] =
    ["date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

pub(crate) fn is_inexact_in_javascript(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.abs() > LARGEST_EXACT_INTEGER as f64)
}

pub(super) fn drop_large_numbers(schema: &mut Object) {
    schema.retain(|keyword, value| {
        !(NUMBER_KEYWORDS.contains(&keyword.as_str()) && is_inexact_in_javascript(value))
    });
}

/// Gives `usize` and `isize` the largest maximum that JavaScript holds exactly. Counts stay below
/// it, and the bound tells them apart from a `u64`, which may be an id that JavaScript rounds.
pub(super) fn bound_sizes(schema: &mut Object) {
    if matches!(text(schema, "format"), Some("uint" | "int")) {
        schema.entry("maximum").or_insert(LARGEST_EXACT_INTEGER.into());
    }
}

pub(super) fn rare_format_in_words(schema: &mut Object) {
    if text(schema, "format").is_some_and(|format| !COMMON_FORMATS.contains(&format)) {
        format_in_words(schema);
    }
}

/// Moves a string's `format` into the description. TypeScript clients check it in results, and are
/// stricter than Rust types: a `Url` can hold `?a[]=1`, which they refuse as a `uri`.
pub(super) fn format_in_words(schema: &mut Object) {
    if has_type(schema, "string")
        && let Some(Value::String(format)) = schema.shift_remove("format")
    {
        append(schema, &format!("In {format} format."));
    }
}

/// Gives a map whose keys have a pattern, such as a `HashMap<u32, _>`, the schema of a plain map.
pub(super) fn key_patterns_in_words(schema: &mut Object) {
    // Beside a combinator, `additionalProperties` would also apply to the fields of its branches.
    if ["anyOf", "oneOf", "allOf"].iter().any(|keyword| schema.contains_key(*keyword)) {
        return;
    }
    if !schema.contains_key("patternProperties") {
        return;
    }
    let others = schema.get("additionalProperties").filter(|others| **others != false);
    let values = named(schema, "patternProperties").map(|(_, values)| values).chain(others);
    let [values] = distinct(values)[..] else { return };
    let patterns = named(schema, "patternProperties").map(|(pattern, _)| format!("`{pattern}`"));
    let words = others.is_none().then(|| format!("Keys match {}.", join(patterns, "or")));
    schema.insert("additionalProperties".to_owned(), values.clone());
    schema.shift_remove("patternProperties");
    if let Some(words) = words {
        append(schema, &words);
    }
}

/// Translates each pattern for JavaScript, and removes those that cannot be translated.
pub(super) fn translate_patterns(schema: &mut Object) {
    if let Some(source) = text(schema, "pattern") {
        match pattern::for_hosts(source) {
            Some(portable) => schema.insert("pattern".to_owned(), portable.into()),
            None => schema.shift_remove("pattern"),
        };
    }
    if let Some(Value::Object(by_pattern)) = schema.shift_remove("patternProperties") {
        let portable: Object = by_pattern
            .into_iter()
            .filter_map(|(source, values)| Some((pattern::for_hosts(&source)?, values)))
            .collect();
        if !portable.is_empty() {
            schema.insert("patternProperties".to_owned(), portable.into());
        }
    }
}

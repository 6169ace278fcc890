//! Puts a schema's constraints into words, for descriptions and error messages.

use serde_json::Value;

use super::{DIGITS, excluded_number, listed, text};
use crate::util::{Object, join};

/// Returns a phrase for each constraint, such as "at least 1" or "at most 3 items".
pub(crate) fn bounds(schema: &Object) -> Vec<String> {
    const PHRASES: [(&str, &str, &str); 11] = [
        ("minimum", "at least", ""),
        ("exclusiveMinimum", "more than", ""),
        ("maximum", "at most", ""),
        ("exclusiveMaximum", "less than", ""),
        ("multipleOf", "a multiple of", ""),
        ("minLength", "at least", " character"),
        ("maxLength", "at most", " character"),
        ("minItems", "at least", " item"),
        ("maxItems", "at most", " item"),
        ("minProperties", "at least", " key"),
        ("maxProperties", "at most", " key"),
    ];
    let mut phrases = Vec::new();
    for (keyword, words, unit) in PHRASES {
        if let Some(bound) = schema.get(keyword) {
            let plural = if unit.is_empty() || *bound == 1 { "" } else { "s" };
            let amount = format!("{bound}{unit}{plural}");
            match phrases.last_mut() {
                Some(last) if words == "at most" && *last == format!("at least {amount}") => {
                    *last = format!("exactly {amount}");
                }
                _ => phrases.push(format!("{words} {amount}")),
            }
        }
    }
    phrases.extend(excluded_number(schema).map(|number| format!("not {number}")));
    if schema.get("uniqueItems") == Some(&Value::Bool(true)) {
        phrases.push("no item twice".to_owned());
    }
    phrases.extend(text(schema, "pattern").map(|pattern| match schema.get(DIGITS) {
        Some(_) if pattern.contains("-?") => "a whole number in quotes".to_owned(),
        Some(_) => "a whole number in quotes, at least 0".to_owned(),
        None => format!("matching `{pattern}`"),
    }));
    phrases
}

/// Formats `values` as `"a", "b" or "c"`.
pub(crate) fn quoted_list(values: &[Value]) -> String {
    join(values.iter().map(ToString::to_string), "or")
}

/// Formats each required key, with its value if that is a `const`.
pub(crate) fn required_keys(schema: &Object) -> impl Iterator<Item = String> {
    listed(schema, "required").iter().filter_map(Value::as_str).map(|name| {
        match schema.get("properties").and_then(|properties| properties[name].get("const")) {
            Some(value) => format!("`{name}`: {value}"),
            None => format!("`{name}`"),
        }
    })
}

/// Repeats the bounds and the default in the description, since some hosts strip them.
pub(super) fn repeat_constraints(schema: &mut Object) {
    let mut phrases = bounds(schema).join(", ");
    if let Some(first) = phrases.get_mut(..1) {
        first.make_ascii_uppercase();
        append(schema, &format!("{phrases}."));
    }
    if let Some(default) = schema.get("default") {
        append(schema, &format!("Default: {default}."));
    }
}

/// Adds a sentence, or a list that starts with a dash, to the description.
pub(crate) fn append(schema: &mut Object, addition: &str) {
    let description = match text(schema, "description") {
        None => addition.to_owned(),
        Some(before)
            if before.ends_with('.') && !before.contains('\n') && !addition.starts_with('-') =>
        {
            format!("{before} {addition}")
        }
        Some(before) => format!("{before}\n{addition}"),
    };
    schema.insert("description".to_owned(), description.into());
}

//! Edits a host's JSON, which may have comments and trailing commas.

use anyhow::{Context, Result, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::Value;

use super::{
    Edited,
    hosts::{Entry, REMOTE_KEYS},
};

pub fn set(
    text: &str,
    list: &str,
    name: &str,
    entry: &Entry,
    env: &[(String, String)],
) -> Result<Edited> {
    let root = parse(text)?;
    let file = root.object_value_or_create().context("it is no JSON object")?;
    let servers = object_in(&file, list)?;
    let had_entry = members(&servers, name).next().is_some();
    let server = object_in(&servers, name)?;
    let stale = REMOTE_KEYS.iter().chain(["type"].iter().filter(|_| is_remote(&server)));
    let stale: Vec<_> = stale.flat_map(|key| members(&server, key)).collect();
    stale.into_iter().for_each(CstObjectProp::remove);
    for (key, value) in &entry.members {
        set_member(&server, key, value);
    }
    for (key, value) in env {
        set_member(&object_in(&server, entry.env_key)?, key, &value.as_str().into());
    }
    Ok(Edited { text: root.to_string(), had_entry })
}

pub fn remove(text: &str, list: &str, name: &str) -> Result<Edited> {
    let root = parse(text)?;
    let lists = root.object_value().into_iter().flat_map(|file| members(&file, list));
    let lists = lists.filter_map(|list| list.object_value());
    let entries: Vec<_> = lists.flat_map(|servers| members(&servers, name)).collect();
    let had_entry = !entries.is_empty();
    entries.into_iter().for_each(CstObjectProp::remove);
    Ok(Edited { text: root.to_string(), had_entry })
}

/// The parser's defaults would accept files that no host reads, such as one that lacks a comma.
fn parse(text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        anyhow!("line {line}, column {column}: {}", error.kind())
    })
}

/// Returns the members of this name. Of several, a host reads the last.
fn members(object: &CstObject, name: &str) -> std::vec::IntoIter<CstObjectProp> {
    let mut all = object.properties();
    all.retain(|member| member.decoded_name().is_some_and(|found| found == name));
    all.into_iter()
}

fn is_remote(server: &CstObject) -> bool {
    REMOTE_KEYS.iter().any(|key| server.get(key).is_some())
}

/// Returns the object under `key`, and adds an empty one if there is none.
fn object_in(parent: &CstObject, key: &str) -> Result<CstObject> {
    let empty = || CstInputValue::Object(Vec::new());
    let member = members(parent, key).next_back().unwrap_or_else(|| parent.append(key, empty()));
    if member.value().is_some_and(|value| value.as_null_keyword().is_some()) {
        member.set_value(empty());
    }
    member.object_value().with_context(|| format!("`{key}` is not an object"))
}

fn set_member(object: &CstObject, key: &str, value: &Value) {
    match members(object, key).next_back() {
        // The same value keeps its layout and its comments.
        Some(member) if member.to_serde_value().as_ref() == Some(value) => {}
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
}

/// An entry has only strings, and arrays of them.
fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

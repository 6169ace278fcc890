//! Edits Codex's TOML.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value as Json;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{
    Edited,
    hosts::{Entry, REMOTE_KEYS},
};

const LIST: &str = "mcp_servers";

pub fn set(text: &str, name: &str, entry: &Entry, env: &[(String, String)]) -> Result<Edited> {
    edit(text, |file| {
        let servers = table_in(file.as_table_mut(), LIST)?;
        let had_entry = servers.contains_key(name);
        let server = table_in(servers, name)?;
        REMOTE_KEYS.iter().for_each(|key| drop(server.remove(key)));
        for (key, value) in &entry.members {
            set_member(server, key, from_json(value));
        }
        for (key, value) in env {
            set_member(table_in(server, entry.env_key)?, key, value.into());
        }
        Ok(had_entry)
    })
}

pub fn remove(text: &str, name: &str) -> Result<Edited> {
    edit(text, |file| {
        let servers = file.get_mut(LIST).and_then(Item::as_table_like_mut);
        Ok(servers.and_then(|servers| servers.remove(name)).is_some())
    })
}

/// `change` returns true if the file had the entry.
fn edit(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<bool>) -> Result<Edited> {
    // The parser's own message quotes the line, which may hold a secret.
    let mut file: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let unchanged = file.to_string();
    let had_entry = change(&mut file)?;
    let changed = file.to_string();
    let text = carry_over(text, &unchanged, &changed);
    let is_faithful = text.parse::<DocumentMut>().is_ok_and(|it| content(&it) == content(&file));
    ensure!(is_faithful, "the entry cannot be changed without moving other lines");
    Ok(Edited { text, had_entry })
}

/// Makes the changes from `unchanged` to `changed` in `original`. Those two are the editor's own
/// rendering, which loses line ends, gathers dotted keys, and drops the comments above a removed key.
fn carry_over(original: &str, unchanged: &str, changed: &str) -> String {
    let line_end = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let (before, after) = (Vec::from_iter(unchanged.lines()), Vec::from_iter(changed.lines()));
    let mut lines: Vec<String> = original.split_inclusive('\n').map(String::from).collect();

    // Where each line of the rendering is in the original.
    let mut places = vec![None; before.len()];
    for step in capture_diff_slices(Algorithm::Myers, &before, &Vec::from_iter(original.lines())) {
        if let (DiffTag::Equal, rendered, found) = step.as_tag_tuple() {
            rendered.zip(found).for_each(|(index, place)| places[index] = Some(place));
        }
    }
    for step in capture_diff_slices(Algorithm::Myers, &before, &after).iter().rev() {
        let (tag, removed, added) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let next_place = places[removed.end..].iter().flatten().next().copied();
        let mut at = next_place.unwrap_or(lines.len()).min(lines.len());
        for place in places[removed].iter().rev().flatten() {
            if !lines[*place].trim_start().starts_with('#') {
                lines.remove(*place);
                at = *place;
            }
        }
        if let Some(last) =
            lines[..at].last_mut().filter(|it| !added.is_empty() && !it.ends_with('\n'))
        {
            *last += line_end;
        }
        lines.splice(at..at, after[added].iter().map(|line| format!("{line}{line_end}")));
    }
    lines.concat()
}

/// Returns each value with its path, in an order that does not depend on the file's.
fn content(file: &DocumentMut) -> Vec<(Vec<String>, String)> {
    fn add(item: &Item, path: Vec<String>, all: &mut Vec<(Vec<String>, String)>) {
        let below = |key: String| path.iter().cloned().chain([key]).collect();
        match item {
            _ if let Some(table) = item.as_table_like() => {
                table.iter().for_each(|(key, item)| add(item, below(key.to_owned()), all))
            }
            Item::ArrayOfTables(tables) => {
                for (index, table) in tables.iter().enumerate() {
                    add(&Item::Table(table.clone()), below(index.to_string()), all);
                }
            }
            Item::Value(value) => {
                all.push((path, value.clone().decorated("", "").to_string().replace('\r', "")))
            }
            _ => {}
        }
    }
    let mut all = Vec::new();
    add(file.as_item(), Vec::new(), &mut all);
    all.sort();
    all
}

/// Returns the table under `key`, and adds an empty one if there is none.
fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    let table = parent.get_mut(key).and_then(Item::as_table_like_mut);
    table.with_context(|| format!("`{key}` is not a table"))
}

fn set_member(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        // The same value keeps its layout and its comments.
        Some(old) if strings(old) == strings(&value) => {}
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

fn strings(value: &Value) -> (Option<&str>, Option<Vec<Option<&str>>>) {
    (value.as_str(), value.as_array().map(|items| items.iter().map(Value::as_str).collect()))
}

/// An entry has only strings, and arrays of them.
fn from_json(value: &Json) -> Value {
    match value {
        Json::Array(items) => items.iter().map(from_json).collect(),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

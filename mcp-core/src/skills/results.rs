//! Builds the results of the extension's methods, for a server and for a proxy.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{DIRECTORY, SkillInfo, uri};
use crate::{
    protocol::{Revision, RpcError, model::ResourceInfo},
    util::Object,
};

/// A page ends once its entries are this long. An entry is never split.
const PAGE_BYTES: usize = 512 << 10;

/// Returns one page of `skills`, which are sorted by URI. The cursor is the URI that comes next.
pub(crate) fn list<'a>(
    skills: impl Iterator<Item = &'a SkillInfo>,
    is_listed: impl Fn(&SkillInfo) -> bool,
    cursor: Option<&str>,
    revision: Revision,
) -> Result<Object, RpcError> {
    // Some clients start with an empty cursor.
    let first = cursor.unwrap_or_default();
    if !first.is_empty() && !first.starts_with(uri::SCHEME) {
        return Err(invalid_cursor(first));
    }
    let mut skills = skills.skip_while(|skill| *skill.uri < *first).filter(|it| is_listed(it));
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(skill) = skills.next()
    {
        let entry = json!(skill);
        bytes += entry.to_string().len();
        page.push(entry);
    }
    let mut result = only("skills", page.into());
    result.extend(skills.next().map(|next| ("nextCursor".to_owned(), json!(next.uri))));
    add_cache_hint(&mut result, revision);
    Ok(result)
}

/// Adds the two members that a stateless revision requires of `skills/list` and `skills/get`.
/// Which skills there are may depend on the caller, so the result is private.
pub(crate) fn add_cache_hint(result: &mut Object, revision: Revision) {
    if revision.is_stateless() {
        result.entry("ttlMs").or_insert(0.into());
        result.entry("cacheScope").or_insert("private".into());
    }
}

/// Returns the direct children of `directory`, which follow from `files`, all on one page.
pub(crate) fn directory(
    directory: &str,
    files: impl Iterator<Item = ResourceInfo>,
    cursor: Option<&str>,
) -> Result<Object, RpcError> {
    if let Some(cursor) = cursor.filter(|cursor| !cursor.is_empty()) {
        return Err(invalid_cursor(cursor));
    }
    let mut children = BTreeMap::new();
    for file in files {
        let Some(path) = uri::below(directory, &file.uri) else { continue };
        let child = match path.split_once('/') {
            Some((name, _)) => {
                ResourceInfo::new(format!("{directory}/{name}"), uri::unescape(name))
                    .with_mime_type(DIRECTORY)
            }
            None => file,
        };
        children.insert(child.uri.clone(), child);
    }
    if children.is_empty() {
        return Err(SkillInfo::no_directory(directory));
    }
    Ok(only("resources", json!(Vec::from_iter(children.values()))))
}

/// Returns an object with one member.
pub(crate) fn only(key: &str, value: Value) -> Object {
    Object::from_iter([(key.to_owned(), value)])
}

fn invalid_cursor(cursor: &str) -> RpcError {
    RpcError::invalid_params(format!("Invalid cursor `{cursor:.200}`. List again without one."))
}

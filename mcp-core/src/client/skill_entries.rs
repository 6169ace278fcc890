//! Fetches the entries of a server's skills, and refuses those that break the extension's rules.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Client, ClientError, Result, error::decode, listed::next_cursor, pages::MOST_PAGES};
use crate::{
    protocol::RpcError,
    skills::{EXTENSION, LIST_SKILLS, SkillInfo, SkillResources, uri},
    util::{
        Object, RawJson, at_limit, excerpt,
        json::{Members, decoded_bytes, items},
    },
};

pub(super) const SKILLS_CAPABILITY: &[&str] = &["extensions", EXTENSION];
pub(super) const DIRECTORY_CAPABILITY: &[&str] = &["extensions", EXTENSION, "directoryRead"];

impl Client {
    /// Returns the valid entries of `skills/list`, each once. The others are logged.
    pub(super) async fn skill_entries(&self) -> Result<Vec<SkillInfo>> {
        let listed = match self.all_pages::<Value>(LIST_SKILLS, Object::new(), "skills").await {
            // As with the other lists, a server that lacks the method has an empty one.
            Err(error) if error.code() == Some(RpcError::METHOD_NOT_FOUND) => Vec::new(),
            listed => listed?,
        };
        let entries = listed.iter().filter_map(|entry| self.core().item_or_log(read_entry(entry)));
        let mut uris = HashSet::new();
        Ok(entries.filter(|entry| uris.insert(entry.uri.clone())).collect())
    }

    /// Returns the readable items in `member` of each page, within `Limits::list_bytes`.
    pub(super) async fn all_pages<T: DeserializeOwned>(
        &self,
        method: &str,
        mut params: Object,
        member: &str,
    ) -> Result<Vec<T>> {
        let refuse =
            |cause| ClientError::invalid_response(format!("the list of `{method}` {cause}"));
        let limit = self.core().settings.limits.list_bytes;
        let (mut all, mut cursors, mut bytes) = (Vec::new(), HashSet::new(), 0);
        while cursors.len() < MOST_PAGES {
            let page = self.request::<RawJson>(method, &params).repeatable().raw().await?;
            bytes += decoded_bytes(page.as_str());
            if bytes > limit {
                at_limit("list_bytes");
                return Err(refuse(format!("is over the limit of {limit} bytes (`list_bytes`)")));
            }
            let page = Members::parse(page.as_str()).unwrap_or_default();
            // Go's JSON encoder writes a nil slice as `null`.
            let list = page.get(member).map(|list| if list == "null" { "[]" } else { list });
            let list = list.and_then(items).ok_or_else(|| refuse(format!("lacks `{member}`")))?;
            all.extend(
                list.filter_map(|item| self.core().item_or_log(decode::<T>(item, "an item"))),
            );
            match next_cursor(&page).filter(|cursor| cursors.insert(cursor.to_string())) {
                Some(cursor) => params.insert("cursor".to_owned(), cursor.into()),
                None => return Ok(all),
            };
        }
        Err(refuse(format!("has more than {MOST_PAGES} pages")))
    }
}

/// Decodes an entry, and checks it.
pub(super) fn read_entry(entry: &Value) -> Result<SkillInfo> {
    let read = || {
        let skill: SkillInfo = serde::Deserialize::deserialize(entry).map_err(|error| {
            let is_array_or_dynamic =
                entry["resources"].is_array() || entry["resources"] == "dynamic";
            match is_array_or_dynamic {
                true => excerpt(&serde_json::Error::to_string(&error)),
                false => "its `resources` are neither a list nor `dynamic`".to_owned(),
            }
        })?;
        check(&skill).map(|()| skill)
    };
    read().map_err(|cause| {
        let uri = excerpt(entry["uri"].as_str().unwrap_or_default());
        ClientError::invalid_response(format!("the skill `{uri}` has an invalid entry: {cause}"))
    })
}

/// Applies the rules of the specification's section "Skill Entries".
fn check(skill: &SkillInfo) -> Result<(), String> {
    let root = uri::unescape(skill.root());
    let path = root.split_once("://").map(|(_, path)| path.trim_start_matches('/'));
    if skill.root() == skill.uri || !path.is_some_and(uri::stays_inside) {
        return Err("its URI is not that of a `SKILL.md` in a directory".to_owned());
    }
    if root.rsplit('/').next() != Some(skill.name()) {
        return Err("its `name` is not that of its directory".to_owned());
    }
    if skill.description().is_empty() {
        return Err("it has no `description`".to_owned());
    }
    let SkillResources::Listed(files) = &skill.resources else { return Ok(()) };
    let mut paths = HashSet::new();
    for file in files {
        let path = uri::below(skill.root(), &file.uri).map(uri::unescape);
        let is_hex = |hex: &str| {
            hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        };
        let cause = if !path.as_deref().is_some_and(uri::stays_inside) {
            "is outside its directory"
        } else if !paths.insert(path) {
            "is listed twice"
        } else if !file.digest.strip_prefix("sha256:").is_some_and(is_hex) {
            "has no SHA-256 digest"
        } else {
            continue;
        };
        return Err(format!("`{}` {cause}", excerpt(&file.uri)));
    }
    if !files.iter().any(|file| file.uri == skill.uri) {
        return Err("its files lack `SKILL.md`".to_owned());
    }
    Ok(())
}

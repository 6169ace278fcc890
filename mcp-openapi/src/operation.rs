//! The operations of a document, and the names of their tools.

use std::collections::HashMap;

use mcp_core::model::ToolAnnotations;
use reqwest::Method;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::document::{entries, items, text};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
pub(crate) const LONGEST_NAME: usize = 64;

/// One method on one path, as [`filter`](crate::OpenApi::filter) and
/// [`rename`](crate::OpenApi::rename) see it.
#[derive(Debug, Clone)]
pub struct Operation {
    pub(crate) name: String,
    pub(crate) method: Method,
    pub(crate) path: String,
    id: Option<String>,
    tags: Vec<String>,
    is_deprecated: bool,
}

impl Operation {
    /// Returns the name of its tool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns its `operationId`, as the document has it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Returns its HTTP method, such as `GET`.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// Returns its path template, such as `/pets/{id}`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns its tags.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// Returns true if the document marks it as `deprecated`.
    pub fn is_deprecated(&self) -> bool {
        self.is_deprecated
    }

    /// Returns the operations of a path item.
    pub(crate) fn all_of(path: &str, item: &Value) -> impl Iterator<Item = Self> {
        let defined =
            entries(item).filter(|(key, it)| METHODS.contains(&&***key) && it.is_object());
        defined.filter_map(move |(method, definition)| {
            let id = text(&definition["operationId"]).map(String::from);
            let name = id.as_deref().map(|id| plain_name(id, "_-")).filter(|it| !it.is_empty());
            // `--tags` takes a list with commas.
            let tag = |tag: &str| {
                Some(tag.replace(',', "").trim().to_owned()).filter(|it| !it.is_empty())
            };
            Some(Self {
                name: name.unwrap_or_else(|| plain_name(&format!("{method} {path}"), "_-")),
                method: method.to_uppercase().parse().ok()?,
                path: path.to_owned(),
                id,
                tags: items(&definition["tags"]).iter().filter_map(text).filter_map(tag).collect(),
                is_deprecated: definition["deprecated"] == true,
            })
        })
    }

    pub(crate) fn annotations(&self) -> ToolAnnotations {
        let annotations = ToolAnnotations::default().with_read_only_hint(self.method.is_safe());
        match self.method {
            Method::PUT | Method::DELETE => {
                annotations.with_destructive_hint(true).with_idempotent_hint(true)
            }
            Method::PATCH => annotations.with_destructive_hint(true),
            // A POST may do anything, which is also what hosts assume.
            _ => annotations,
        }
    }

    pub(crate) fn description<'a>(&self, definition: &'a Value, item: &'a Value) -> String {
        let of = |it: &'a Value| [text(&it["summary"]), text(&it["description"])];
        let own = of(definition);
        let mut parts: Vec<_> =
            if own == [None; 2] { of(item) } else { own }.into_iter().flatten().collect();
        parts.dedup();
        let label = self.label();
        if parts.is_empty() {
            parts.push(&label);
        }
        format!("{}{}", if self.is_deprecated { "Deprecated. " } else { "" }, parts.join("\n\n"))
    }

    pub(crate) fn label(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}

/// Ends each name that is too long, or that several operations have, in a hash of the method and
/// the path. So no name depends on the order of the document.
pub(crate) fn settle_names(operations: &mut [Operation]) {
    let mut counts = HashMap::<_, usize>::new();
    for operation in &*operations {
        *counts.entry(operation.name.clone()).or_default() += 1;
    }
    for operation in operations {
        if counts[&operation.name] > 1 || operation.name.len() > LONGEST_NAME {
            let digest = Sha256::digest(operation.label());
            let hash: String = digest[..4].iter().map(|byte| format!("{byte:02x}")).collect();
            operation.name.truncate(LONGEST_NAME - 1 - hash.len());
            operation.name += &format!("_{hash}");
        }
    }
}

/// Keeps ASCII letters, digits and the `allowed` characters. Each run of others becomes one `_`.
pub(crate) fn plain_name(text: &str, allowed: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !allowed.contains(it));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
}

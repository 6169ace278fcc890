//! The code that only some schemas need.
//!
//! Nothing else names it, so the linker leaves it out of a server whose arguments are all of
//! [basic types](crate::__private::Basic).

use serde_json::Value;

use super::{
    check::{Check, Mended},
    path::Path,
    pattern::Pattern,
    rules::{Node, shared_fields},
};
use crate::{
    Object,
    schema::{alternatives, by_type, publish_basic, publish_input},
    text::{Words, ascii_words, words},
    wire::{HeaderCheck, header_check},
};

/// What a handler's schema is published and checked with.
#[derive(Debug)]
pub struct Support {
    pub(crate) publish: fn(&Value) -> Result<Value, String>,
    pub(crate) headers: fn(&Value) -> Result<Option<HeaderCheck>, String>,
    pub(super) alternatives: fn(&Value, &Value) -> Result<Vec<Object>, String>,
    pub(super) shared_fields: fn(&[Object]) -> Option<Object>,
    pub(super) pattern: fn(&str) -> Result<Pattern, String>,
    pub(super) choose_variant:
        for<'r> fn(&mut Check<'r>, &'r Node, &str, &Path<'_>) -> Option<Mended>,
    pub(super) words: Words,
}

impl Support {
    /// For any schema.
    pub(crate) const FULL: &Self = &Self {
        publish: publish_input,
        headers: header_check,
        alternatives,
        shared_fields,
        pattern: Pattern::new,
        choose_variant: |check, node, json, path| check.choose_variant(node, json, path),
        words,
    };

    /// For one that has no reference, enum, set, pattern or header, and whose keys are ASCII.
    pub(crate) const BASIC: &Self = &Self {
        publish: |exact| Ok(publish_basic(exact.clone())),
        headers: |_| Ok(None),
        alternatives: |schema, _| Ok(by_type(schema)),
        shared_fields: |_| None,
        pattern: |source| Err(format!("the pattern `{source}` is on a type that has none")),
        choose_variant: |_, _, _, _| None,
        words: ascii_words,
    };
}

impl Default for &Support {
    fn default() -> Self {
        Support::BASIC
    }
}

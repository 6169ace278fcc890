//! Decodes what a server has sent, and leaves out invalid parts instead of failing as a whole.
//!
//! A valid message is decoded once. Only one that fails is taken apart, and each of its members is
//! tried alone, in the smallest valid object of its type.

mod outlines;

use std::{borrow::Cow, collections::BTreeMap};

use serde::de::DeserializeOwned;

use self::outlines::block_outline;
use super::{ClientError, Result};
use crate::{
    protocol::model::Content,
    util::{
        RawJson, excerpt,
        json::{Members, as_integer, items, object, reason, unquote},
    },
};

/// The start of the text block that replaces a content block which cannot be read.
pub(super) const PLACEHOLDER: &str = "[A content block cannot be read: ";

/// A message type whose invalid parts can be left out.
pub(super) trait Lenient: DeserializeOwned {
    const OUTLINE: &'static Outline;
}

/// Describes a type well enough to repair its JSON.
pub(super) struct Outline {
    check: fn(&str) -> Result<(), String>,
    /// A valid sample object. Its members are those that must not be left out.
    required: &'static str,
    /// The required members that take the sample's value if they have no usable one.
    defaults: &'static [&'static str],
    parts: &'static [(&'static str, Part)],
}

/// A member that is repaired recursively.
enum Part {
    Object(&'static Outline),
    List(&'static Part),
    Block,
    Text,
    /// `isError`. Any value that is not clearly false counts as true, so a failure stays one.
    IsError,
}

/// The repaired JSON, or the reason why it cannot be repaired.
type Repaired = Result<String, String>;

/// Decodes `json` without its invalid parts. `what` names it in the error.
pub(super) fn read<T: Lenient>(json: &str, what: &str) -> Result<T> {
    read_or_explain(json)
        .map_err(|cause| ClientError::invalid_response(format!("{what} cannot be read: {cause}")))
}

/// As [`read`], with only the cause as its error.
pub(super) fn read_or_explain<T: Lenient>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).or_else(|_| {
        serde_json::from_str(&T::OUTLINE.repair(json)?).map_err(|error| reason(&error))
    })
}

impl Outline {
    fn repair(&self, json: &str) -> Repaired {
        if (self.check)(json).is_ok() {
            return Ok(json.to_owned());
        }
        let members = Members::parse(json).ok_or("it is not an object")?;
        let required = Members::parse(self.required).unwrap_or_default();
        let mut kept = BTreeMap::new();
        for (key, value) in &members.0 {
            match self.repair_member(&required, key, value) {
                Ok(value) => _ = kept.insert(&**key, value),
                Err(cause) if required.get(key).is_some() && !self.defaults.contains(&&**key) => {
                    return Err(format!("in `{key}`, {cause}"));
                }
                Err(cause) => {
                    tracing::debug!(member = excerpt(key), cause, "left out a member of a message");
                }
            }
        }
        for key in self.defaults {
            kept.entry(key).or_insert_with(|| required.get(key).unwrap_or("null").to_owned());
        }
        let repaired = object(kept.iter().map(|(key, value)| (*key, &**value)));
        (self.check)(&repaired).map(|()| repaired)
    }

    fn repair_member(&self, required: &Members<'_>, key: &str, value: &str) -> Repaired {
        let check = |value: &str| {
            let others = required.0.iter().filter(|(other, _)| other != key);
            let others = others.map(|(other, sample)| (&**other, *sample));
            (self.check)(&object(others.chain([(key, value)]))).map(|()| value.to_owned())
        };
        check(value).or_else(|cause| match self.parts.iter().find(|(name, _)| *name == key) {
            Some((_, part)) => check(&part.repair(value)?),
            None => check(&converted(value).ok_or_else(|| cause.clone())?).or(Err(cause)),
        })
    }
}

impl Part {
    fn repair(&self, json: &str) -> Repaired {
        match self {
            Self::Object(outline) => outline.repair(json),
            // Go's JSON encoder writes a nil slice as `null`.
            Self::List(_) if json == "null" => Ok("[]".to_owned()),
            Self::List(item) => item.repair_each(items(json).ok_or("a list is expected")?),
            Self::Block => Ok(repair_block(json).unwrap_or_else(|cause| {
                RawJson::of(&Content::text(format!("{PLACEHOLDER}{cause}]"))).to_string()
            })),
            Self::Text => unquote(json).map(|_| json.to_owned()).ok_or("it is not a string".into()),
            Self::IsError => {
                let text = unquote(json).unwrap_or(json.into()).to_ascii_lowercase();
                Ok((!matches!(&*text, "false" | "0" | "")).to_string())
            }
        }
    }

    /// Repairs or drops each item. Fails if none is left, since an empty list would hide the flaw.
    fn repair_each<'a>(&self, items: impl Iterator<Item = &'a str>) -> Repaired {
        let (mut kept, mut first_cause, mut total) = (Vec::new(), None, 0);
        for item in items {
            total += 1;
            match self.repair(item) {
                Ok(item) => kept.push(item),
                Err(cause) => _ = first_cause.get_or_insert(cause),
            }
        }
        if let Some(cause) = first_cause {
            if kept.is_empty() {
                return Err(cause);
            }
            let count = total - kept.len();
            tracing::warn!(count, cause, "left out parts of a message that cannot be read");
        }
        Ok(format!("[{}]", kept.join(",")))
    }
}

fn repair_block(json: &str) -> Repaired {
    let kind = Members::parse(json).and_then(|members| unquote(members.get("type")?));
    block_outline(kind.as_deref().unwrap_or_default()).repair(json)
}

/// Converts a scalar of the wrong type: `"true"` to `true`, and `"5"` or `5.0` to `5`.
fn converted(json: &str) -> Option<Cow<'_, str>> {
    match unquote(json) {
        Some(text) if text == "true" || text == "false" => Some(text),
        Some(text) => text.parse::<serde_json::Number>().is_ok().then_some(text),
        None => as_integer(json),
    }
}

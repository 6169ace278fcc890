//! Reads what a server has sent so that a flaw costs only the part that has it.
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

/// How the text begins that stands in for a content block which cannot be read.
pub(super) const STAND_IN: &str = "[A content block cannot be read: ";

/// A message type whose flawed parts can be left out.
pub(super) trait Lenient: DeserializeOwned {
    const OUTLINE: &'static Outline;
}

/// What has to be known of a type in order to mend its JSON.
pub(super) struct Outline {
    check: fn(&str) -> Result<(), String>,
    /// A valid object with the members that must not be left out.
    essentials: &'static str,
    /// Those of them that take their value from there if they have no usable one.
    defaults: &'static [&'static str],
    parts: &'static [(&'static str, Part)],
}

/// A member that is mended in its turn.
enum Part {
    Object(&'static Outline),
    List(&'static Part),
    Block,
    Text,
    /// `isError`. A value that is not clearly false must not make a success of a failure.
    Failure,
}

/// The mended JSON, or the reason why there is none.
type Mended = Result<String, String>;

/// Decodes `json` without its flawed parts. `what` names it in the log and in the error.
pub(super) fn read<T: Lenient>(json: &str, what: &str) -> Result<T> {
    read_or_explain(json)
        .map_err(|cause| ClientError::invalid_response(format!("{what} cannot be read: {cause}")))
}

/// As [`read`], with only the cause as its error.
pub(super) fn read_or_explain<T: Lenient>(json: &str) -> Result<T, String> {
    serde_json::from_str(json)
        .or_else(|_| serde_json::from_str(&T::OUTLINE.mend(json)?).map_err(|error| reason(&error)))
}

impl Outline {
    fn mend(&self, json: &str) -> Mended {
        if (self.check)(json).is_ok() {
            return Ok(json.to_owned());
        }
        let members = Members::parse(json).ok_or("it is not an object")?;
        let essentials = Members::parse(self.essentials).unwrap_or_default();
        let mut kept = BTreeMap::new();
        for (key, value) in &members.0 {
            match self.mend_member(&essentials, key, value) {
                Ok(value) => _ = kept.insert(&**key, value),
                Err(cause) if essentials.get(key).is_some() && !self.defaults.contains(&&**key) => {
                    return Err(format!("in `{key}`, {cause}"));
                }
                Err(cause) => {
                    tracing::debug!(member = excerpt(key), cause, "left out a member of a message");
                }
            }
        }
        for key in self.defaults {
            kept.entry(key).or_insert_with(|| essentials.get(key).unwrap_or("null").to_owned());
        }
        let mended = object(kept.iter().map(|(key, value)| (*key, &**value)));
        (self.check)(&mended).map(|()| mended)
    }

    fn mend_member(&self, essentials: &Members<'_>, key: &str, value: &str) -> Mended {
        let check = |value: &str| {
            let others = essentials.0.iter().filter(|(other, _)| other != key);
            let others = others.map(|(other, sample)| (&**other, *sample));
            (self.check)(&object(others.chain([(key, value)]))).map(|()| value.to_owned())
        };
        check(value).or_else(|cause| match self.parts.iter().find(|(name, _)| *name == key) {
            Some((_, part)) => check(&part.mend(value)?),
            None => check(&converted(value).ok_or_else(|| cause.clone())?).or(Err(cause)),
        })
    }
}

impl Part {
    fn mend(&self, json: &str) -> Mended {
        match self {
            Self::Object(outline) => outline.mend(json),
            // Go writes an empty list like this.
            Self::List(_) if json == "null" => Ok("[]".to_owned()),
            Self::List(item) => item.mend_each(items(json).ok_or("a list is expected")?),
            Self::Block => Ok(mend_block(json).unwrap_or_else(|cause| {
                RawJson::of(&Content::text(format!("{STAND_IN}{cause}]"))).to_string()
            })),
            Self::Text => unquote(json).map(|_| json.to_owned()).ok_or("it is not a string".into()),
            Self::Failure => {
                let text = unquote(json).unwrap_or(json.into()).to_ascii_lowercase();
                Ok((!matches!(&*text, "false" | "0" | "")).to_string())
            }
        }
    }

    /// If no item is left, that is an error: an empty list would hide the flaw.
    fn mend_each<'a>(&self, items: impl Iterator<Item = &'a str>) -> Mended {
        let (mut kept, mut first_cause, mut total) = (Vec::new(), None, 0);
        for item in items {
            total += 1;
            match self.mend(item) {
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

fn mend_block(json: &str) -> Mended {
    let kind = Members::parse(json).and_then(|members| unquote(members.get("type")?));
    block_outline(kind.as_deref().unwrap_or_default()).mend(json)
}

/// What `"true"`, `"5"` or `5.0` stands for.
fn converted(json: &str) -> Option<Cow<'_, str>> {
    match unquote(json) {
        Some(text) if text == "true" || text == "false" => Some(text),
        Some(text) => text.parse::<serde_json::Number>().is_ok().then_some(text),
        None => as_integer(json),
    }
}

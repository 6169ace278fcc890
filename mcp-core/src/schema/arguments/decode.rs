//! Decodes checked arguments, and settles what only the Rust type can tell.
//!
//! A schema does not show all that serde does. So where the check has met an unknown key or a
//! `null`, the type is tried on a changed copy of the arguments.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{
    Arguments, Rules,
    check::{Check, IgnoredKeys, Mode},
    path::{Path, locate},
    words::{Excerpt, refusal},
};
use crate::{
    protocol::{Error, Result},
    util::json::reason,
};

/// The error, if any, with which the Rust type refuses some JSON.
type Fault<'a> = &'a dyn Fn(&str) -> Option<serde_json::Error>;

/// What the check has had to leave open.
#[derive(Clone)]
pub(super) struct Doubts {
    rules: Arc<Rules>,
    /// The type may read one of them, under an alias or as a field that the schema skips.
    has_ignored_keys: bool,
    /// The type may refuse one that the schema allows, through a `deserialize_with`.
    has_nulls: bool,
}

impl Doubts {
    pub fn after(check: &Check<'_>, rules: &Arc<Rules>) -> Option<Self> {
        let has_ignored_keys = check.tally.has_ignored_keys;
        let has_nulls = !check.null_fields.is_empty();
        (has_ignored_keys || has_nulls).then(|| Self {
            rules: rules.clone(),
            has_ignored_keys,
            has_nulls,
        })
    }
}

impl Arguments {
    /// Decodes them.
    ///
    /// # Errors
    ///
    /// If they do not fit `T`, or `T` would read a key that a derived schema lacks, and whose value
    /// nothing has checked. The error reaches the caller like any other fault in its arguments.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let fault = |json: &str| decode::<T>(json).err();
        match decode(&self.json) {
            Ok(value) => self.refuse_unchecked_keys(&fault).map(|()| value),
            Err(error) => match self.without_refused_nulls(&fault) {
                Some(rest) => rest.parse(),
                None => Err(self.explain(&error, &fault)),
            },
        }
    }

    /// A derived `Deserialize` refuses a field that comes twice, and skips any other key that does.
    fn refuse_unchecked_keys(&self, fault: Fault<'_>) -> Result<()> {
        let Some(Doubts { rules, has_ignored_keys: true, .. }) = &self.doubts else {
            return Ok(());
        };
        let walk = |ignored_keys| rules.walk(&self.json, Mode { ignored_keys, ..Mode::default() });
        if walk(IgnoredKeys::Doubled).0.and_then(|doubled| fault(&doubled)).is_none() {
            return Ok(());
        }
        Err(match walk(IgnoredKeys::Refused).1 {
            check if check.tally.problems > 0 => refusal(&check.problems, check.tally.problems),
            _ => refusal(&["`arguments`: has a key that the schema lacks".to_owned()], 1),
        })
    }

    /// The arguments without each `null` that the type cannot take, if they have any `null`.
    fn without_refused_nulls(&self, fault: Fault<'_>) -> Option<Self> {
        let doubts = self.doubts.as_ref().filter(|doubts| doubts.has_nulls)?;
        let without = |drops_null_of: &[&str]| {
            let mended = doubts.rules.walk(&self.json, Mode { drops_null_of, ..Mode::default() }).0;
            mended.map_or_else(|| self.json.clone(), Into::into)
        };
        let null_fields = doubts.rules.walk(&self.json, Mode::default()).1.null_fields;
        let mut dropped = null_fields.clone();
        // If they fail even without any, the fault is elsewhere.
        if fault(&without(&dropped)).is_none() {
            for field in null_fields {
                dropped.retain(|other| *other != field);
                if fault(&without(&dropped)).is_some() {
                    dropped.push(field);
                }
            }
        }
        let doubts = Some(Doubts { has_nulls: false, ..doubts.clone() });
        Some(Self { json: without(&dropped), doubts })
    }

    /// Words an error that only the Rust type could find, such as a malformed address.
    fn explain(&self, error: &serde_json::Error, fault: Fault<'_>) -> Error {
        let json = self.as_str();
        let lines_before = json.split_inclusive('\n').take(error.line().saturating_sub(1));
        let end = lines_before.map(str::len).sum::<usize>() + error.column();
        let mut read = json.get(..end).unwrap_or(json).trim_ascii_end();
        // The parser takes a closing bracket even after an error. If the text fails without that
        // bracket too, the fault is in the value before it.
        if let Some(open) = read.strip_suffix(['}', ']']).map(str::trim_ascii_end)
            && fault(open).is_some_and(|error| error.is_data())
        {
            read = open;
        }
        let (place, value) = locate(json, read.len().saturating_sub(1), &Path::ARGUMENTS);
        refusal(&[format!("{place}: {}, got {}", reason(error), Excerpt(value))], 1)
    }
}

fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    // The transport has applied the author's own limit.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

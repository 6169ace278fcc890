//! Decodes checked arguments, and runs the checks that need the Rust type.
//!
//! A schema does not show all that serde does. So if the arguments have an unknown key or a `null`,
//! a changed copy of them is decoded too, to see how the type reacts.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{
    Arguments, Rules,
    path::{Path, locate},
    report::{Excerpt, invalid_arguments},
    walk::{IgnoredKeys, Mode, Walk},
};
use crate::{
    protocol::{Error, Result},
    util::json::reason,
};

/// Tries to decode JSON as the Rust type, and returns the error if that fails.
type TryDecode<'a> = &'a dyn Fn(&str) -> Option<serde_json::Error>;

/// The checks that the schema could not decide, and that [`Arguments::parse`] completes.
#[derive(Clone)]
pub(super) struct PendingChecks {
    rules: Arc<Rules>,
    /// The type may read an unknown key, as an alias or as a field that the schema skips.
    has_ignored_keys: bool,
    /// The type may refuse a `null` that the schema allows, through a `deserialize_with`.
    has_nulls: bool,
}

impl PendingChecks {
    pub fn after(walk: &Walk<'_>, rules: &Arc<Rules>) -> Option<Self> {
        let has_ignored_keys = walk.tally.has_ignored_keys;
        let has_nulls = !walk.null_fields.is_empty();
        let is_needed = has_ignored_keys || has_nulls;
        is_needed.then(|| Self { rules: rules.clone(), has_ignored_keys, has_nulls })
    }
}

impl Arguments {
    /// Decodes the arguments as a `T`.
    ///
    /// # Errors
    ///
    /// Fails if the arguments do not fit `T`, or if `T` would read a key that the derived schema
    /// lacks, and whose value is thus unchecked. The caller sees an ordinary error about arguments.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let try_decode = |json: &str| decode::<T>(json).err();
        match decode(&self.json) {
            Ok(value) => self.refuse_unchecked_keys(&try_decode).map(|()| value),
            Err(error) => match self.without_refused_nulls(&try_decode) {
                Some(rest) => rest.parse(),
                None => Err(self.explain(&error, &try_decode)),
            },
        }
    }

    /// Fails if the type reads a key that the schema lacks. To find out, each such key is written
    /// twice: a derived `Deserialize` refuses a duplicate field, but skips other duplicate keys.
    fn refuse_unchecked_keys(&self, try_decode: TryDecode<'_>) -> Result<()> {
        let Some(PendingChecks { rules, has_ignored_keys: true, .. }) = &self.pending else {
            return Ok(());
        };
        let walk = |ignored_keys| rules.walk(&self.json, Mode { ignored_keys, ..Mode::default() });
        if walk(IgnoredKeys::Doubled).0.and_then(|doubled| try_decode(&doubled)).is_none() {
            return Ok(());
        }
        let (_, refusing) = walk(IgnoredKeys::Refused);
        Err(match refusing.tally.problems {
            0 => invalid_arguments(&["`arguments`: has a key that the schema lacks".to_owned()], 1),
            count => invalid_arguments(&refusing.problems, count),
        })
    }

    /// Removes each `null` that the type refuses. Returns `None` if there is no `null` to try.
    fn without_refused_nulls(&self, try_decode: TryDecode<'_>) -> Option<Self> {
        let pending = self.pending.as_ref().filter(|pending| pending.has_nulls)?;
        let without = |drops_null_of: &[&str]| {
            let new_text =
                pending.rules.walk(&self.json, Mode { drops_null_of, ..Mode::default() }).0;
            new_text.map_or_else(|| self.json.clone(), Into::into)
        };
        let null_fields = pending.rules.walk(&self.json, Mode::default()).1.null_fields;
        let mut dropped = null_fields.clone();
        // If decoding fails even without any `null`, the problem is elsewhere.
        if try_decode(&without(&dropped)).is_none() {
            for field in null_fields {
                dropped.retain(|other| *other != field);
                if try_decode(&without(&dropped)).is_some() {
                    dropped.push(field);
                }
            }
        }
        let pending = Some(PendingChecks { has_nulls: false, ..pending.clone() });
        Some(Self { json: without(&dropped), pending })
    }

    /// Describes an error that only the Rust type could find, such as a malformed URL.
    fn explain(&self, error: &serde_json::Error, try_decode: TryDecode<'_>) -> Error {
        let json = self.as_str();
        let lines_before = json.split_inclusive('\n').take(error.line().saturating_sub(1));
        let end = lines_before.map(str::len).sum::<usize>() + error.column();
        let mut read = json.get(..end).unwrap_or(json).trim_ascii_end();
        // The parser consumes a closing bracket even after an error. If the text fails without that
        // bracket too, the error is in the value before it.
        if let Some(open) = read.strip_suffix(['}', ']']).map(str::trim_ascii_end)
            && try_decode(open).is_some_and(|error| error.is_data())
        {
            read = open;
        }
        let (place, value) = locate(json, read.len().saturating_sub(1), &Path::ARGUMENTS);
        invalid_arguments(&[format!("{place}: {}, got {}", reason(error), Excerpt(value))], 1)
    }
}

fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    // The transport has already applied the nesting limit that the author configured.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

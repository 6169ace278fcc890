//! Checks a caller's arguments against a schema, and mends what can be mended without loss.
//!
//! The check works on the JSON text, and builds no tree. Good arguments pass through untouched.

mod added;
mod check;
mod number;
mod patch;
mod path;
mod pattern;
mod rules;
mod scalar;
mod supplied;
mod support;
mod variants;
mod words;

pub use patch::Patch;
pub(crate) use {
    check::is_blank, number::as_integer, rules::Rules, supplied::Checker, support::Support,
};

use std::fmt;

use serde::de::DeserializeOwned;

use crate::{Error, RawJson, Result, error::Kind, json::reason};

/// The arguments of a tool or prompt, or the variables of a resource template: a JSON object
/// that has been converted and checked against its schema.
#[derive(Clone)]
pub struct Arguments(Box<str>);

impl Arguments {
    /// Decodes them.
    ///
    /// # Errors
    ///
    /// If they do not fit `T`. The error reaches the caller like any other fault in its arguments.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.0).map_err(|error| self.explain(error, &|json| decode::<T>(json).err()))
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Those of a request, which are still unchecked.
    fn given(json: Option<RawJson>, strict: bool) -> Self {
        json.filter(|json| strict || !is_blank(json.as_str()))
            .map_or_else(Self::default, Self::from)
    }

    /// Words an error that only the Rust type could find, such as a malformed address.
    fn explain(
        &self,
        error: serde_json::Error,
        decode: &dyn Fn(&str) -> Option<serde_json::Error>,
    ) -> Error {
        let lines_before = self.0.split_inclusive('\n').take(error.line().saturating_sub(1));
        let end = lines_before.map(str::len).sum::<usize>() + error.column();
        let mut read = self.0.get(..end).unwrap_or(&self.0).trim_ascii_end();
        // The parser takes a closing bracket even after an error. If the text fails without that
        // bracket too, the fault is in the value before it.
        if let Some(open) = read.strip_suffix(['}', ']']).map(str::trim_ascii_end)
            && decode(open).is_some_and(|error| error.is_data())
        {
            read = open;
        }
        let (place, value) = path::locate(&self.0, read.len().saturating_sub(1), &path::Path::ROOT);
        let problem = format!("{place}: {}, got {}", reason(&error), words::Excerpt(value));
        Error(Kind::Arguments(words::report(&[problem], 1)))
    }
}

fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    // The transport has applied the author's own limit.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

/// No arguments.
impl Default for Arguments {
    fn default() -> Self {
        Self("{}".into())
    }
}

/// Takes `json` as it is, to call a handler in a test.
impl From<serde_json::Value> for Arguments {
    fn from(json: serde_json::Value) -> Self {
        RawJson::from(json).into()
    }
}

impl From<RawJson> for Arguments {
    fn from(json: RawJson) -> Self {
        Self(json.0)
    }
}

/// Shows nothing of the values, which may be secrets.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

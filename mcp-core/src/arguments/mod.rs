//! Checks a caller's arguments against a schema, and mends what can be mended without loss.
//!
//! The check works on the JSON text, and builds no tree. Good arguments pass through untouched.

mod check;
mod number;
mod patch;
mod path;
mod rules;
mod scalar;

pub(crate) use number::as_integer;
pub use patch::Patch;
pub(crate) use rules::Rules;

use std::fmt;

use serde::de::DeserializeOwned;

use crate::{Error, RawJson, Result, error::Kind, json::reason};

/// The arguments of a tool or prompt, or the variables of a resource template: a JSON object
/// that has been converted and checked against its schema.
#[derive(Clone)]
pub struct Arguments(Box<str>);

impl Arguments {
    /// Decodes them. An error reaches the caller like any other fault in its arguments.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut parser = serde_json::Deserializer::from_str(&self.0);
        // The transport has applied the author's own limit.
        parser.disable_recursion_limit();
        T::deserialize(&mut parser).map_err(|error| self.explain(&error))
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Words an error that only the Rust type could find, such as a malformed address.
    fn explain(&self, error: &serde_json::Error) -> Error {
        let lines_before = self.0.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let (place, value) = path::locate(&self.0, offset, &path::Path::ROOT);
        let problem = format!("{place}: {}, got {}", reason(error), crate::text::excerpt(value));
        Error(Kind::Arguments(check::report(&[problem], 1)))
    }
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
        Self(json.0.into())
    }
}

/// Shows nothing of the values, which may be secrets.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

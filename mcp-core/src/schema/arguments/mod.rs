//! Checks a caller's arguments against a schema, and mends what can be mended without loss.
//!
//! The check works on the JSON text, and builds no tree. Good arguments pass through untouched.

mod added;
mod check;
mod checker;
mod decode;
mod identity;
mod number;
mod object;
mod output;
mod patch;
mod path;
mod pattern;
mod rules;
mod scalar;
mod supplied;
#[cfg(feature = "jsonschema")]
mod validator;
mod variants;
mod words;

pub use patch::Patch;
pub(crate) use {
    check::is_blank,
    checker::{Checker, Preview},
    output::OutputChecker,
};

use std::fmt;

use self::{decode::Doubts, rules::Rules};
use crate::util::RawJson;

/// The arguments of a tool or prompt, or the variables of a resource template: a JSON object
/// that has been converted and checked against its schema.
#[derive(Clone)]
pub struct Arguments {
    json: Box<str>,
    doubts: Option<Doubts>,
}

impl Arguments {
    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.json
    }
}

/// No arguments.
impl Default for Arguments {
    fn default() -> Self {
        RawJson("{}".into()).into()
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
        Self { json: json.0, doubts: None }
    }
}

/// Shows nothing of the values, which may be secrets.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

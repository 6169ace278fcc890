//! Checks a caller's arguments against a schema, and converts values where that loses nothing.
//!
//! The check works on the JSON text, and builds no tree. Valid arguments pass through unchanged.

mod checker;
mod decode;
mod fingerprint;
mod host_added;
mod number;
mod object;
mod output;
mod patch;
mod path;
mod report;
mod rules;
mod scalar;
mod supplied;
#[cfg(feature = "jsonschema")]
mod validator;
mod variants;
mod walk;

pub use patch::Patch;
pub(crate) use {
    checker::{Checker, Preview},
    output::OutputChecker,
    walk::is_blank,
};

use self::{decode::PendingChecks, rules::Rules};
use crate::util::{RawJson, opaque_debug};

/// The arguments of a tool or prompt, or the variables of a resource template: a JSON object
/// that has been converted and checked against its schema.
#[derive(Clone)]
pub struct Arguments {
    json: Box<str>,
    pending: Option<PendingChecks>,
}

impl Arguments {
    /// Returns the arguments as JSON text.
    pub fn as_str(&self) -> &str {
        &self.json
    }
}

/// Returns an empty object.
impl Default for Arguments {
    fn default() -> Self {
        RawJson("{}".into()).into()
    }
}

/// Wraps `json` without checking it, so that a test can call a handler.
impl From<serde_json::Value> for Arguments {
    fn from(json: serde_json::Value) -> Self {
        RawJson::from(json).into()
    }
}

impl From<RawJson> for Arguments {
    fn from(json: RawJson) -> Self {
        Self { json: json.0, pending: None }
    }
}

// Omits the values, which may be secrets.
opaque_debug!(Arguments);

//! Validates with the `jsonschema` crate, for the keywords that the rules cannot enforce.

use jsonschema::ValidationError;
use serde_json::Value;

use super::{Arguments, report::invalid_arguments, walk::MAX_LISTED};
use crate::{
    protocol::Result,
    util::{RawJson, excerpt, shorten},
};

pub(super) struct Validator {
    compiled: jsonschema::Validator,
    arguments: Vec<String>,
}

impl Validator {
    pub fn new(schema: &Value) -> Result<Self, String> {
        // Draft-07 checks `format` by default, which would make the feature refuse more calls.
        let compiled = jsonschema::options().should_validate_formats(false).build(schema);
        let compiled = compiled.map_err(|error| error.to_string())?;
        Ok(Self { compiled, arguments: argument_names(schema) })
    }

    /// Returns the argument names that the schema declares, even where the rules do not see them.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    pub fn check_arguments(&self, json: &str) -> Result<()> {
        let value: Value = Arguments::from(RawJson(json.into())).parse()?;
        let mut errors = self.compiled.iter_errors(&value);
        let describe = |error: ValidationError<'_>| {
            format!("`{}`: {}", place(&error, "arguments"), shorten(&error.to_string(), 240))
        };
        let problems: Vec<String> = errors.by_ref().take(MAX_LISTED).map(describe).collect();
        if problems.is_empty() {
            return Ok(());
        }
        Err(invalid_arguments(&problems, problems.len() + errors.count()))
    }

    /// Describes the first problem of a result, without quoting its value.
    pub fn result_problem(&self, result: &RawJson) -> Option<String> {
        let value: Value = result.parse().ok()?;
        let error = self.compiled.validate(&value).err()?;
        let cause = shorten(&error.masked().to_string(), 240);
        Some(format!("`{}`: {cause}", place(&error, "structuredContent")))
    }
}

fn place(error: &ValidationError<'_>, root: &str) -> String {
    let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
    excerpt(if path.is_empty() { root } else { &path })
}

/// Collects the keys of each `properties` that is not inside a property, such as that of an `if`.
fn argument_names(schema: &Value) -> Vec<String> {
    match schema {
        Value::Array(branches) => branches.iter().flat_map(argument_names).collect(),
        Value::Object(keywords) => keywords
            .iter()
            .flat_map(|(keyword, value)| match (keyword.as_str(), value) {
                ("properties", Value::Object(named)) => named.keys().cloned().collect(),
                _ => argument_names(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

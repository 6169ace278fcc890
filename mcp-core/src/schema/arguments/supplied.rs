//! Builds checkers for hand-written schemas, which may have keywords that no Rust type needs.
//!
//! A schema that the rules can enforce is checked by them in every build. The feature `jsonschema`
//! only takes the schemas that would otherwise be refused, so it changes nothing that works without.

use serde_json::Value;

use super::{Checker, OutputChecker, Rules, output::Judge, rules::Origin};
use crate::schema::all_schemas;

#[cfg(feature = "jsonschema")]
pub(super) use super::validator::Validator;

impl Checker {
    pub fn supplied(schema: &Value) -> Result<Self, String> {
        Ok(match exact_rules(schema) {
            Ok(rules) => Self::filling_defaults(rules, None),
            Err(cause) => {
                let validator = validator_for(schema, "inputSchema", cause)?;
                let any_object = serde_json::json!({ "type": "object" });
                let rules = Rules::new(schema, Origin::Validated)
                    .or_else(|_| Rules::new(&any_object, Origin::Validated))?;
                Self::filling_defaults(rules, Some(validator))
            }
        })
    }
}

impl OutputChecker {
    pub fn supplied(schema: &Value) -> Result<Self, String> {
        Ok(match exact_rules(schema) {
            Ok(_) => Self::derived(schema),
            Err(cause) => {
                let cause = format!("in its `outputSchema`, {cause}");
                Self(Judge::Validator(validator_for(schema, "outputSchema", cause)?))
            }
        })
    }
}

/// Compiles rules that enforce all of `schema`, or says why that is not possible.
fn exact_rules(schema: &Value) -> Result<Rules, String> {
    if let Some(dialect) = schema.get("$schema").filter(|dialect| !is_supported(dialect)) {
        return Err(format!("the dialect {dialect} is neither 2020-12 nor draft-07"));
    }
    // The rules give these keywords serde's meaning, which differs from JSON Schema's.
    let schemas = all_schemas(schema);
    let is_used = |keyword: &&str| schemas.iter().any(|schema| schema.contains_key(*keyword));
    match ["oneOf", "allOf", "unevaluatedProperties"].into_iter().find(is_used) {
        Some(keyword) => Err(format!("the keyword `{keyword}` cannot be enforced")),
        None => Rules::new(schema, Origin::Supplied),
    }
}

fn is_supported(dialect: &Value) -> bool {
    matches!(
        dialect.as_str().unwrap_or_default(),
        "https://json-schema.org/draft/2020-12/schema"
            | "https://json-schema.org/draft/2020-12/schema#"
            | "http://json-schema.org/draft-07/schema"
            | "http://json-schema.org/draft-07/schema#"
    )
}

#[cfg(feature = "jsonschema")]
fn validator_for(schema: &Value, member: &str, _: String) -> Result<Validator, String> {
    Validator::new(schema).map_err(|error| format!("its `{member}` cannot be used: {error}"))
}

/// Fails with `cause`, which says why the rules cannot enforce the schema.
#[cfg(not(feature = "jsonschema"))]
fn validator_for(_: &Value, _: &str, cause: String) -> Result<Validator, String> {
    Err(format!("{cause}; the `jsonschema` feature of tenon-mcp-core takes any valid schema"))
}

/// A stand-in that has no values, for builds without the `jsonschema` feature.
#[cfg(not(feature = "jsonschema"))]
pub(super) enum Validator {}

#[cfg(not(feature = "jsonschema"))]
impl Validator {
    pub fn arguments(&self) -> &[String] {
        match *self {}
    }

    pub fn check_arguments(&self, _: &str) -> crate::protocol::Result<()> {
        match *self {}
    }

    pub fn result_problem(&self, _: &crate::util::RawJson) -> Option<String> {
        match *self {}
    }
}

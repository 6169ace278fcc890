//! Builds checkers for hand-written schemas, which may have keywords that no Rust type needs.

use serde_json::Value;

use super::{Checker, Rules, rules::Origin};
use crate::schema::all_schemas;

#[cfg(feature = "jsonschema")]
pub(super) use super::validator::Validator;

/// Compiles rules that enforce all of `schema`, or says why that is not possible.
pub(super) fn exact_rules(schema: &Value) -> Result<Rules, String> {
    // The rules give these keywords serde's meaning, which differs from JSON Schema's.
    let schemas = all_schemas(schema);
    let is_used = |keyword: &&str| schemas.iter().any(|schema| schema.contains_key(*keyword));
    match ["oneOf", "allOf", "unevaluatedProperties"].into_iter().find(is_used) {
        Some(keyword) => Err(format!("the keyword `{keyword}` cannot be enforced")),
        None => Rules::new(schema, Origin::Supplied),
    }
}

#[cfg(feature = "jsonschema")]
impl Checker {
    pub fn supplied(schema: &Value) -> Result<Self, String> {
        let validator = Validator::new(schema)
            .map_err(|error| format!("its `inputSchema` cannot be used: {error}"))?;
        let any_object = serde_json::json!({ "type": "object" });
        let rules = Rules::new(schema, Origin::Validated)
            .or_else(|_| Rules::new(&any_object, Origin::Validated))?;
        Ok(Self::of(rules, Some(validator)))
    }
}

#[cfg(not(feature = "jsonschema"))]
impl Checker {
    pub fn supplied(schema: &Value) -> Result<Self, String> {
        const FEATURE: &str = "without the `jsonschema` feature of tenon-mcp-core";
        if let Some(dialect) = schema.get("$schema").filter(|dialect| !is_supported(dialect)) {
            return Err(format!(
                "the dialect {dialect} is not supported {FEATURE}; use 2020-12 or draft-07"
            ));
        }
        let advise = |cause: String| {
            if cause.ends_with("enforced") { format!("{cause} {FEATURE}") } else { cause }
        };
        Ok(Self::of(exact_rules(schema).map_err(advise)?, None))
    }
}

#[cfg(not(feature = "jsonschema"))]
fn is_supported(dialect: &Value) -> bool {
    matches!(
        dialect.as_str().unwrap_or_default(),
        "https://json-schema.org/draft/2020-12/schema"
            | "https://json-schema.org/draft/2020-12/schema#"
            | "http://json-schema.org/draft-07/schema"
            | "http://json-schema.org/draft-07/schema#"
    )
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
}

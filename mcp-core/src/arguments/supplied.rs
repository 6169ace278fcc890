//! Checks arguments against a schema that an author supplies.

use serde_json::Value;

use super::{Arguments, Rules, Support};
use crate::{RawJson, Result};

/// The check of one handler's arguments.
pub(crate) struct Checker {
    rules: Rules,
    /// It has the last word, since `rules` only know the keywords that Rust types need.
    #[cfg(feature = "jsonschema")]
    validator: Option<jsonschema::Validator>,
}

impl Checker {
    pub fn derived(exact: &Value, support: &'static Support) -> Result<Self, String> {
        Ok(Self {
            rules: Rules::derived(exact, support)?,
            #[cfg(feature = "jsonschema")]
            validator: None,
        })
    }
}

#[cfg(not(feature = "jsonschema"))]
impl Checker {
    pub fn supplied(schema: &Value, support: &'static Support) -> Result<Self, String> {
        if let Some(dialect) = schema.get("$schema").filter(|dialect| !is_supported(dialect)) {
            let dialect = crate::json::shown(dialect);
            return Err(format!(
                "the dialect {dialect} is not supported without the `jsonschema` feature of tenon-mcp-core; use 2020-12 or draft-07"
            ));
        }
        // The rules read these as serde means them, which is not as JSON Schema does.
        let mut loose = None;
        crate::schema::visit_schemas(&mut schema.clone(), &mut |schema| {
            loose = loose.or(["oneOf", "allOf", "unevaluatedProperties"]
                .into_iter()
                .find(|keyword| crate::json::ObjectExt::has(schema, keyword)));
        });
        let rules = loose.map_or_else(
            || Rules::new(schema, support),
            |keyword| Err(format!("the keyword `{keyword}` cannot be enforced")),
        );
        let advise = |cause: String| {
            if cause.ends_with("enforced") {
                cause + " without the `jsonschema` feature of tenon-mcp-core"
            } else {
                cause
            }
        };
        Ok(Self { rules: rules.map_err(advise)? })
    }

    pub fn check(&self, given: Option<RawJson>, strict: bool, nesting: usize) -> Result<Arguments> {
        self.rules.check(given, strict, nesting)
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

#[cfg(feature = "jsonschema")]
impl Checker {
    pub fn supplied(schema: &Value, support: &'static Support) -> Result<Self, String> {
        // Draft-07 checks `format` by default, so the feature would refuse calls that pass without it.
        let validator = jsonschema::options()
            .should_validate_formats(false)
            .build(schema)
            .map_err(|error| format!("its `inputSchema` cannot be used: {error}"))?;
        let rules = Rules::partial(schema, support)
            .or_else(|_| Rules::new(&serde_json::json!({ "type": "object" }), support))?;
        Ok(Self { rules, validator: Some(validator) })
    }

    pub fn check(&self, given: Option<RawJson>, strict: bool, nesting: usize) -> Result<Arguments> {
        use super::{check::MOST_LISTED, words::report};
        use crate::{
            Error,
            error::Kind,
            text::{excerpt, shorten},
        };

        let Some(validator) = &self.validator else {
            return self.rules.check(given, strict, nesting);
        };
        let arguments = self.rules.check(given, strict, nesting)?;
        let value: Value = arguments.parse()?;
        let mut errors = validator.iter_errors(&value);
        let describe = |error: jsonschema::ValidationError<'_>| {
            let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let path = if path.is_empty() { "arguments" } else { &path };
            format!("`{}`: {}", excerpt(path), shorten(&error.to_string(), 240))
        };
        let problems: Vec<String> = errors.by_ref().take(MOST_LISTED).map(describe).collect();
        if problems.is_empty() {
            return Ok(arguments);
        }
        Err(Error(Kind::Arguments(report(&problems, problems.len() + errors.count()))))
    }
}

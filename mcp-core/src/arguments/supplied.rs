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
    /// Names of arguments that only the validator may know.
    also_declared: Vec<String>,
}

impl Checker {
    pub fn derived(exact: &Value, support: &'static Support) -> Result<Self, String> {
        Ok(Self {
            rules: Rules::derived(exact, support)?,
            #[cfg(feature = "jsonschema")]
            validator: None,
            also_declared: Vec::new(),
        })
    }

    pub fn refusing_ignored(mut self, refuses: bool) -> Self {
        self.rules.refuses_ignored = refuses;
        self
    }

    pub fn check(&self, given: Option<RawJson>, strict: bool, nesting: usize) -> Result<Arguments> {
        let arguments = Arguments::given(given, strict);
        Ok(self.mend(&arguments, strict, nesting)?.unwrap_or(arguments))
    }

    /// As [`check`](Self::check), for a tool. The arguments that hosts add are dropped if the call
    /// would fail with them. Otherwise they stay, since a map may have a use for such a key.
    pub fn check_call(
        &self,
        given: Option<RawJson>,
        strict: bool,
        nesting: usize,
    ) -> Result<Arguments> {
        let arguments = Arguments::given(given, strict);
        let refusal = match self.mend(&arguments, strict, nesting) {
            Ok(mended) => return Ok(mended.unwrap_or(arguments)),
            Err(refusal) => refusal,
        };
        let rest = self.rules.without_added(&arguments, &self.also_declared).ok_or(refusal)?;
        Ok(self.mend(&rest, strict, nesting)?.unwrap_or(rest))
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
        Ok(Self { rules: rules.map_err(advise)?, also_declared: Vec::new() })
    }

    fn mend(&self, given: &Arguments, strict: bool, nesting: usize) -> Result<Option<Arguments>> {
        self.rules.mend(given, strict, nesting)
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
        Ok(Self { rules, validator: Some(validator), also_declared: argument_names(schema) })
    }

    fn mend(&self, given: &Arguments, strict: bool, nesting: usize) -> Result<Option<Arguments>> {
        use super::{check::MOST_LISTED, words::report};
        use crate::{
            Error,
            error::Kind,
            text::{excerpt, shorten},
        };

        let mended = self.rules.mend(given, strict, nesting)?;
        let Some(validator) = &self.validator else { return Ok(mended) };
        let value: Value = mended.as_ref().unwrap_or(given).parse()?;
        let mut errors = validator.iter_errors(&value);
        let describe = |error: jsonschema::ValidationError<'_>| {
            let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let path = if path.is_empty() { "arguments" } else { &path };
            format!("`{}`: {}", excerpt(path), shorten(&error.to_string(), 240))
        };
        let problems: Vec<String> = errors.by_ref().take(MOST_LISTED).map(describe).collect();
        if problems.is_empty() {
            return Ok(mended);
        }
        Err(Error(Kind::Arguments(report(&problems, problems.len() + errors.count()))))
    }
}

/// The keys of each `properties` that is not inside a property, such as that of an `if`.
#[cfg(feature = "jsonschema")]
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

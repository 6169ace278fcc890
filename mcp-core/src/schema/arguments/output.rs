//! Checks a tool's result against its `outputSchema`, as a client will.

use serde_json::Value;

use super::{Rules, check::Mode, rules::Origin, words::list};
use crate::util::RawJson;

pub(crate) struct OutputChecker {
    /// They pass over the keywords that they cannot enforce.
    rules: Option<Rules>,
    /// Only for a schema with such keywords, since it needs the result as a tree.
    #[cfg(feature = "jsonschema")]
    validator: Option<super::validator::Validator>,
}

impl OutputChecker {
    pub fn new(schema: &Value) -> Self {
        Self {
            rules: Rules::new(schema, Origin::Output).ok(),
            #[cfg(feature = "jsonschema")]
            validator: match super::supplied::exact_rules(schema) {
                Ok(_) => None,
                Err(_) => super::validator::Validator::new(schema).ok(),
            },
        }
    }

    /// On failure, a list of the problems that repeats none of the result's values.
    pub fn check(&self, structured: Option<&RawJson>) -> Result<(), String> {
        let only = |problem: String| Err(list(&[problem], 1));
        let Some(json) = structured else { return only("`structuredContent`: missing".into()) };
        #[cfg(feature = "jsonschema")]
        if let Some(validator) = &self.validator {
            return validator.result_problem(json).map_or(Ok(()), only);
        }
        let Some(rules) = &self.rules else { return Ok(()) };
        match rules.walk(json.as_str(), Mode::default()) {
            (_, check) if check.tally.problems == 0 => Ok(()),
            (_, check) => Err(list(&check.problems, check.tally.problems)),
        }
    }
}

//! Checks a tool's result against its `outputSchema`, as a client will.

use serde_json::Value;

use super::{Rules, report::list, rules::Origin, walk::Mode};
use crate::util::RawJson;

pub(crate) struct OutputChecker {
    /// These rules skip the keywords that they cannot enforce.
    rules: Option<Rules>,
    /// Present only if the schema has such keywords, since it must parse the result into a tree.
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

    /// Checks a result's `structuredContent`. The error lists the problems, and quotes no values.
    pub fn check(&self, structured: Option<&RawJson>) -> Result<(), String> {
        let only = |problem: String| Err(list(&[problem], 1));
        let Some(json) = structured else { return only("`structuredContent`: missing".into()) };
        #[cfg(feature = "jsonschema")]
        if let Some(validator) = &self.validator {
            return validator.result_problem(json).map_or(Ok(()), only);
        }
        let Some(rules) = &self.rules else { return Ok(()) };
        let (_, walk) = rules.walk(json.as_str(), Mode::default());
        match walk.tally.problems {
            0 => Ok(()),
            count => Err(list(&walk.problems, count)),
        }
    }
}

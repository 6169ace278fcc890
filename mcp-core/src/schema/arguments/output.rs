//! Checks a tool's result against its `outputSchema`, as a client will.

use serde_json::Value;

use super::{Rules, report::list, rules::Origin, supplied::Validator, walk::Mode};
use crate::util::RawJson;

pub(crate) struct OutputChecker(pub(super) Judge);

pub(super) enum Judge {
    /// `None` for a schema that is too large to compile.
    Rules(Option<Rules>),
    /// For keywords that the rules cannot enforce. It must parse the result into a tree.
    Validator(Validator),
}

impl OutputChecker {
    /// Checks with rules, which read `oneOf` and `allOf` as a Rust type means them.
    pub fn derived(schema: &Value) -> Self {
        Self(Judge::Rules(Rules::new(schema, Origin::Output).ok()))
    }

    /// Checks a result's `structuredContent`. The error lists the problems, and quotes no values.
    pub fn check(&self, structured: Option<&RawJson>) -> Result<(), String> {
        let only = |problem: String| Err(list(&[problem], 1));
        let Some(json) = structured else { return only("`structuredContent`: missing".into()) };
        let rules = match &self.0 {
            Judge::Validator(validator) => {
                return validator.result_problem(json).map_or(Ok(()), only);
            }
            Judge::Rules(None) => return Ok(()),
            Judge::Rules(Some(rules)) => rules,
        };
        let (_, walk) = rules.walk(json.as_str(), Mode::default());
        match walk.tally.problems {
            0 => Ok(()),
            count => Err(list(&walk.problems, count)),
        }
    }
}

//! What a tool's arguments and results are checked with.

use serde_json::Value;

use crate::{
    schema::{
        Mirror, SchemaText,
        arguments::{Checker, OutputChecker},
    },
    server::ToolSpec,
};

pub(in crate::server) struct Checks {
    pub arguments: Checker,
    pub mirrors: Vec<Mirror>,
    /// The `outputSchema`, and its checker.
    pub output: Option<(Value, OutputChecker)>,
}

impl Checks {
    /// Compiles the schemas of `spec`, whose `inputSchema` is the published one by now.
    pub fn new(spec: &ToolSpec) -> Result<Self, String> {
        let input = spec.input.tree();
        let arguments = match (&spec.common.derived, &spec.portable) {
            (Some(exact), _) => {
                Checker::derived(&exact.tree())?.refusing_ignored(spec.is_destructive())
            }
            (_, Some(exact)) => Checker::simple(&exact.tree())?,
            _ if input["type"] == "object" => Checker::supplied(&input)?,
            _ => return Err("its `inputSchema` needs `\"type\": \"object\"`".to_owned()),
        };
        let output = spec.output.as_ref().map(SchemaText::tree).map(|schema| {
            let checker = match spec.is_output_derived {
                _ if !schema.is_object() => Err("its `outputSchema` must be a JSON object")?,
                true => OutputChecker::derived(&schema),
                false => OutputChecker::supplied(&schema)?,
            };
            Ok::<_, String>((schema, checker))
        });
        Ok(Self { arguments, mirrors: Mirror::all(&input)?, output: output.transpose()? })
    }
}

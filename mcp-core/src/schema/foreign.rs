//! What breaks hosts in the tools of other servers, and never comes out of a derived schema.

use serde_json::Value;

use super::{Warning, check_name, lint, listed, named, text, visit_schemas};
use crate::{Object, Revision, model::ToolInfo, wire::Mirror};

type Rule = (fn(&Object) -> bool, &'static str);

/// Rules for the `inputSchema` itself.
const AT_THE_ROOT: &[Rule] = &[
    (
        |root| text(root, "type") != Some("object"),
        "its `inputSchema` lacks `\"type\": \"object\"`, so TypeScript clients refuse the whole list",
    ),
    (
        |root| !root.contains_key("properties"),
        "its `inputSchema` has no `properties`, not even empty ones. OpenAI and LM Studio refuse that",
    ),
    (
        |root| ["oneOf", "anyOf", "allOf"].iter().any(|keyword| root.contains_key(*keyword)),
        "its `inputSchema` has `oneOf`, `anyOf` or `allOf` at the root. Anthropic and OpenAI refuse that",
    ),
    (
        |root| root.contains_key("$schema"),
        "its `inputSchema` names a dialect in `$schema`, and hosts disagree on which they accept",
    ),
];

/// Rules for it and each schema inside.
const IN_ARGUMENTS: &[Rule] = &[
    (
        is_nullable,
        "an argument can be null. Gemini fails on that; leave it out of `required` instead",
    ),
    (
        |schema| listed(schema, "type").iter().filter(|kind| *kind != "null").count() > 1,
        "an argument has a list of types. Gemini refuses that, and takes `anyOf`",
    ),
    (
        |schema| schema.contains_key("const"),
        "its arguments use `const`. Gemini refuses that, and takes `enum`",
    ),
    (
        |schema| has_type(schema, "array") && !schema.get("items").is_some_and(Value::is_object),
        "an array has no `items` that is an object. VS Code throws on that",
    ),
    (
        |schema| schema.get("additionalProperties").is_some_and(|others| *others == false),
        "its arguments have `additionalProperties: false`, which refuses those that n8n adds to each call",
    ),
];

/// Rules for each schema of the arguments and of the result.
const ANYWHERE: &[Rule] = &[
    (
        |schema| named(schema, "properties").any(|(_, property)| property.is_boolean()),
        "a property's schema is `true` or `false`, and no object. Claude Code drops the server",
    ),
    (
        is_formatted_number,
        "a number has a `format` such as `uint32`. Hosts that use Ajv warn for each such field",
    ),
];

fn has_type(schema: &Object, kind: &str) -> bool {
    text(schema, "type") == Some(kind) || listed(schema, "type").iter().any(|listed| listed == kind)
}

fn is_nullable(schema: &Object) -> bool {
    has_type(schema, "null") || schema.get("nullable").is_some_and(|nullable| *nullable == true)
}

fn is_formatted_number(schema: &Object) -> bool {
    schema.contains_key("format") && (has_type(schema, "integer") || has_type(schema, "number"))
}

fn is_broken_in(schema: &Value, rule: fn(&Object) -> bool) -> bool {
    let mut is_broken = false;
    visit_schemas(&mut schema.clone(), &mut |schema| is_broken |= rule(schema));
    is_broken
}

impl ToolInfo {
    /// What is known to break a host in this tool, as any server has listed it on `revision`.
    ///
    /// ```
    /// use mcp_core::{Revision, model::ToolInfo, serde_json::json};
    ///
    /// let tool = ToolInfo::new("now", json!({ "type": "object" }));
    /// assert!(tool.warnings(Revision::LATEST)[0].message.contains("no `properties`"));
    /// ```
    pub fn warnings(&self, revision: Revision) -> Vec<Warning> {
        let (input, output) = (&self.input_schema, self.output_schema.as_ref());
        let root = input.as_object().cloned().unwrap_or_default();
        let broken = (AT_THE_ROOT.iter().filter(|(rule, _)| rule(&root)))
            .chain(IN_ARGUMENTS.iter().filter(|(rule, _)| is_broken_in(input, *rule)))
            .chain(ANYWHERE.iter().filter(|(rule, _)| {
                [input].into_iter().chain(output).any(|schema| is_broken_in(schema, *rule))
            }));
        let mut messages: Vec<String> = broken.map(|(_, message)| (*message).to_owned()).collect();
        if !revision.is_stateless() && output.is_some_and(|schema| schema["type"] != "object") {
            messages.push("its `outputSchema` is not that of an object, so TypeScript clients refuse the whole list".to_owned());
        }
        messages.extend(
            check_name(&self.name)
                .err()
                .map(|rule| format!("{rule}. Anthropic and OpenAI refuse others")),
        );
        messages.extend(
            Mirror::all(input)
                .err()
                .map(|cause| format!("{cause}. Clients over HTTP leave the tool out")),
        );
        let warning = |message| Warning { tool: self.name.clone(), message };
        lint(self).into_iter().chain(messages.into_iter().map(warning)).collect()
    }
}

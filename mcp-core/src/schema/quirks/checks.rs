//! Detects the tools and arguments that a quirk of the table affects.

use serde_json::Value;

use crate::{
    protocol::{Revision, is_plain_name, model::ToolInfo},
    schema::{
        COMMON_FORMATS, Mirror, NUMBER_KEYWORDS, all_schemas, has_type, is_inexact_in_javascript,
        is_untyped, listed, named, pattern, text,
    },
    util::{Object, excerpt, json::Members},
};

/// A tool from `tools/list`, with all subschemas of its `inputSchema` and `outputSchema`.
pub(super) struct ListedTool<'a> {
    pub info: &'a ToolInfo,
    revision: Revision,
    arguments: Vec<&'a Object>,
    results: Vec<&'a Object>,
}

impl<'a> ListedTool<'a> {
    pub fn new(info: &'a ToolInfo, revision: Revision) -> Self {
        let results = info.output_schema.as_ref().map(all_schemas).unwrap_or_default();
        Self { info, revision, arguments: all_schemas(&info.input_schema), results }
    }

    /// Returns true if the root of the `inputSchema` has one of `keywords`.
    pub fn root_has(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.info.input_schema.get(keyword).is_some())
    }

    pub fn arguments_use(&self, keyword: &str) -> bool {
        self.any_argument(|schema| schema.contains_key(keyword))
    }

    /// Returns true if `check` holds for the `inputSchema`, or for a schema inside it.
    pub fn any_argument(&self, check: impl Fn(&Object) -> bool) -> bool {
        self.arguments.iter().any(|schema| check(schema))
    }

    /// Like [`any_argument`](Self::any_argument), but also searches the `outputSchema`.
    pub fn any_schema(&self, check: impl Fn(&Object) -> bool) -> bool {
        self.schemas().any(check)
    }

    fn schemas(&self) -> impl Iterator<Item = &'a Object> {
        self.arguments.iter().chain(&self.results).copied()
    }
}

pub(super) fn is_from_n8n(key: &str, arguments: &Members<'_>) -> bool {
    match key {
        "toolCallId" | "sessionId" | "chatInput" => true,
        // A model could send this common name on purpose, so look for another sign of n8n.
        "action" => {
            arguments.get(key) == Some(r#""sendMessage""#) || arguments.get("toolCallId").is_some()
        }
        _ => false,
    }
}

pub(super) fn has_long_description(tool: &ListedTool<'_>) -> bool {
    tool.info.description.as_ref().is_some_and(|text| text.chars().count() > 2048)
}

pub(super) fn has_unwrapped_output(tool: &ListedTool<'_>) -> bool {
    !tool.revision.is_stateless()
        && tool.info.output_schema.as_ref().is_some_and(|schema| schema["type"] != "object")
}

pub(super) fn unusual_keys(tool: &ListedTool<'_>) -> Vec<String> {
    let keys = tool.arguments.iter().flat_map(|schema| named(schema, "properties"));
    keys.filter(|(key, _)| !is_plain_name(key, 64)).map(|(key, _)| excerpt(key)).collect()
}

pub(super) fn foreign_patterns(tool: &ListedTool<'_>) -> Vec<String> {
    let patterns = tool.schemas().flat_map(|schema| {
        let of_keys = named(schema, "patternProperties").map(|(source, _)| source.as_str());
        of_keys.chain(text(schema, "pattern"))
    });
    patterns.filter(|source| pattern::is_foreign_to_javascript(source)).map(excerpt).collect()
}

pub(super) fn rare_formats(tool: &ListedTool<'_>) -> Vec<String> {
    let strings = tool.arguments.iter().filter(|schema| has_type(schema, "string"));
    let formats = strings.filter_map(|schema| text(schema, "format"));
    formats.filter(|format| !COMMON_FORMATS.contains(format)).map(excerpt).collect()
}

pub(super) fn invalid_headers(tool: &ListedTool<'_>) -> Vec<String> {
    if !tool.arguments_use(Mirror::KEYWORD) {
        return Vec::new();
    }
    Mirror::all(&tool.info.input_schema).err().into_iter().collect()
}

pub(super) fn lacks_type(schema: &Object) -> bool {
    // A subschema that only lists required arguments does not describe an argument itself.
    (is_untyped(schema) && !schema.contains_key("required")) || has_boolean_property(schema)
}

pub(super) fn is_nullable(schema: &Object) -> bool {
    has_type(schema, "null") || schema.get("nullable").is_some_and(|nullable| *nullable == true)
}

pub(super) fn has_several_types(schema: &Object) -> bool {
    listed(schema, "type").iter().filter(|kind| *kind != "null").count() > 1
}

pub(super) fn has_empty_choice(schema: &Object) -> bool {
    listed(schema, "enum").iter().any(|choice| choice == "")
}

pub(super) fn lacks_items(schema: &Object) -> bool {
    has_type(schema, "array") && !schema.get("items").is_some_and(Value::is_object)
}

pub(super) fn is_closed(schema: &Object) -> bool {
    schema.get("additionalProperties").is_some_and(|others| *others == false)
}

pub(super) fn has_inexact_number(schema: &Object) -> bool {
    let numbers = NUMBER_KEYWORDS.iter().filter_map(|keyword| schema.get(*keyword));
    numbers.chain(listed(schema, "enum")).any(is_inexact_in_javascript)
}

/// Detects integers that look like ids. Unbounded signed integers are too common to warn about.
pub(super) fn is_unbounded_natural(schema: &Object) -> bool {
    has_type(schema, "integer")
        && schema.get("minimum").and_then(Value::as_f64).is_some_and(|minimum| minimum >= 0.0)
        && !["maximum", "exclusiveMaximum", "enum"].iter().any(|bound| schema.contains_key(*bound))
}

pub(super) fn has_boolean_property(schema: &Object) -> bool {
    named(schema, "properties").any(|(_, property)| property.is_boolean())
}

pub(super) fn is_formatted_number(schema: &Object) -> bool {
    schema.contains_key("format") && (has_type(schema, "integer") || has_type(schema, "number"))
}

//! Fits what a handler produced to the caller's revision. Shaping twice changes nothing more.

use serde_json::Value;

use super::Revision::{self, *};
use crate::{
    protocol::model::*,
    util::{
        Object, RawJson,
        json::schema::{has_type, listed, visit_schemas},
    },
};

pub trait Shape {
    #[doc(hidden)]
    fn shape(&mut self, revision: Revision);
}

/// Implements [`Shape`] from a table: which revision brought each field, which fields have a
/// shape of their own, and a function for whatever else has to be done first.
macro_rules! shapes {
    ($($name:ty {
        $(since $first:ident: $($field:ident),+;)*
        $(within: $($inner:ident),+;)?
        $(cached: $ttl:ident, $scope:ident;)?
        $(rewrite: $rewrite:ident;)?
    })*) => {$(
        impl Shape for $name {
            fn shape(&mut self, _revision: Revision) {
                $($rewrite(self, _revision);)?
                $(if _revision < $first { $(self.$field = None;)+ })*
                $($(self.$inner.shape(_revision);)+)?
                $(cache_hint(&mut self.$ttl, &mut self.$scope, _revision);)?
            }
        }
    )*};
}

shapes! {
    Implementation { since V2025_06_18: title; since V2025_11_25: description, website_url, icons; }
    InitializeResult { within: server_info; rewrite: old_capabilities; }
    DiscoverResult { cached: ttl_ms, cache_scope; }
    EmptyResult {}
    CompleteResult {}
    InputRequiredResult {}
    TaskInfo {}
    ProgressParams { since V2025_03_26: message; }
    Annotations { since V2025_06_18: last_modified; }

    ToolInfo {
        since V2025_03_26: annotations;
        since V2025_06_18: title, output_schema, meta;
        since V2025_11_25: icons;
        rewrite: old_tool;
    }
    ListToolsResult { within: tools; cached: ttl_ms, cache_scope; }
    CallToolResult { since V2025_06_18: structured_content; within: content; rewrite: tool_result; }

    ResourceInfo { since V2025_06_18: title, meta; since V2025_11_25: icons; within: annotations; }
    ResourceTemplateInfo { since V2025_06_18: title, meta; since V2025_11_25: icons; within: annotations; }
    ResourceContents { since V2025_06_18: meta; rewrite: never_empty; }
    ListResourcesResult { within: resources; cached: ttl_ms, cache_scope; }
    ListResourceTemplatesResult { within: resource_templates; cached: ttl_ms, cache_scope; }
    ReadResourceResult { within: contents; cached: ttl_ms, cache_scope; }

    PromptInfo { since V2025_06_18: title, meta; since V2025_11_25: icons; within: arguments; }
    PromptArgument { since V2025_06_18: title; }
    PromptMessage { within: content; }
    ListPromptsResult { within: prompts; cached: ttl_ms, cache_scope; }
    GetPromptResult { within: messages; }
}

impl<T: Shape> Shape for Vec<T> {
    fn shape(&mut self, revision: Revision) {
        self.iter_mut().for_each(|item| item.shape(revision));
    }
}

impl<T: Shape> Shape for Option<T> {
    fn shape(&mut self, revision: Revision) {
        self.iter_mut().for_each(|item| item.shape(revision));
    }
}

impl Shape for Content {
    fn shape(&mut self, revision: Revision) {
        if let Some(text) = stand_in(self, revision) {
            let annotations = self.details().and_then(|(annotations, _)| annotations.take());
            *self = Content::Text(TextContent { annotations, ..TextContent::new(text) });
        }
        match self {
            Content::ResourceLink(link) => link.shape(revision),
            Content::Resource(embedded) => embedded.resource.shape(revision),
            _ => {}
        }
        if let Some((annotations, meta)) = self.details() {
            annotations.shape(revision);
            meta.take_if(|_| revision < V2025_06_18);
        }
    }
}

/// The text that replaces a block which `revision` does not allow in a result or prompt.
fn stand_in(content: &Content, revision: Revision) -> Option<String> {
    match content {
        Content::Audio(audio) if revision < V2025_03_26 => Some(format!(
            "[Audio ({}) that protocol revision {revision} cannot carry]",
            audio.mime_type
        )),
        Content::ResourceLink(link) if revision < V2025_06_18 => Some(match &link.description {
            Some(description) => format!("[Resource {}: {}] {description}", link.name, link.uri),
            None => format!("[Resource {}: {}]", link.name, link.uri),
        }),
        Content::ToolUse(_) | Content::ToolResult(_) => {
            Some(RawJson::of(content).as_str().to_owned())
        }
        _ => None,
    }
}

fn cache_hint(ttl_ms: &mut Option<i64>, scope: &mut Option<CacheScope>, revision: Revision) {
    *ttl_ms = revision.is_stateless().then(|| ttl_ms.unwrap_or(0).max(0));
    *scope = revision.is_stateless().then(|| scope.unwrap_or(CacheScope::Private));
}

fn never_empty(contents: &mut ResourceContents, _: Revision) {
    if contents.blob.is_none() {
        contents.text.get_or_insert_default();
    }
}

fn old_capabilities(result: &mut InitializeResult, revision: Revision) {
    if revision < V2025_03_26 {
        result.capabilities.as_object_mut().shift_remove("completions");
    }
}

fn old_tool(tool: &mut ToolInfo, revision: Revision) {
    if revision == V2025_03_26
        && let Some(title) = tool.title.take()
    {
        tool.annotations.get_or_insert_default().title.get_or_insert(title);
    }
    if let Some(schema) = tool.output_schema.take_if(|schema| needs_wrapper(schema, revision)) {
        tool.output_schema = Some(wrap_schema(schema));
    }
}

fn tool_result(result: &mut CallToolResult, revision: Revision) {
    let Some(value) = &result.structured_content else { return };
    // Many hosts show the model only the content.
    if result.content.is_empty() {
        result.content.push(Content::text(value.as_str()));
    }
    if wraps_output(revision) && !value.as_str().starts_with('{') {
        wrap_value(result);
    }
}

/// These revisions have structured results, but only objects.
fn wraps_output(revision: Revision) -> bool {
    (V2025_06_18..V2026_07_28).contains(&revision)
}

fn needs_wrapper(schema: &Value, revision: Revision) -> bool {
    schema["type"] != "object"
        && (wraps_output(revision) || (revision.is_stateless() && names_null(schema)))
}

/// The Inspector takes `structuredContent: null` for a missing result, on every revision.
fn names_null(schema: &Value) -> bool {
    schema.as_object().is_some_and(|schema| {
        let mut branches = listed(schema, "anyOf").iter().chain(listed(schema, "oneOf"));
        has_type(schema, "null") || branches.any(names_null)
    })
}

/// Wraps a result whenever its schema is listed wrapped, even if this one value is an object.
pub(crate) fn wrap_output(result: &mut CallToolResult, schema: &Value, revision: Revision) {
    // A schema that allows null without naming it allows any value, and so the wrapper too.
    let is_null = result.structured_content.as_ref().is_some_and(|value| value.as_str() == "null");
    if needs_wrapper(schema, revision) || (is_null && revision.is_stateless()) {
        wrap_value(result);
    }
}

fn wrap_value(result: &mut CallToolResult) {
    let Some(value) = result.structured_content.take() else { return };
    let wrapped = RawJson::member("result", &value);
    for block in &mut result.content {
        if let Content::Text(block) = block
            && block.text == value.as_str()
        {
            wrapped.as_str().clone_into(&mut block.text);
        }
    }
    result.structured_content = Some(wrapped);
}

fn wrap_schema(mut schema: Value) -> Value {
    visit_schemas(&mut schema, &mut |schema| {
        if let Some(Value::String(target)) = schema.get_mut("$ref")
            && (target == "#" || target.starts_with("#/"))
            && !target.starts_with("#/$defs/")
        {
            target.insert_str(1, "/properties/result");
        }
    });
    let mut wrapper = Object::new();
    wrapper.insert("type".to_owned(), "object".into());
    wrapper.insert("required".to_owned(), vec!["result"].into());
    for root_only in ["$schema", "$defs"] {
        if let Some(value) =
            schema.as_object_mut().and_then(|schema| schema.shift_remove(root_only))
        {
            wrapper.insert(root_only.to_owned(), value);
        }
    }
    wrapper.insert("properties".to_owned(), serde_json::json!({ "result": schema }));
    wrapper.into()
}

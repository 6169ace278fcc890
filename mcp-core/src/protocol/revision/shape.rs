//! Adapts a handler's result to the caller's revision. Doing so twice changes nothing more.

use serde_json::{Value, json};

use super::Revision::{self, *};
use crate::{
    protocol::model::*,
    util::{
        RawJson,
        json::schema::{has_type, listed, visit_schemas},
    },
};

/// Drops or rewrites the parts of a message that a revision lacks.
pub trait Shape {
    #[doc(hidden)]
    fn shape(&mut self, revision: Revision);
}

/// Implements [`Shape`] from a table. `since` lists the fields that a revision added, `within` the
/// fields to shape in turn, and `cached` the caching fields. `rewrite` is a function to run first.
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
                $(adapt_cache_fields(&mut self.$ttl, &mut self.$scope, _revision);)?
            }
        }
    )*};
}

shapes! {
    Implementation { since V2025_06_18: title; since V2025_11_25: description, website_url, icons; }
    InitializeResult { within: server_info; rewrite: drop_completions; }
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
        rewrite: adapt_tool;
    }
    ListToolsResult { within: tools; cached: ttl_ms, cache_scope; }
    CallToolResult { since V2025_06_18: structured_content; within: content; rewrite: adapt_tool_result; }

    ResourceInfo { since V2025_06_18: title, meta; since V2025_11_25: icons; within: annotations; }
    ResourceTemplateInfo { since V2025_06_18: title, meta; since V2025_11_25: icons; within: annotations; }
    ResourceContents { since V2025_06_18: meta; rewrite: ensure_text_or_blob; }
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
        if let Some(item) = self {
            item.shape(revision);
        }
    }
}

impl Shape for Content {
    fn shape(&mut self, revision: Revision) {
        if let Some(text) = fallback_text(self, revision) {
            let annotations =
                self.annotations_and_meta().and_then(|(annotations, _)| annotations.take());
            *self = Content::Text(TextContent { annotations, ..TextContent::new(text) });
        }
        match self {
            Content::ResourceLink(link) => link.shape(revision),
            Content::Resource(embedded) => embedded.resource.shape(revision),
            _ => {}
        }
        if let Some((annotations, meta)) = self.annotations_and_meta() {
            annotations.shape(revision);
            meta.take_if(|_| revision < V2025_06_18);
        }
    }
}

/// Returns the text that replaces a block which `revision` does not allow in a result or prompt.
fn fallback_text(content: &Content, revision: Revision) -> Option<String> {
    match content {
        Content::Audio(audio) if revision < V2025_03_26 => Some(format!(
            "[Audio ({}) that protocol revision {revision} cannot carry]",
            audio.mime_type
        )),
        Content::ResourceLink(link) if revision < V2025_06_18 => Some(match &link.description {
            Some(description) => format!("[Resource {}: {}] {description}", link.name, link.uri),
            None => format!("[Resource {}: {}]", link.name, link.uri),
        }),
        Content::ToolUse(_) | Content::ToolResult(_) => Some(RawJson::of(content).to_string()),
        _ => None,
    }
}

/// Fills in `ttlMs` and `cacheScope` on stateless revisions, and removes them on the others.
fn adapt_cache_fields(
    ttl_ms: &mut Option<i64>,
    scope: &mut Option<CacheScope>,
    revision: Revision,
) {
    *ttl_ms = revision.is_stateless().then(|| ttl_ms.unwrap_or(0).max(0));
    *scope = revision.is_stateless().then(|| scope.unwrap_or(CacheScope::Private));
}

fn ensure_text_or_blob(contents: &mut ResourceContents, _: Revision) {
    if contents.blob.is_none() {
        contents.text.get_or_insert_default();
    }
}

fn drop_completions(result: &mut InitializeResult, revision: Revision) {
    if revision < V2025_03_26 {
        result.capabilities.as_object_mut().shift_remove("completions");
    }
}

fn adapt_tool(tool: &mut ToolInfo, revision: Revision) {
    if revision == V2025_03_26
        && let Some(title) = tool.title.take()
    {
        tool.annotations.get_or_insert_default().title.get_or_insert(title);
    }
    if let Some(schema) = tool.output_schema.take_if(|schema| needs_wrapper(schema, revision)) {
        tool.output_schema = Some(wrap_schema(schema));
    }
}

fn adapt_tool_result(result: &mut CallToolResult, revision: Revision) {
    let Some(value) = &result.structured_content else { return };
    // Many hosts show the model only the content.
    if result.content.is_empty() {
        result.content.push(Content::text(value.as_str()));
    }
    if requires_object_output(revision) && !value.as_str().starts_with('{') {
        wrap_value(result);
    }
}

/// Returns true if `revision` has `structuredContent`, but allows only an object there.
fn requires_object_output(revision: Revision) -> bool {
    (V2025_06_18..V2026_07_28).contains(&revision)
}

fn needs_wrapper(schema: &Value, revision: Revision) -> bool {
    schema["type"] != "object"
        && (requires_object_output(revision) || (revision.is_stateless() && declares_null(schema)))
}

/// Returns true if `schema` explicitly allows null. Such a result needs a wrapper on every
/// revision, because the MCP Inspector treats `structuredContent: null` as missing.
fn declares_null(schema: &Value) -> bool {
    schema.as_object().is_some_and(|schema| {
        let mut branches = listed(schema, "anyOf").iter().chain(listed(schema, "oneOf"));
        has_type(schema, "null") || branches.any(declares_null)
    })
}

/// Wraps `structuredContent` as `{"result": …}` whenever `tools/list` shows `schema` wrapped, even
/// if this particular value is an object.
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

/// Returns the schema of `{"result": …}`, with the `$ref`s of `schema` adjusted to its new place.
fn wrap_schema(mut schema: Value) -> Value {
    visit_schemas(&mut schema, &mut |schema| {
        if let Some(Value::String(target)) = schema.get_mut("$ref")
            && (target == "#" || target.starts_with("#/"))
            && !target.starts_with("#/$defs/")
        {
            target.insert_str(1, "/properties/result");
        }
    });
    let mut wrapper = json!({ "type": "object", "required": ["result"] });
    // These keywords belong at the root.
    for keyword in ["$schema", "$defs"] {
        if let Some(value) = schema.as_object_mut().and_then(|root| root.shift_remove(keyword)) {
            wrapper[keyword] = value;
        }
    }
    wrapper["properties"] = json!({ "result": schema });
    wrapper
}

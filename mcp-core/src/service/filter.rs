//! Which items a service offers, and how their tags travel in `_meta`.

use http::request::Parts;
use serde_json::Value;

use super::Context;
use crate::{protocol::model::ToolInfo, util::Object};

/// The key in an item's `_meta` that lists its tags.
pub(crate) const TAGS: &str = "tenon/tags";
/// The key in a tool's `_meta` that keeps it in the list beside the search tools.
pub(crate) const PINNED: &str = "tenon/pinned";

/// The items that are served. By default all are.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ItemFilter {
    /// An item needs one of these, unless there are none.
    pub tags: Vec<String>,
    pub only_reading: bool,
    /// Leaves out the tools that are only for views.
    pub only_for_model: bool,
}

/// What a filter needs to know of a tool. Other items have the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct ToolKind {
    /// True for a tool that is not marked read-only.
    pub may_write: bool,
    is_view_only: bool,
}

impl ToolKind {
    pub fn of(tool: &ToolInfo) -> Self {
        Self { may_write: !tool.is_read_only(), is_view_only: !tool.is_for_model() }
    }
}

impl ItemFilter {
    pub fn allows<'a>(&self, mut tags: impl Iterator<Item = &'a str>, kind: ToolKind) -> bool {
        let is_wanted = |tag| self.tags.iter().any(|wanted| wanted == tag);
        let is_left_out =
            self.only_reading && kind.may_write || self.only_for_model && kind.is_view_only;
        !is_left_out && (self.tags.is_empty() || tags.any(is_wanted))
    }
}

/// Returns the tags in an item's `_meta`, as Tenon or FastMCP writes them.
pub(crate) fn tags_in(meta: &Option<Object>) -> impl Iterator<Item = &str> {
    let lists = meta.iter().flat_map(|meta| {
        let of_fastmcp = ["fastmcp", "_fastmcp"].map(|key| meta.get(key)?.get("tags"));
        [meta.get(TAGS)].into_iter().chain(of_fastmcp)
    });
    lists.filter_map(|list| list?.as_array()).flatten().filter_map(Value::as_str)
}

/// Adds `tags` to an item's `_meta`, and returns all that it then has.
pub(crate) fn add_tags(meta: &mut Option<Object>, tags: &[String]) -> Vec<String> {
    let all = crate::util::distinct(tags_in(meta).map(String::from).chain(tags.iter().cloned()));
    if !tags.is_empty() {
        meta.get_or_insert_default().insert(TAGS.to_owned(), all.clone().into());
    }
    all
}

/// Marks, in its context, a request that a `Selection` has made or rewritten.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Indirect {
    /// A list that is filtered or searched before the client sees it. Its items need their tags and
    /// annotations, even if the client's revision lacks those.
    List,
    /// Like `List`, only to check another request. Rate and concurrency limits count that one.
    Lookup,
    /// A call that the client has made through `call_tool`.
    #[cfg(feature = "tool-search")]
    Call,
}

impl Context {
    pub(crate) fn needs_whole_items(&self) -> bool {
        matches!(self.get(), Some(Indirect::List | Indirect::Lookup))
    }

    /// Returns the head of the HTTP request, if its headers must mirror the tool's arguments. A
    /// client mirrors those of the tool that it has called, and `call_tool` has none.
    pub(crate) fn mirroring_head(&self) -> Option<&Parts> {
        self.exchange.mirroring_head.as_deref().filter(|_| self.get::<Indirect>().is_none())
    }
}

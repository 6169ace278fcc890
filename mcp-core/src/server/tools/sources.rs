//! Lists and finds the tools of a server's `ToolSource`s, which come after its registered tools.

use std::{collections::HashSet, sync::Arc};

use super::ToolEntry;
use crate::{
    exchange::Caller,
    protocol::{CacheHint, Method, Reply, Request, RpcError, model::ListToolsResult},
    server::{
        ToolSource,
        handler::CommonSpec,
        invoke::Invoker,
        lists::{Page, invalid_cursor, list_result},
        registry::{Entry, Item, Registered, Registry},
    },
    service::Context,
    util::BoxFuture,
};

/// A cursor that starts with this counts the sources' tools that earlier pages have had.
const CURSOR_PREFIX: &str = "source:";

pub(in crate::server) struct ToolSourceEntry {
    pub common: CommonSpec,
    /// What `nest` puts before the name of each of the source's tools.
    pub prefix: String,
    source: Box<dyn ToolSource>,
}

impl ToolSourceEntry {
    pub fn new(source: Box<dyn ToolSource>) -> Self {
        Self { common: CommonSpec::default(), prefix: String::new(), source }
    }
}

/// The tool that a source has given ahead of the server's layers, and the caller that it was for.
struct Foreseen(Arc<ToolEntry>, Caller);

/// Returns the source's tool that [`Sources::look_ahead`] has found for this request.
pub(in crate::server) fn foreseen<'a>(name: &str, cx: &'a Context) -> Option<&'a Arc<ToolEntry>> {
    let Foreseen(tool, caller) = cx.get()?;
    (tool.key() == name && caller == cx.caller()).then_some(tool)
}

#[derive(Clone, Copy)]
pub(in crate::server) struct Sources<'a> {
    pub registry: &'a Registry,
    pub invoker: &'a Invoker,
}

impl<'a> Sources<'a> {
    pub(super) async fn list(self, page: Page<'_>) -> Result<Reply, RpcError> {
        let (mut tools, mut next, mut skipped) = (Vec::new(), None, 0);
        match page.cursor.as_deref().and_then(|cursor| cursor.strip_prefix(CURSOR_PREFIX)) {
            Some(count) => skipped = count.parse().map_err(|_| invalid_cursor(count))?,
            None => (tools, next) = page.items(&self.registry.entries().tools, ToolEntry::info)?,
        }
        if next.is_none() {
            let (all, room) = (self.load(None, page.cx).await?, page.size() - tools.len());
            let mut rest = all.iter().skip(skipped);
            tools.extend(rest.by_ref().take(room).map(|tool| tool.info()));
            next = rest.next().map(|_| format!("{CURSOR_PREFIX}{}", skipped + room));
        }
        Ok(list_result!(ListToolsResult)(tools, next, CacheHint::default()).into())
    }

    pub(super) async fn find(
        self,
        name: &str,
        cx: &Context,
    ) -> Result<Option<Arc<ToolEntry>>, RpcError> {
        Ok(self.load(Some(name), cx).await?.pop())
    }

    /// Returns work that puts the source's tool for `request` into `cx`, for a layer's view of it.
    pub fn look_ahead(
        self,
        request: &'a Request,
        cx: &'a mut Context,
    ) -> Option<BoxFuture<'a, ()>> {
        let name = request.params.text("name").ok().filter(|_| request.is(Method::CallTool))?;
        let entries = self.registry.entries();
        if entries.tool_sources.is_empty()
            || entries.tools.get_visible(&name, cx).or(foreseen(&name, cx)).is_some()
        {
            return None;
        }
        Some(Box::pin(async move {
            // If the source fails again after the layers, the caller gets that error.
            if let Ok(Some(tool)) = self.find(&name, cx).await {
                cx.insert(Foreseen(tool, cx.caller().clone()));
            }
        }))
    }

    /// Returns the tools that this request may see: all of them, or the one with the `wanted` name.
    async fn load(
        self,
        wanted: Option<&str>,
        cx: &Context,
    ) -> Result<Vec<Arc<ToolEntry>>, RpcError> {
        let entries = self.registry.entries();
        let (mut tools, mut names) = (Vec::new(), HashSet::new());
        for entry in &entries.tool_sources {
            for item in self.items_of(entry, wanted, cx).await? {
                let tool = match self.registry.prepare_one(item) {
                    Ok(Entry::Tool(tool)) if tool.common().is_visible(cx) => tool,
                    Ok(_) => continue,
                    Err(error) => {
                        tracing::warn!(%error, "left out a source's tool");
                        continue;
                    }
                };
                let name = tool.key();
                if entries.tools.get_visible(name, cx).is_some() || !names.insert(name.to_owned()) {
                    tracing::warn!(tool = name, "left out a source's tool, whose name is taken");
                } else if wanted.is_some() {
                    return Ok(vec![tool]);
                } else {
                    tools.push(tool);
                }
            }
        }
        Ok(tools)
    }

    /// Asks one source for its tools, and gives them its prefix and its routers' settings.
    async fn items_of(
        self,
        ToolSourceEntry { common, prefix, source }: &ToolSourceEntry,
        wanted: Option<&str>,
        cx: &Context,
    ) -> Result<Vec<Item>, RpcError> {
        // The tools may have tags that the source lacks, so the server's filter does not apply yet.
        if !common.meets_conditions(cx) || !common.has_scopes(cx) {
            return Ok(Vec::new());
        }
        let cx = &common.with_state(cx.clone());
        let loading = match wanted.map(|name| name.strip_prefix(prefix)) {
            None => source.tools(cx),
            Some(Some(name)) => source.tool(name, cx),
            Some(None) => return Ok(Vec::new()),
        };
        let loading = Box::pin(async { Ok(loading.await?.into_items()?) });
        let mut items = self.invoker.run_other(common, loading, cx).await?;
        items.retain_mut(|item| {
            let Item::Tool(spec, _) = item else { return false };
            spec.info.name.insert_str(0, prefix);
            spec.common.inherit(common);
            if spec.run_extensions().is_some_and(|brought| !brought.items.is_empty()) {
                let advice = "register its view with `View::at`, and name that with `view_uri`";
                tracing::warn!(
                    tool = spec.info.name,
                    advice,
                    "left out a source's tool that brings a resource"
                );
                return false;
            }
            wanted.is_none_or(|name| name == spec.info.name)
        });
        Ok(items)
    }
}

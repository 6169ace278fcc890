//! Lists and reads from a server's `ResourceSource`s, which come after its registered resources.

use std::sync::Arc;

use super::{ResourceEntry, fill_in};
use crate::{
    protocol::{CacheHint, Reply, Request, RpcError, model::ListResourcesResult},
    server::{
        ResourceSource,
        handler::CommonSpec,
        invoke::Invoker,
        lists::{Page, invalid_cursor, list_result},
        registry::Registry,
    },
    service::{Context, filter::add_tags},
};

pub(in crate::server) struct SourceEntry {
    pub common: CommonSpec,
    pub source: Box<dyn ResourceSource>,
}

/// Asks each source in turn for `uri`. If none has it, the caller gets `refusal`.
pub(super) async fn read(
    registry: &Registry,
    invoker: &Arc<Invoker>,
    uri: String,
    mut refusal: RpcError,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let sources = registry.entries().sources.clone();
    for entry in sources.iter().filter(|entry| entry.common.is_visible(&cx)) {
        let found = (entry.clone(), uri.clone());
        let reply =
            invoker.inside_layers(&entry.common, found, read_one, request.clone(), cx.clone());
        match reply.await {
            Err(error) if error.code == RpcError::RESOURCE_NOT_FOUND => {}
            // The caller may not use this source, but a later one may have the URI.
            Err(error) if !entry.common.is_permitted(&cx) => refusal = error,
            outcome => return outcome,
        }
    }
    Err(refusal)
}

async fn read_one(
    invoker: Arc<Invoker>,
    (entry, uri): (Arc<SourceEntry>, String),
    _: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let result = invoker.run_other(&entry.common, entry.source.read(&uri, &cx), &cx).await?;
    let result = result.ok_or_else(|| RpcError::resource_not_found(&uri))?;
    Ok(fill_in(result, &uri, None, &entry.common))
}

/// Lists the registered resources, and then those of each source up to the first that has more.
/// Within a source the cursor is `INDEX:` followed by that source's own cursor.
pub(in crate::server) async fn list(
    registry: &Registry,
    invoker: &Invoker,
    page: Page<'_>,
) -> Result<Reply, RpcError> {
    let info = |resource: &ResourceEntry| resource.spec.info.clone();
    let sources = registry.entries().sources.clone();
    if sources.is_empty() {
        return page.reply(&registry.entries().resources, info, list_result!(ListResourcesResult));
    }
    let (first, mut cursor) = match page.cursor.as_ref().and_then(|it| it.split_once(':')) {
        Some((index, own)) => {
            let first = index.parse().ok().filter(|index| *index < sources.len());
            (first.ok_or_else(|| invalid_cursor(index))?, Some(own))
        }
        None => (0, None),
    };
    let (mut items, mut next) = match cursor {
        Some(_) => (Vec::new(), None),
        None => page.items(&registry.entries().resources, info)?,
    };
    for (index, entry) in sources.iter().enumerate().skip(first) {
        let cursor = cursor.take();
        if next.is_none() && entry.common.is_permitted(page.cx) {
            let cx = entry.common.with_state(page.cx.clone());
            let mut listed =
                invoker.run_other(&entry.common, entry.source.list(cursor, &cx), &cx).await?;
            for resource in &mut listed.resources {
                add_tags(&mut resource.meta, &entry.common.tags);
            }
            items.extend(listed.resources);
            next = listed.next_cursor.map(|own| format!("{index}:{own}"));
        }
    }
    Ok(list_result!(ListResourcesResult)(items, next, CacheHint::default()).into())
}

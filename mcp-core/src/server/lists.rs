//! The four list methods: paging, cache hints, and replies that are serialized only once.

use std::{sync::Arc, time::Duration};

use super::{Inner, shelf::Shelf};
use crate::{
    Context, Reply, ResultMessage,
    jsonrpc::{Params, RpcError},
    model::*,
    text::excerpt,
};

/// How long a client may reuse a result, and who may share it. Only 2026-07-28 carries it.
///
/// The default is private and stale at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheHint {
    pub(super) ttl_ms: i64,
    pub(super) scope: CacheScope,
}

impl CacheHint {
    /// Fresh for `ttl`, for callers with the same credentials.
    pub fn private(ttl: Duration) -> Self {
        Self { ttl_ms: ttl.as_millis().try_into().unwrap_or(i64::MAX), scope: CacheScope::Private }
    }

    /// Fresh for `ttl`, for anybody. A gateway may show it to callers that you would refuse.
    pub fn public(ttl: Duration) -> Self {
        Self { scope: CacheScope::Public, ..Self::private(ttl) }
    }
}

impl Default for CacheHint {
    fn default() -> Self {
        Self::private(Duration::ZERO)
    }
}

pub(super) enum ListKind {
    Tools,
    Resources,
    Templates,
    Prompts,
}

/// Builds a list result from a page. The four types have these fields in common, but no trait.
macro_rules! result {
    ($name:ident) => {
        |items: Vec<_>, next_cursor, hint: CacheHint| $name {
            next_cursor,
            ..$name::new(items).ttl_ms(hint.ttl_ms).cache_scope(hint.scope)
        }
    };
}

impl Inner {
    pub(super) fn list(
        &self,
        kind: ListKind,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        // Some clients start with an empty cursor.
        let cursor = params.get::<String>("cursor")?.filter(|cursor| !cursor.is_empty());
        let (shelves, page) = (&self.shelves, Page { server: self, cursor, cx });
        match kind {
            ListKind::Tools => {
                page.of(&shelves.tools, |tool| tool.spec.info.clone(), result!(ListToolsResult))
            }
            ListKind::Prompts => page.of(
                &shelves.prompts,
                |prompt| prompt.spec.info.clone(),
                result!(ListPromptsResult),
            ),
            ListKind::Resources => page.of(
                &shelves.resources,
                |resource| resource.spec.info.clone(),
                result!(ListResourcesResult),
            ),
            ListKind::Templates => page.of(
                &shelves.templates,
                |resource| as_template(resource.spec.info.clone()),
                result!(ListResourceTemplatesResult),
            ),
        }
    }
}

struct Page<'a> {
    server: &'a Inner,
    cursor: Option<String>,
    cx: &'a Context,
}

impl Page<'_> {
    fn of<E, I, R: ResultMessage>(
        self,
        shelf: &Shelf<E>,
        info: fn(&E) -> I,
        result: fn(Vec<I>, Option<String>, CacheHint) -> R,
    ) -> Result<Reply, RpcError> {
        let (settings, revision) = (&self.server.settings, self.cx.revision());
        let cursor = self.cursor.as_deref().unwrap_or("0");
        let mut entries = cursor
            .parse()
            .ok()
            .and_then(|position| shelf.from(position))
            .ok_or_else(|| invalid_cursor(cursor))?;
        let mut build = || {
            let items =
                entries.by_ref().take(settings.page_size).map(|(_, entry)| info(entry)).collect();
            let next = entries.next().map(|(position, _)| position.to_string());
            Reply::from(result(items, next, settings.cache))
        };
        if self.cursor.is_some() {
            return Ok(build());
        }
        let encode = || Arc::new(build().signed(&self.server.signature).into_json(revision));
        Ok(Reply::prepared::<R>(shelf.first_page(revision).get_or_init(encode).clone()))
    }
}

fn invalid_cursor(cursor: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "Invalid cursor `{}`. List again without one.",
        excerpt(cursor)
    ))
}

fn as_template(info: ResourceInfo) -> ResourceTemplateInfo {
    let ResourceInfo {
        uri,
        name,
        title,
        description,
        mime_type,
        annotations,
        icons,
        meta,
        extra,
        size: _,
    } = info;
    ResourceTemplateInfo {
        uri_template: uri,
        name,
        title,
        description,
        mime_type,
        annotations,
        icons,
        meta,
        extra,
    }
}

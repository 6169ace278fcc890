//! What the list methods share: paging, cache hints, and replies that are serialized only once.

use std::sync::{Arc, OnceLock};

use super::{
    description::Description,
    registry::{Registered, Table},
};
use crate::{
    protocol::{CacheHint, Params, Reply, ResultMessage, Revision, RpcError, model::CacheScope},
    service::{Context, filter::ItemFilter},
    util::{RawJson, excerpt},
};

/// Builds a list result from a page. The four types have these fields in common, but no trait.
macro_rules! list_result {
    ($name:ident) => {
        |items: Vec<_>, next_cursor, hint: $crate::protocol::CacheHint| $name {
            next_cursor,
            ..$name::new(items).with_ttl_ms(hint.ttl_ms).with_cache_scope(hint.scope)
        }
    };
}

pub(super) use list_result;

/// The settings that apply to all of a server's lists.
#[derive(Clone)]
pub(super) struct Paging {
    page_size: usize,
    cache: CacheHint,
    /// The server's `Implementation`, which a stateless revision puts into each result's `_meta`.
    pub server_info: Arc<RawJson>,
}

impl Paging {
    pub fn new(page_size: usize, Description { info, cache, .. }: &Description) -> Self {
        Self { page_size, cache: *cache, server_info: Arc::new(RawJson::of(info)) }
    }

    pub fn page<'a>(&'a self, params: &Params, cx: &'a Context) -> Result<Page<'a>, RpcError> {
        // Some clients start with an empty cursor.
        let cursor = params.get::<String>("cursor")?.filter(|cursor| !cursor.is_empty());
        Ok(Page { paging: self, cursor, cx })
    }
}

/// One request for a list.
pub(super) struct Page<'a> {
    paging: &'a Paging,
    pub cursor: Option<String>,
    pub cx: &'a Context,
}

impl Page<'_> {
    pub fn size(&self) -> usize {
        self.paging.page_size
    }

    /// Returns the items of this page, and the cursor of the next page if there is one.
    pub fn items<E: Registered, I>(
        &self,
        table: &Table<E>,
        info: fn(&E) -> I,
    ) -> Result<(Vec<I>, Option<String>), RpcError> {
        let cursor = self.cursor.as_deref().unwrap_or("0");
        let position = cursor.parse().ok().filter(|position| table.has_assigned(*position));
        let mut entries = table.visible(position.ok_or_else(|| invalid_cursor(cursor))?, self.cx);
        let items =
            entries.by_ref().take(self.paging.page_size).map(|(_, entry)| info(entry)).collect();
        Ok((items, entries.next().map(|(position, _)| position.to_string())))
    }

    /// Returns this page as a reply. A first page that is the same for all callers is cached.
    pub fn reply<E: Registered, I, R: ResultMessage>(
        &self,
        table: &Table<E>,
        info: fn(&E) -> I,
        result: fn(Vec<I>, Option<String>, CacheHint) -> R,
    ) -> Result<Reply, RpcError> {
        let cx = self.cx;
        let revision = if cx.needs_whole_items() { Revision::LATEST } else { cx.revision() };
        let is_filtered =
            cx.server.as_ref().is_some_and(|it| *it.filter() != ItemFilter::default());
        let cache = (self.cursor.is_none() && !is_filtered && !table.depends_on_caller())
            .then(|| table.first_page(revision));
        if let Some(json) = cache.and_then(OnceLock::get) {
            return Ok(Reply::prepared::<R>(json.clone()));
        }
        let mut hint = self.paging.cache;
        if table.depends_on_caller() {
            hint.scope = CacheScope::Private;
        }
        let (items, next) = self.items(table, info)?;
        let reply = Reply::from(result(items, next, hint));
        let Some(cache) = cache else { return Ok(reply) };
        let encode =
            || Arc::new(reply.with_server_info(&self.paging.server_info).into_json(revision));
        Ok(Reply::prepared::<R>(cache.get_or_init(encode).clone()))
    }
}

pub(super) fn invalid_cursor(cursor: &str) -> RpcError {
    let cursor = excerpt(cursor);
    RpcError::invalid_params(format!("Invalid cursor `{cursor}`. List again without one."))
}

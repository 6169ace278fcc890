//! What the list methods share: paging, cache hints, and replies that are serialized only once.

use std::sync::{Arc, OnceLock};

use super::{
    description::Description,
    registry::{Registered, Table},
};
use crate::{
    protocol::{CacheHint, Params, Reply, ResultMessage, RpcError, model::CacheScope},
    service::Context,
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

/// How a server writes its lists.
pub(super) struct Paging {
    page_size: usize,
    cache: CacheHint,
    /// The server's name, as a stateless revision puts it into every result.
    pub signature: Arc<RawJson>,
}

impl Paging {
    pub fn new(page_size: usize, Description { info, cache, .. }: &Description) -> Self {
        Self { page_size, cache: *cache, signature: Arc::new(RawJson::of(info)) }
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
    /// The items of this page, and the cursor of the next.
    pub fn items<E: Registered, I>(
        &self,
        table: &Table<E>,
        info: fn(&E) -> I,
    ) -> Result<(Vec<I>, Option<String>), RpcError> {
        let cursor = self.cursor.as_deref().unwrap_or("0");
        let position = cursor.parse().ok().filter(|position| table.has_had(*position));
        let mut entries = table.visible(position.ok_or_else(|| invalid_cursor(cursor))?, self.cx);
        let items =
            entries.by_ref().take(self.paging.page_size).map(|(_, entry)| info(entry)).collect();
        Ok((items, entries.next().map(|(position, _)| position.to_string())))
    }

    pub fn reply<E: Registered, I, R: ResultMessage>(
        &self,
        table: &Table<E>,
        info: fn(&E) -> I,
        result: fn(Vec<I>, Option<String>, CacheHint) -> R,
    ) -> Result<Reply, RpcError> {
        let (revision, mut hint) = (self.cx.revision(), self.paging.cache);
        let prepared = (self.cursor.is_none() && !table.depends_on_caller())
            .then(|| table.first_page(revision));
        if let Some(json) = prepared.and_then(OnceLock::get) {
            return Ok(Reply::prepared::<R>(json.clone()));
        }
        if table.depends_on_caller() {
            hint.scope = CacheScope::Private;
        }
        let (items, next) = self.items(table, info)?;
        let reply = Reply::from(result(items, next, hint));
        let Some(prepared) = prepared else { return Ok(reply) };
        let encode = || Arc::new(reply.signed(&self.paging.signature).into_json(revision));
        Ok(Reply::prepared::<R>(prepared.get_or_init(encode).clone()))
    }
}

pub(super) fn invalid_cursor(cursor: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "Invalid cursor `{}`. List again without one.",
        excerpt(cursor)
    ))
}

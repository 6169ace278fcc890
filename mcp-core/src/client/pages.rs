//! Lists as streams, whatever their pages.

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use serde::de::DeserializeOwned;

use super::{
    Client, ClientError, Result, cache::time_to_live, call::Options, error::decode,
    rounds::Started, state::Inner,
};
use crate::{
    BoxStream, RawJson,
    json::{Members, unquote},
    jsonrpc::{Params, Request, RpcError},
    model::*,
    sync::unfold,
};

/// A server that makes up cursors for ever is cut off here.
const MOST_PAGES: usize = 10_000;

/// The items of a list. It fetches pages as it goes, and is a `futures_core::Stream`.
///
/// An item that cannot be read is an error, and the others follow. Any other error ends it.
#[must_use = "a list is fetched only when it is read"]
pub struct Items<T>(BoxStream<'static, Result<T>>);

impl<T: DeserializeOwned + Send + 'static> Items<T> {
    pub(super) fn new(client: &Client, paging: fn(Arc<Inner>) -> Paging<T>) -> Self {
        let state = (paging(client.inner().clone()), client.clone());
        Self(unfold(state, |mut state: (Paging<T>, Client)| async {
            Some((state.0.next().await?, state))
        }))
    }

    /// The next item.
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|cx| self.0.as_mut().poll_next(cx)).await
    }

    /// All items.
    ///
    /// # Errors
    ///
    /// The first error of any page. To keep the items before it, use [`next`](Self::next).
    pub async fn into_vec(mut self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(item) = self.next().await {
            items.push(item?);
        }
        Ok(items)
    }
}

impl<T> futures_core::Stream for Items<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.as_mut().poll_next(cx)
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").finish_non_exhaustive()
    }
}

pub(super) struct Paging<T> {
    client: Arc<Inner>,
    method: &'static str,
    member: &'static str,
    /// Sees each item, with whether requests have headers, and says whether to keep it.
    admit: fn(&Inner, &T, bool) -> bool,
    ready: VecDeque<Result<T>>,
    next_page: Option<ListParams>,
    cursors: HashSet<String>,
    /// When the first of its pages goes stale.
    expires: u64,
}

impl Paging<ToolInfo> {
    pub fn tools(client: Arc<Inner>) -> Self {
        Self { admit: Inner::learn, ..Self::new(client, "tools/list", "tools") }
    }
}

impl Paging<PromptInfo> {
    pub fn prompts(client: Arc<Inner>) -> Self {
        Self::new(client, "prompts/list", "prompts")
    }
}

impl Paging<ResourceInfo> {
    pub fn resources(client: Arc<Inner>) -> Self {
        Self::new(client, "resources/list", "resources")
    }
}

impl Paging<ResourceTemplateInfo> {
    pub fn templates(client: Arc<Inner>) -> Self {
        Self::new(client, "resources/templates/list", "resourceTemplates")
    }
}

impl<T: DeserializeOwned> Paging<T> {
    fn new(client: Arc<Inner>, method: &'static str, member: &'static str) -> Self {
        Self {
            client,
            method,
            member,
            admit: |_, _, _| true,
            ready: VecDeque::new(),
            next_page: Some(ListParams::new()),
            cursors: HashSet::new(),
            expires: u64::MAX,
        }
    }

    async fn next(&mut self) -> Option<Result<T>> {
        while self.ready.is_empty() {
            let page = self.next_page.take()?;
            if let Err(error) = self.fetch(page).await {
                return Some(Err(error));
            }
        }
        self.ready.pop_front()
    }

    /// All items that can be read, and when they go stale. The others are logged.
    pub async fn readable(mut self) -> Result<(Vec<T>, u64)> {
        while let Some(page) = self.next_page.take() {
            self.fetch(page).await?;
        }
        let log = |error: &ClientError| {
            tracing::warn!(error = error.to_string(), "left an item out of a list")
        };
        let items = self.ready.into_iter().filter_map(|item| item.inspect_err(log).ok());
        Ok((items.collect(), self.expires))
    }

    async fn fetch(&mut self, page: ListParams) -> Result<()> {
        let started = self
            .client
            .start(Request::new(0, self.method, Params::of(&page)), &Options::default())
            .await;
        let result = match started {
            Ok(Started::Ended(result)) => result,
            // A server that has no such list has nothing on it.
            Err(error)
                if error.code() != Some(RpcError::METHOD_NOT_FOUND) || page.cursor.is_some() =>
            {
                return Err(error);
            }
            _ => return Ok(()),
        };
        let (session, members) =
            (self.client.session().await?, Members::parse(result.as_str()).unwrap_or_default());
        if let Some(time) = time_to_live(&members) {
            self.expires = self.expires.min(self.client.runtime.millis_in(time));
        }
        let items: Vec<RawJson> = decode(
            members.get(self.member).unwrap_or("null"),
            &format!("the list `{}`", self.member),
        )?;
        let items = items
            .iter()
            .map(|item| decode(item.as_str(), &format!("an item of `{}`", self.member)));
        let sends_headers = session.connection.sends_headers(session.server.revision);
        self.ready.extend(items.filter(|item| {
            item.as_ref().map_or(true, |item| (self.admit)(&self.client, item, sends_headers))
        }));
        let cursor = members
            .get("nextCursor")
            .and_then(unquote)
            .filter(|cursor| self.cursors.insert(cursor.to_string()));
        if self.cursors.len() > MOST_PAGES {
            return Err(ClientError::invalid_response(format!(
                "the list has more than {MOST_PAGES} pages"
            )));
        }
        self.next_page = cursor.map(|cursor| ListParams::new().with_cursor(cursor));
        Ok(())
    }
}

//! Turns a paginated list into a stream of items.

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{StreamExt, stream::unfold};

use super::{
    Client, ClientCore, ClientError, Result,
    cache::{ListAge, time_to_live},
    call::Options,
    listed::{Listed, PageReader, next_cursor},
    rounds::Started,
};
use crate::{
    protocol::{Params, Request, RpcError, model::*},
    util::{BoxStream, json::Members},
};

/// The limit on pages, for a server that makes up new cursors for ever.
pub(super) const MOST_PAGES: usize = 10_000;

/// The items of a list. It fetches pages as it goes, and is a `futures_core::Stream`.
///
/// An item that the server lists twice is yielded once. An item that cannot be read yields an
/// error, and the other items follow. Any other error ends the stream.
#[must_use = "a list is fetched only when it is read"]
pub struct Items<T> {
    /// The outer error is that of a page, and the inner one that of an item.
    stream: BoxStream<'static, Result<Result<T>>>,
    client: Client,
}

impl Client {
    pub(super) fn items<T: Listed>(&self) -> Items<T> {
        let paging = Paging::<T>::new(self.core().clone());
        let stream = unfold(paging, |mut paging| async { Some((paging.next().await?, paging)) });
        Items { stream: Box::pin(stream.fuse()), client: self.clone() }
    }
}

impl<T> Items<T> {
    /// Returns the next item, or `None` at the end of the list.
    pub async fn next(&mut self) -> Option<Result<T>> {
        self.stream.next().await.map(Result::flatten)
    }

    /// Collects all readable items. The others are logged; [`next`](Self::next) gives their errors.
    ///
    /// # Errors
    ///
    /// If a page cannot be fetched. To keep the items before it, use [`next`](Self::next).
    pub async fn into_vec(mut self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(item) = self.stream.next().await {
            items.extend(self.client.core().item_or_log(item?));
        }
        Ok(items)
    }
}

impl<T> futures_core::Stream for Items<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.stream.poll_next_unpin(cx).map(|item| item.map(Result::flatten))
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").finish_non_exhaustive()
    }
}

impl ClientCore {
    /// Returns the item, or logs why it cannot be read.
    pub fn item_or_log<T>(&self, item: Result<T>) -> Option<T> {
        let server = self.settings.origin.server_name();
        let log = |error: &ClientError| {
            tracing::warn!(server, error = error.to_string(), "left an item out of a list")
        };
        item.inspect_err(log).ok()
    }

    /// Returns true if `item` is new among `keys` and can be used. A tool is also remembered.
    pub fn admit(
        &self,
        item: &mut impl Listed,
        keys: &mut HashSet<String>,
        age: ListAge,
        sends_headers: bool,
    ) -> bool {
        keys.insert(item.key().to_owned())
            && item.as_tool().is_none_or(|tool| self.cache.learn(tool, age, sends_headers))
    }

    /// Fetches all readable items, and returns them with the time at which they go stale.
    pub async fn whole_list<T: Listed>(self: &Arc<Self>) -> Result<(Vec<T>, Duration)> {
        let (mut paging, mut items) = (Paging::new(self.clone()), Vec::new());
        while let Some(item) = paging.next().await {
            items.extend(self.item_or_log(item?));
        }
        Ok((items, paging.expires))
    }
}

struct Paging<T> {
    client: Arc<ClientCore>,
    reader: PageReader,
    ready: VecDeque<Result<T>>,
    next_page: Option<ListParams>,
    cursors: HashSet<String>,
    /// The keys of the items so far.
    keys: HashSet<String>,
    /// When the first of its pages goes stale.
    expires: Duration,
}

impl<T: Listed> Paging<T> {
    fn new(client: Arc<ClientCore>) -> Self {
        Self {
            reader: PageReader::new(&client.settings.limits),
            client,
            ready: VecDeque::new(),
            next_page: Some(ListParams::new()),
            cursors: HashSet::new(),
            keys: HashSet::new(),
            expires: Duration::MAX,
        }
    }

    async fn next(&mut self) -> Option<Result<Result<T>>> {
        while self.ready.is_empty() {
            let page = self.next_page.take()?;
            if let Err(error) = self.fetch(page).await {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }

    async fn fetch(&mut self, page: ListParams) -> Result<()> {
        // Connecting begins a new generation, so it comes first. `start` retries it if it fails.
        if let Err(error) = self.client.session().await
            && !error.is_transient()
        {
            return Err(error);
        }
        let generation = self.client.current_cache().tools_generation();
        let request = Request::new(0, T::METHOD, Params::of(&page));
        let result = match self.client.start(request, &Options::default()).await {
            Ok(Started::Ended(result)) => result,
            // A server that lacks the method counts as having an empty list.
            Err(error)
                if error.code() != Some(RpcError::METHOD_NOT_FOUND) || page.cursor.is_some() =>
            {
                return Err(error);
            }
            _ => return Ok(()),
        };
        let members = Members::parse(result.as_str()).unwrap_or_default();
        let ttl = time_to_live(&members);
        self.expires =
            self.expires.min(ttl.map_or(Duration::MAX, |ttl| self.client.clock.after(ttl)));
        let age = ListAge { generation, ttl };
        let sends_headers = self.client.connector.sends_headers();
        let mut items = self.reader.read::<T>(&result)?;
        items.retain_mut(|item| {
            let Ok(item) = item else { return true };
            self.client.admit(item, &mut self.keys, age, sends_headers)
        });
        self.ready.extend(items);
        let cursor = next_cursor(&members).filter(|cursor| self.cursors.insert(cursor.to_string()));
        if self.cursors.len() > MOST_PAGES {
            let message = format!("the list has more than {MOST_PAGES} pages");
            return Err(ClientError::invalid_response(message));
        }
        self.next_page = cursor.map(|cursor| ListParams::new().with_cursor(cursor));
        Ok(())
    }
}

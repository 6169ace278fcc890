//! Lists as streams, whatever their pages.

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::StreamExt;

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

/// A server that makes up cursors for ever is cut off here.
const MOST_PAGES: usize = 10_000;

/// The items of a list. It fetches pages as it goes, and is a `futures_core::Stream`.
///
/// An item that the server lists twice comes once. An item that cannot be read is an error, and
/// the others follow. Any other error ends it.
#[must_use = "a list is fetched only when it is read"]
pub struct Items<T> {
    /// The outer error is that of a page, and the inner one that of an item.
    stream: BoxStream<'static, Result<Result<T>>>,
    client: Client,
}

impl Client {
    pub(super) fn items<T: Listed>(&self) -> Items<T> {
        let stream = Box::pin(
            futures_util::stream::unfold(
                Paging::new(self.core().clone()),
                |mut paging: Paging<T>| async { Some((paging.next().await?, paging)) },
            )
            .fuse(),
        );
        Items { stream, client: self.clone() }
    }
}

impl<T> Items<T> {
    /// The next item.
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|cx| self.stream.as_mut().poll_next(cx)).await.map(Result::flatten)
    }

    /// All items that can be read. The others are logged; [`next`](Self::next) gives their errors.
    ///
    /// # Errors
    ///
    /// If a page cannot be fetched. To keep the items before it, use [`next`](Self::next).
    pub async fn into_vec(mut self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(item) = poll_fn(|cx| self.stream.as_mut().poll_next(cx)).await {
            items.extend(self.client.core().readable(item?));
        }
        Ok(items)
    }
}

impl<T> futures_core::Stream for Items<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        Poll::Ready(ready!(self.stream.as_mut().poll_next(cx)).map(Result::flatten))
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").finish_non_exhaustive()
    }
}

impl ClientCore {
    /// The item, or else a line in the log.
    pub fn readable<T>(&self, item: Result<T>) -> Option<T> {
        let server = self.settings.origin.server_name();
        let log = |error: &ClientError| {
            tracing::warn!(server, error = error.to_string(), "left an item out of a list")
        };
        item.inspect_err(log).ok()
    }

    /// Whether a list keeps `item`: its key is new among `keys`, and a tool can be used.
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

    /// All items that can be read, and when they go stale.
    pub async fn whole_list<T: Listed>(self: &Arc<Self>) -> Result<(Vec<T>, Duration)> {
        let (mut paging, mut items) = (Paging::new(self.clone()), Vec::new());
        while let Some(item) = paging.next().await {
            items.extend(self.readable(item?));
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
            && !error.is_passing()
        {
            return Err(error);
        }
        let generation = self.client.current_cache().tools_generation();
        let started = self
            .client
            .start(Request::new(0, T::METHOD, Params::of(&page)), &Options::default())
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
        let members = Members::parse(result.as_str()).unwrap_or_default();
        let ttl = time_to_live(&members);
        self.expires =
            self.expires.min(ttl.map_or(Duration::MAX, |ttl| self.client.clock.after(ttl)));
        let (age, sends_headers) =
            (ListAge { generation, ttl }, self.client.connector.sends_headers());
        let mut items = self.reader.read::<T>(&result)?;
        items.retain_mut(|item| {
            let Ok(item) = item else { return true };
            self.client.admit(item, &mut self.keys, age, sends_headers)
        });
        self.ready.extend(items);
        let cursor = next_cursor(&members).filter(|cursor| self.cursors.insert(cursor.to_string()));
        if self.cursors.len() > MOST_PAGES {
            return Err(ClientError::invalid_response(format!(
                "the list has more than {MOST_PAGES} pages"
            )));
        }
        self.next_page = cursor.map(|cursor| ListParams::new().with_cursor(cursor));
        Ok(())
    }
}

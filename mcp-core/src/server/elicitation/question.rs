//! One question, and what the user did with it.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{Ask, confirmation, seal::digest};
use crate::{
    protocol::{
        Error, Result, RpcError,
        model::{ElicitAction, ElicitResult, InputRequest},
    },
    util::{BoxFuture, Object, RawJson, json::reason},
};

/// What the user did with a form or a page.
///
/// There will be no further variant, so a `match` needs no `_`. Whatever else a later revision lets
/// a user do will count as one of these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer<T> {
    /// They sent the form, or agreed to visit the page.
    Accepted(T),
    /// They said no.
    Declined,
    /// They closed it without choosing.
    Cancelled,
}

impl<T> Answer<T> {
    /// The value, if the user accepted.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(value) => Some(value),
            Self::Declined | Self::Cancelled => None,
        }
    }

    pub(super) fn read(
        answer: &RawJson,
        content: impl FnOnce(Object) -> Result<T, RpcError>,
    ) -> Result<Self> {
        let result: ElicitResult = decode(answer)?;
        Ok(match result.action {
            ElicitAction::Accept => Self::Accepted(content(result.content.unwrap_or_default())?),
            ElicitAction::Decline => Self::Declined,
            ElicitAction::Cancel => Self::Cancelled,
        })
    }
}

pub(super) fn decode<T: DeserializeOwned>(answer: &RawJson) -> Result<T, RpcError> {
    answer
        .parse()
        .map_err(|error| RpcError::invalid_params(format!("Invalid answer: {}.", reason(&error))))
}

/// A question from an [`Ask`]. Await it.
///
/// Its answer counts only for this very question: if the text or the form is another in the next
/// round, the client is asked again.
#[must_use = "a question is asked only when it is awaited"]
pub struct Question<T> {
    draft: Option<Draft<T>>,
    asking: Option<BoxFuture<'static, Result<T>>>,
}

struct Draft<T> {
    ask: Ask,
    request: Result<InputRequest>,
    key: Option<String>,
    bound: Vec<RawJson>,
    read: Box<dyn FnOnce(RawJson) -> Result<T> + Send>,
}

impl<T> Question<T> {
    pub(super) fn new(
        ask: &Ask,
        request: Result<InputRequest>,
        read: impl FnOnce(RawJson) -> Result<T> + Send + 'static,
    ) -> Self {
        let draft =
            Draft { ask: ask.clone(), request, key: None, bound: Vec::new(), read: Box::new(read) };
        Self { draft: Some(draft), asking: None }
    }

    /// Sets its key on the wire. A stateless client that knows the key can answer in its first
    /// request, without having been asked, unless the question is [bound](Self::bind).
    /// A call's second question with one key gets `_2` after it, and so on.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        if let Some(draft) = &mut self.draft {
            draft.key = Some(key.into());
        }
        self
    }

    /// Makes the answer count only while `value` stays the same, though the user never sees it.
    /// Bind "Delete 3 files?" to their names, and it cannot approve another three.
    pub fn bind(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        if let Some(draft) = &mut self.draft {
            match RawJson::new(value) {
                Ok(json) => draft.bound.push(json),
                Err(error) => draft.request = Err(error.into()),
            }
        }
        self
    }
}

impl<T> Draft<T> {
    async fn ask(self) -> Result<T> {
        let (run, mut request) = (&self.ask.0, self.request?);
        run.client.fit(&mut request)?;
        let digest = digest(&RawJson::of(&(&request, &self.key, &self.bound)));
        // After the digest, since the box is no part of what the handler asks.
        let has_box = confirmation::add_box(&mut request);
        let posed =
            run.round.update(|round| round.pose(&digest, request, self.key, self.bound.is_empty()));
        let withdraw = Withdraw(&self.ask, posed);
        let answer = run.round.wait(|round| round.answer(&withdraw.1)).await.map_err(Error::new)?;
        (self.read)(if has_box { confirmation::remove_box(answer) } else { answer })
    }
}

/// Takes a question back that nobody waits for any more.
struct Withdraw<'a>(&'a Ask, String);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        self.0.0.round.update(|round| round.withdraw(&self.1));
    }
}

impl<T: 'static> Future for Question<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        if let Some(draft) = self.draft.take() {
            self.asking = Some(Box::pin(draft.ask()));
        }
        self.asking.as_mut().map_or(Poll::Pending, |asking| asking.as_mut().poll(cx))
    }
}

impl<T> fmt::Debug for Question<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Question").finish_non_exhaustive()
    }
}

//! The future for one input request, and the user's answer to an elicitation.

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

/// The user's response to an elicitation: a form, or a link to a web page.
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

/// An input request from an [`Ask`]. Await it to send the request and get the answer.
///
/// An answer counts only for the same request: if the text or the form differs in the next round,
/// the client is asked again.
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

    /// Sets the request's key on the wire. A stateless client that knows the key can answer in its
    /// first request, without having been asked, unless the question is [bound](Self::bind). If a
    /// call uses a key again, the second use gets the suffix `_2`, and so on.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        if let Some(draft) = &mut self.draft {
            draft.key = Some(key.into());
        }
        self
    }

    /// Makes the answer count only while `value` stays the same. The user never sees `value`. For
    /// example, bind "Delete 3 files?" to the files' names, so that a yes cannot approve three
    /// others.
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
        let run = &self.ask.0;
        let mut request = self.request?;
        run.client.fit(&mut request)?;
        let digest = digest(&RawJson::of(&(&request, &self.key, &self.bound)));
        // The checkbox is added after the digest, since it is not part of what the handler asks.
        let has_box = confirmation::add_box(&mut request);
        let is_unbound = self.bound.is_empty();
        let id =
            run.round.update(|round| round.open_request(&digest, request, self.key, is_unbound));
        let _withdraw = WithdrawOnDrop { ask: &self.ask, id: &id };
        let answer = run.round.wait(|round| round.answer(&id)).await.map_err(Error::new)?;
        (self.read)(if has_box { confirmation::remove_box(answer) } else { answer })
    }
}

/// Withdraws an input request when nobody waits for its answer any more.
struct WithdrawOnDrop<'a> {
    ask: &'a Ask,
    id: &'a str,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.ask.0.round.update(|round| round.withdraw(self.id));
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

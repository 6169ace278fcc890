//! Runs the handler that a request has named.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{
    Inner,
    dispatch::{Answering, at_once},
    shelf::{Shelf, Shelved},
};
use crate::{
    Arguments, BoxFuture, Context, Error, Reply, Result, ToolSpec,
    handler::{Lasting, OnCancel, Shared, TaskUse},
    jsonrpc::{Params, Request, RpcError},
    sync::unless,
    text::{excerpt, suggest},
};

/// A handler that a request has named. Its key is the name or the address in that request.
#[async_trait]
pub(super) trait Callee: Shelved + Send + Sync {
    fn method(&self) -> &'static str;

    fn as_tool(&self) -> Option<&ToolSpec> {
        None
    }

    fn task_use(&self) -> TaskUse {
        self.as_tool().map_or(TaskUse::Never, |tool| tool.task)
    }

    /// Runs the author's code once.
    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply>;
}

pub(super) type Target = Arc<dyn Callee>;

impl Inner {
    /// Checks an item's scopes, and has `run` serve what was `found` inside that item's layers.
    pub(super) fn behind_layers<T, F>(
        self: &Arc<Self>,
        item: &Shared,
        found: T,
        run: fn(Arc<Self>, T, Request, Context) -> F,
        request: Request,
        cx: Context,
    ) -> Answering
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Reply, RpcError>> + Send + 'static,
    {
        if let Err(refusal) = cx.require_scopes(&item.scopes) {
            return at_once(Err(refusal));
        }
        let server = self.clone();
        let next =
            item.layers.around(move |request, cx| run(server.clone(), found.clone(), request, cx));
        let answering = next.run(request, cx);
        if item.scopes.is_empty() {
            return answering;
        }
        let scopes = item.scopes.clone();
        Box::pin(async move { answering.await.map_err(|error| also_needing(scopes, error)) })
    }

    pub(super) fn run(
        self: Arc<Self>,
        target: Target,
        arguments: Result<Arguments>,
        params: Params,
        cx: Context,
    ) -> Answering {
        Box::pin(async move {
            let outcome = match (arguments, target.shared().needs.rounds) {
                (Ok(arguments), Some(rounds)) => {
                    (rounds.run)(&self, &target, arguments, &params, &cx).await
                }
                (Ok(arguments), None) => {
                    let (callee, own) = (target.clone(), cx.clone());
                    let work = Box::pin(async move { callee.invoke(arguments, &own).await });
                    within(self.timeout(&*target), guarded(&*target, work, &cx), &cx)
                        .await
                        .flatten()
                }
                (Err(error), _) => Err(error),
            };
            self.report(&*target, outcome, &cx)
        })
    }

    pub(super) fn timeout(&self, target: &dyn Callee) -> Option<Duration> {
        target.shared().timeout.or(target.shared().block_timeout).or(self.settings.timeout)
    }

    pub(super) fn report(
        &self,
        target: &dyn Callee,
        outcome: Result<Reply>,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        outcome.or_else(|error| match (target.as_tool(), self.failure(error, cx)) {
            (Some(_), failure) => failure.for_tool(cx).map(Reply::from),
            (None, failure) => Err(failure.into_rpc()),
        })
    }

    /// Runs code of the author's that is no tool, resource or prompt.
    pub(super) async fn run_other<T>(
        &self,
        work: BoxFuture<'_, Result<T>>,
        cx: &Context,
    ) -> Result<T, RpcError> {
        self.run_other_within(self.settings.timeout, work, cx).await
    }

    /// As [`run_other`](Self::run_other), with `time` in place of the server's time-out.
    pub(super) async fn run_other_within<T>(
        &self,
        time: Option<Duration>,
        work: BoxFuture<'_, Result<T>>,
        cx: &Context,
    ) -> Result<T, RpcError> {
        let outcome = within(time, work, cx).await;
        outcome.flatten().map_err(|error| self.failure(error, cx).into_rpc())
    }
}

/// Adds an item's `scopes` to a refusal from inside it: a token with only the new ones would fail.
fn also_needing(mut scopes: Vec<String>, error: RpcError) -> RpcError {
    let refusal = error.data.as_ref().filter(|_| error.code == RpcError::INSUFFICIENT_SCOPE);
    let Some(wanted) = refusal.and_then(|data| data["scopes"].as_array()) else { return error };
    for scope in wanted.iter().filter_map(|scope| scope.as_str()) {
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.to_owned());
        }
    }
    RpcError::insufficient_scope(&scopes)
}

/// Runs `work` as `target` wants to be stopped.
pub(super) fn guarded<'a, T: Send + 'static>(
    target: &'a dyn Callee,
    work: BoxFuture<'static, T>,
    cx: &'a Context,
) -> BoxFuture<'a, T> {
    match target.as_tool().map_or(OnCancel::Drop, ToolSpec::on_cancel) {
        OnCancel::Drop => work,
        OnCancel::WindDown => Box::pin(Lasting::for_the_grace(work, target.key(), cx)),
        OnCancel::Finish => Box::pin(Lasting::to_its_end(work, cx)),
    }
}

/// Drops `work` if it takes longer than `time`.
pub(super) async fn within<T>(
    time: Option<Duration>,
    work: BoxFuture<'_, T>,
    cx: &Context,
) -> Result<T> {
    let Some(time) = time else { return Ok(work.await) };
    unless(work, cx.runtime().sleep(time)).await.map_err(|()| {
        cx.exchange.cancellation().cancel();
        Error::new(format!("The call took longer than its time-out of {time:?}. It may have done a part of its work."))
    })
}

pub(super) fn find<E: Shelved>(
    shelf: &Shelf<E>,
    kind: &str,
    key: &str,
    cx: &Context,
) -> Result<Arc<E>, RpcError> {
    shelf.get(key, cx).cloned().ok_or_else(|| {
        unknown(kind, key, &suggest(key, &mut shelf.visible(0, cx).map(|(_, entry)| entry.key())))
    })
}

pub(super) fn unknown(kind: &str, key: &str, nearest: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown {kind} `{}`.{nearest}", excerpt(key)))
}

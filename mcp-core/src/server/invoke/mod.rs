//! Runs a handler: inside its layers, within its time-out, and once more after each round of input
//! requests. It also decides what the caller reads of an error.

mod failure;
mod rounds;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{
    ToolSpec,
    elicitation::Keys,
    handler::{CommonSpec, ErrorHook, OnCancel, Outlasting, TaskUse},
    registry::Registered,
    tasks::TaskManager,
};
use crate::{
    protocol::{Error, Params, Reply, Request, Result, RpcError},
    schema::Arguments,
    service::Context,
    util::{BoxFuture, unless},
};

/// The handler that a request names. Its key is the name or the URI in that request.
#[async_trait]
pub(super) trait Invocable: Registered + Send + Sync {
    fn method(&self) -> &str;

    fn as_tool(&self) -> Option<&ToolSpec> {
        None
    }

    fn task_use(&self) -> TaskUse {
        self.as_tool().map_or(TaskUse::Never, |tool| tool.task)
    }

    /// Returns true if the handler can make input requests or become a task.
    fn runs_in_rounds(&self) -> bool {
        self.common().needs.asks || self.task_use() != TaskUse::Never
    }

    /// Runs the author's code once.
    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply>;
}

pub(super) type Target = Arc<dyn Invocable>;
pub(super) type ReplyFuture = BoxFuture<'static, Result<Reply, RpcError>>;

/// The builder's settings that apply to all handlers.
#[derive(Default)]
pub(super) struct Policy {
    pub strict: bool,
    pub timeout: Option<Duration>,
    pub show_errors: Option<bool>,
    pub on_error: Vec<ErrorHook>,
}

pub(super) struct Invoker {
    policy: Policy,
    /// A `requestState` is sealed to this name with these keys.
    server_name: String,
    pub keys: Keys,
    tasks: Arc<TaskManager>,
}

impl Invoker {
    pub fn new(policy: Policy, server_name: String, keys: Keys, tasks: Arc<TaskManager>) -> Self {
        Self { policy, server_name, keys, tasks }
    }

    /// Checks the scopes of `item`, and then calls `run` with `found` inside the item's layers,
    /// and with the state of its routers.
    pub fn inside_layers<T, F>(
        self: &Arc<Self>,
        item: &CommonSpec,
        found: T,
        run: fn(Arc<Self>, T, Request, Context) -> F,
        request: Request,
        cx: Context,
    ) -> ReplyFuture
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Reply, RpcError>> + Send + 'static,
    {
        if let Err(refusal) = cx.require_scopes(&item.scopes) {
            return Box::pin(async { Err(refusal) });
        }
        let invoker = self.clone();
        let next =
            item.layers.around(move |request, cx| run(invoker.clone(), found.clone(), request, cx));
        let reply = next.run(request, item.with_state(cx));
        if item.scopes.is_empty() {
            return reply;
        }
        let scopes = item.scopes.clone();
        Box::pin(async move { reply.await.map_err(|error| add_required_scopes(scopes, error)) })
    }

    /// Runs `target`, or reports why its `arguments` were refused.
    pub fn run(
        self: Arc<Self>,
        target: Target,
        arguments: Result<Arguments>,
        params: Params,
        cx: Context,
    ) -> ReplyFuture {
        Box::pin(async move {
            let outcome = match arguments {
                Ok(arguments) if target.runs_in_rounds() => {
                    Box::pin(self.run_in_rounds(&target, arguments, &params, &cx)).await
                }
                Ok(arguments) => {
                    let (invoked, call_cx) = (target.clone(), cx.clone());
                    let work = Box::pin(async move { invoked.invoke(arguments, &call_cx).await });
                    let work = with_cancel_policy(&*target, work, &cx);
                    with_timeout(self.timeout(target.common()), work, &cx).await.flatten()
                }
                Err(error) => Err(error),
            };
            self.to_reply(&*target, outcome, &cx)
        })
    }

    pub fn timeout(&self, item: &CommonSpec) -> Option<Duration> {
        item.timeout.or(item.router_timeout).or(self.policy.timeout)
    }

    pub fn is_strict(&self, item: &CommonSpec) -> bool {
        item.strict || self.policy.strict
    }

    /// Turns a handler's error into what the caller gets: a tool's result, or a JSON-RPC error.
    pub fn to_reply(
        &self,
        target: &dyn Invocable,
        outcome: Result<Reply>,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        outcome.or_else(|error| {
            let failure = self.policy.failure(error, target.common(), cx);
            match target.as_tool() {
                Some(_) => failure.for_tool(cx).map(Reply::from),
                None => Err(failure.into_rpc()),
            }
        })
    }

    /// Runs a completer or a source, which has the time-out and the hooks of the routers of `item`.
    pub async fn run_other<T>(
        &self,
        item: &CommonSpec,
        work: BoxFuture<'_, Result<T>>,
        cx: &Context,
    ) -> Result<T, RpcError> {
        let outcome = with_timeout(item.router_timeout.or(self.policy.timeout), work, cx).await;
        outcome.flatten().map_err(|error| self.policy.failure(error, item, cx).into_rpc())
    }
}

/// Adds an item's `scopes` to an insufficient-scope error from inside the item. Otherwise the
/// client would get a token with only the missing scopes, which the item would refuse.
fn add_required_scopes(mut scopes: Vec<String>, error: RpcError) -> RpcError {
    let Some(wanted) = error.scopes() else { return error };
    scopes.extend(wanted);
    RpcError::insufficient_scope(&crate::util::distinct(scopes))
}

/// Wraps `work` so that dropping it follows the [`OnCancel`] policy of `target`.
pub(super) fn with_cancel_policy<'a, T: Send + 'static>(
    target: &'a dyn Invocable,
    work: BoxFuture<'static, T>,
    cx: &'a Context,
) -> BoxFuture<'a, T> {
    match target.as_tool().map_or(OnCancel::Drop, ToolSpec::on_cancel) {
        OnCancel::Drop => work,
        OnCancel::WindDown => Box::pin(Outlasting::with_grace(work, target.key(), cx)),
        OnCancel::Finish => Box::pin(Outlasting::to_its_end(work, cx)),
    }
}

/// Runs `work`. If that takes longer than `time`, cancels the call and returns an error.
pub(super) async fn with_timeout<T>(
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

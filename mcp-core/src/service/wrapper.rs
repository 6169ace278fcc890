//! Reaches a server through a wrapper that implements only `Service::call`.
//!
//! The default methods of [`Service`] send a request through `call`, with a marker in its context.
//! Tenon's own services look for the marker, and run the method that it names.

use std::{
    borrow::Cow,
    future::pending,
    io,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use futures_util::FutureExt;

use super::{Context, Service};
use crate::{
    protocol::{
        Method, Notification, Params, Reply, Request, Revision, RpcError, model::EmptyResult,
    },
    util::{BoxFuture, Runtime},
};

/// The marker in a request's context that names the [`Service`] method which it stands for.
enum StandsFor {
    /// `notify`, for a notification with this method.
    Notification(Cow<'static, str>),
    /// `scopes`, with the slot for its result.
    Scopes(Arc<OnceLock<Vec<String>>>),
}

pub(super) async fn notify_through_call(
    wrapper: &(impl Service + ?Sized),
    Notification { method, params }: Notification,
    mut cx: Context,
) {
    cx.insert(StandsFor::Notification(method.clone()));
    let _no_reply_is_due = wrapper.call(Request::new(0, method, params), cx).await;
}

/// Polls the wrapper once, so one that waits before it forwards a request reports no scopes. Its
/// server still refuses each caller who lacks one.
pub(super) fn scopes_through_call(wrapper: &(impl Service + ?Sized)) -> Vec<String> {
    let mut cx = Context::new(Revision::LAST_HANDSHAKE, NoRuntime);
    let found = Arc::new(OnceLock::new());
    cx.insert(StandsFor::Scopes(found.clone()));
    wrapper.call(Request::new(0, Method::Ping.name(), Params::default()), cx).now_or_never();
    found.get().cloned().unwrap_or_default()
}

/// Returns true if `request` stands for another [`Service`] method, which [`serve_wrapper`] runs.
pub(crate) fn is_from_wrapper(request: &Request, cx: &Context) -> bool {
    match cx.get() {
        Some(StandsFor::Notification(method)) => *method == request.method,
        Some(StandsFor::Scopes(_)) => true,
        None => false,
    }
}

pub(crate) fn serve_wrapper(
    service: &dyn Service,
    request: Request,
    cx: Context,
) -> BoxFuture<'_, Result<Reply, RpcError>> {
    Box::pin(async move {
        if let Some(StandsFor::Scopes(found)) = cx.get() {
            found.get_or_init(|| service.scopes());
        } else {
            service.notify(Notification::new(request.method, request.params), cx).await;
        }
        Ok(EmptyResult::new().into())
    })
}

/// A runtime that does nothing, for a call that is polled only once.
struct NoRuntime;

impl Runtime for NoRuntime {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn fill_random(&self, _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(pending())
    }

    fn spawn(&self, _: BoxFuture<'static, ()>) {}

    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) {}
}

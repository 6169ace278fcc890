//! Reaches a server through a wrapper that implements only `Service::call`.
//!
//! The default methods of [`Service`] send a request whose context says what it stands for. The
//! library's own services look for that, and run the method that was meant.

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
    exchange::{EndpointKind, Exchange},
    protocol::{
        Method, Notification, Params, Reply, Request, Revision, RpcError, model::EmptyResult,
    },
    util::{BoxFuture, Runtime},
};

/// What a request stands for, as a value of its context.
enum StandsFor {
    /// The notification with this method.
    Notification(Cow<'static, str>),
    /// The question for scopes, with the place for the answer.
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

/// A wrapper that waits before it passes a request on reports no scopes. Its server still refuses
/// each caller who lacks one.
pub(super) fn scopes_through_call(wrapper: &(impl Service + ?Sized)) -> Vec<String> {
    let (revision, kind) = (Revision::LAST_HANDSHAKE, EndpointKind::RemoteConnection);
    let mut cx = Context::of(Exchange::detached(revision, Arc::new(NoRuntime), kind));
    let found = Arc::new(OnceLock::new());
    cx.insert(StandsFor::Scopes(found.clone()));
    wrapper.call(Request::new(0, Method::Ping.name(), Params::default()), cx).now_or_never();
    found.get().cloned().unwrap_or_default()
}

/// Whether `request` stands for another method of [`Service`], and so belongs to [`serve_wrapper`].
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

/// For a call that is polled only once.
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

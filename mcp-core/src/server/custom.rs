//! The methods and notifications of a protocol extension.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    HandlerFn,
    handler::CommonSpec,
    invoke::{Invocable, Invoker},
    registry::Registered,
};
use crate::{
    protocol::{Params, Reply, Request, Result, RpcError},
    schema::Arguments,
    service::{
        Context,
        filter::{ItemFilter, ToolKind},
    },
    util::{BoxFuture, RawJson},
};

/// Defines the methods with which `Router` and `ServerBuilder` take an extension.
macro_rules! extension_methods {
    () => {
        /// Declares an extension among the server's capabilities. `settings` is an object.
        ///
        /// A crate can ship a whole extension as one [`Router`], whose state, scopes and layers
        /// cover its methods and notifications:
        ///
        /// ```
        /// use mcp_core::{prelude::*, serde_json::json};
        ///
        /// #[data]
        /// struct Forget { user: String }
        ///
        /// fn privacy() -> Router {
        ///     Router::new()
        ///         .extension("com.example/privacy", json!({}))
        ///         .scope("privacy")
        ///         .method_with("com.example/forget", |params: Forget, ask: Ask| async move {
        ///             Ok(json!({ "forgotten": ask.confirm(format!("Forget {}?", params.user)).await? }))
        ///         })
        /// }
        ///
        /// Server::builder("shop", "1").merge(privacy()).build()?;
        /// # Ok::<(), Error>(())
        /// ```
        pub fn extension(mut self, name: impl Into<String>, settings: serde_json::Value) -> Self {
            self.router().extensions.insert(name.into(), settings);
            self
        }

        /// Answers requests for the method `name`. The handler takes the request's `params`, and
        /// then [injected values](crate::HandlerFn). Its result must serialize as an object.
        ///
        /// If it uses `Ask`, a stateless client gets an `input_required` result. The core protocol
        /// has that result only for tools, resources and prompts, so the extension must specify it.
        pub fn method_with<P, H, Injected>(mut self, name: &str, handler: H) -> Self
        where
            P: serde::de::DeserializeOwned + Send + 'static,
            H: crate::server::HandlerFn<P, Injected, Output: serde::Serialize>,
        {
            let mut method = super::custom::CustomEntry::new(name, handler);
            H::needs(&mut method.common.needs);
            self.router().items.push(super::registry::Item::Method(Box::new(method)));
            self
        }

        /// Like [`method_with`](Self::method_with), for a handler that takes only the [`Context`].
        pub fn method<P, F, R>(
            mut self,
            name: &str,
            handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
        ) -> Self
        where
            P: serde::de::DeserializeOwned + Send + 'static,
            F: Future<Output = crate::protocol::Result<R>> + Send + 'static,
            R: serde::Serialize,
        {
            let mut method = super::custom::CustomEntry::new::<P, _, (Context,)>(name, handler);
            method.common.needs.add::<crate::server::Ask>();
            self.router().items.push(super::registry::Item::Method(Box::new(method)));
            self
        }

        /// Handles the client's notifications with the method `name`. The handler takes their
        /// `params`, and then [injected values](crate::HandlerFn). An error is only logged.
        ///
        /// A router's layers see the notification as a request, whose reply is dropped.
        pub fn notification_with<P, H, Injected>(mut self, name: &str, handler: H) -> Self
        where
            P: serde::de::DeserializeOwned + Send + 'static,
            H: crate::server::HandlerFn<P, Injected, Output = ()>,
        {
            let mut entry = super::custom::CustomEntry::new(name, handler);
            entry.common.needs.add_without_input(H::needs, "a notification's handler");
            self.router().items.push(super::registry::Item::Notification(Box::new(entry)));
            self
        }

        /// Like [`notification_with`](Self::notification_with), for a handler that takes only the
        /// [`Context`].
        pub fn notification<P, F>(
            self,
            name: &str,
            handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
        ) -> Self
        where
            P: serde::de::DeserializeOwned + Send + 'static,
            F: Future<Output = crate::protocol::Result<()>> + Send + 'static,
        {
            self.notification_with::<P, _, (Context,)>(name, handler)
        }
    };
}
pub(super) use extension_methods;

type Handler = Box<dyn Fn(Params, Context) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

/// The handler of one method or notification.
pub(super) struct CustomEntry {
    pub name: String,
    pub common: CommonSpec,
    handler: Handler,
}

impl CustomEntry {
    pub fn new<P, H, Injected>(name: &str, handler: H) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        H: HandlerFn<P, Injected, Output: Serialize>,
    {
        let handler = Arc::new(handler);
        let handler: Handler = Box::new(move |params, cx| {
            let handler = handler.clone();
            Box::pin(async move { Ok(Reply::json(&handler.run(params.parse()?, &cx).await?)?) })
        });
        Self { name: name.to_owned(), common: CommonSpec::default(), handler }
    }

    /// An extension supports the items that it comes with, so tags choose only among methods that
    /// have any.
    pub fn is_offered(&self, cx: &Context) -> bool {
        let CommonSpec { tags, has_read_only_methods, .. } = &self.common;
        let is_allowed = |filter: &ItemFilter| {
            (*has_read_only_methods || !filter.only_reading)
                && (tags.is_empty()
                    || filter.allows(tags.iter().map(String::as_str), ToolKind::default()))
        };
        cx.server.as_ref().is_none_or(|server| is_allowed(server.filter()))
            && self.common.meets_conditions(cx)
    }
}

impl Registered for CustomEntry {
    fn key(&self) -> &str {
        &self.name
    }

    fn common(&self) -> &CommonSpec {
        &self.common
    }
}

#[async_trait]
impl Invocable for CustomEntry {
    fn method(&self) -> &str {
        &self.name
    }

    async fn invoke(&self, params: Arguments, cx: &Context) -> Result<Reply> {
        (self.handler)(Params::split(params.as_str()).unwrap_or_default(), cx.clone()).await
    }
}

pub(super) async fn call(
    invoker: &Arc<Invoker>,
    entry: Arc<CustomEntry>,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let run = |invoker: Arc<Invoker>, entry: Arc<CustomEntry>, request: Request, cx| {
        // These members belong to the protocol. They differ between the rounds of one request, and
        // would fail a type that denies unknown fields.
        let (mut own, mut of_round) = (request.params, Params::default());
        own.remove("_meta");
        for key in ["inputResponses", "requestState"] {
            if let Some(value) = own.remove(key) {
                of_round.insert(key, value);
            }
        }
        invoker.run(entry, Ok(RawJson::of(&own).into()), of_round, cx)
    };
    invoker.inside_layers(entry.clone().common(), entry, run, request, cx).await
}

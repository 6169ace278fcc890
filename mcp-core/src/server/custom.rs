//! Custom methods, notifications and capabilities, for an extension that Tenon does not implement.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::ServerBuilder;
use crate::{
    protocol::{Method, Params, Reply, Result},
    service::Context,
    util::BoxFuture,
};

pub(super) type Handler =
    Box<dyn Fn(Params, Context) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

#[derive(Default)]
pub(super) struct CustomHandlers {
    pub methods: HashMap<String, Handler>,
    pub notifications: HashMap<String, Handler>,
    /// A name that was registered twice, or that Tenon handles itself. `build()` refuses it.
    pub duplicate_name: Option<String>,
}

impl ServerBuilder {
    /// Answers requests for the method `name`. The result must serialize as an object.
    ///
    /// ```
    /// use mcp_core::{prelude::*, serde_json::json};
    ///
    /// #[data]
    /// struct Search { query: String }
    ///
    /// Server::builder("shop", "1")
    ///     .extension("com.example/search", json!({}))
    ///     .method("com.example/search", |search: Search, _| async move {
    ///         Ok(json!({ "hits": [search.query] }))
    ///     })
    ///     .build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn method<P, F, R>(
        mut self,
        name: &str,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        F: Future<Output = Result<R>> + Send + 'static,
        R: Serialize,
    {
        let replaced = self.custom.methods.insert(name.to_owned(), erase(handler));
        if replaced.is_some() || Method::parse(name).is_some() {
            self.custom.duplicate_name = Some(name.to_owned());
        }
        self
    }

    /// Handles the client's notifications with the method `name`. An error is only logged.
    pub fn notification<P, F>(
        mut self,
        name: &str,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let replaced = self.custom.notifications.insert(name.to_owned(), erase(handler));
        if replaced.is_some() || name == "notifications/cancelled" {
            self.custom.duplicate_name = Some(name.to_owned());
        }
        self
    }

    /// Declares an extension among the server's capabilities. `settings` is an object.
    pub fn extension(mut self, name: impl Into<String>, settings: Value) -> Self {
        self.description.extensions.insert(name.into(), settings);
        self
    }
}

fn erase<P, F, R>(handler: impl Fn(P, Context) -> F + Send + Sync + 'static) -> Handler
where
    P: DeserializeOwned,
    F: Future<Output = Result<R>> + Send + 'static,
    R: Serialize,
{
    Box::new(move |mut params, cx| {
        // `_meta` is available from the context, and would fail a type that denies unknown fields.
        params.remove("_meta");
        let running = params.parse().map(|params| handler(params, cx));
        Box::pin(async { Ok(Reply::json(&running?.await?)?) })
    })
}

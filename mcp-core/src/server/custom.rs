//! Methods and capabilities of an author's own, for an extension that Tenon lacks.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::ServerBuilder;
use crate::{
    protocol::{Method, Params, Reply, Result},
    service::Context,
    util::{BoxFuture, BuildError},
};

pub(super) type Handler =
    Box<dyn Fn(Params, Context) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

#[derive(Default)]
pub(super) struct Custom {
    pub methods: HashMap<String, Handler>,
    pub notifications: HashMap<String, Handler>,
    /// A name that was taken already.
    pub taken: Option<String>,
}

impl Custom {
    pub fn check(&self) -> Result<(), BuildError> {
        let refusal =
            |name| Err(BuildError::new(format!("method `{name}`"), "the server already has it"));
        self.taken.as_ref().map_or(Ok(()), refusal)
    }
}

impl ServerBuilder {
    /// Answers requests for `name`. The result must serialize as an object.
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
        let custom = &mut self.custom;
        if custom.methods.insert(name.to_owned(), erase(handler)).is_some()
            || Method::parse(name).is_some()
        {
            custom.taken = Some(name.to_owned());
        }
        self
    }

    /// Takes the client's notifications of `name`. An error is only logged.
    pub fn notification<P, F>(
        mut self,
        name: &str,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let custom = &mut self.custom;
        if custom.notifications.insert(name.to_owned(), erase(handler)).is_some()
            || name == "notifications/cancelled"
        {
            custom.taken = Some(name.to_owned());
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
        // The context has it, and a type that denies unknown fields would trip over it.
        params.remove("_meta");
        let running = params.parse().map(|params| handler(params, cx));
        Box::pin(async { Ok(Reply::json(&running?.await?)?) })
    })
}

//! The [`Service`] that authors build from tools, resources and prompts.

mod builder;
mod calls;
mod entry;
mod lists;
mod router;
mod shelf;
mod template;

pub use self::{
    builder::{BuildError, ServerBuilder},
    lists::CacheHint,
    router::{Router, Routes},
};

use std::{
    fmt,
    sync::{Arc, Once},
};

use async_trait::async_trait;
use serde_json::json;

use self::{lists::ListKind, shelf::Shelves};
use crate::{
    Context, Error, RawJson, Reply, Revision, Service, Warning,
    context::Values,
    jsonrpc::{Request, RpcError},
    model::{DiscoverResult, EmptyResult, Implementation, InitializeResult, ServerCapabilities},
    text::suggest,
};

/// An MCP server: tools, resources and prompts with a name. Clones share everything.
///
/// ```
/// use mcp_core::prelude::*;
///
/// /// Adds two numbers.
/// #[tool]
/// async fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// let server = Server::builder("calculator", "1.0.0").tool::<add>().build()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    settings: Settings,
    state: Arc<Values>,
    /// The server's name as the stateless revision puts it into every result.
    signature: Arc<RawJson>,
    shelves: Shelves,
    warnings: Vec<Warning>,
    warned: Once,
}

type ErrorHook = Box<dyn Fn(Error) -> Error + Send + Sync>;

struct Settings {
    info: Implementation,
    instructions: Option<String>,
    cache: CacheHint,
    page_size: usize,
    strict: bool,
    show_errors: Option<bool>,
    on_error: Option<ErrorHook>,
}

impl Server {
    /// Starts to build a server with this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(Implementation::new(name, version))
    }

    /// What was found at registration that breaks some host. A test can assert that it is empty.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.warnings.clone()
    }
}

#[async_trait]
impl Service for Server {
    async fn call(&self, request: Request, mut cx: Context) -> Result<Reply, RpcError> {
        let server = &self.0;
        cx.state = Some(server.state.clone());
        let reply = match &*request.method {
            method if !server.serves(method, cx.revision()) => {
                Err(server.unknown_method(method, cx.revision()))
            }
            "tools/call" => server.call_tool(request.params, cx).await,
            // Boxed, so that the common call does not carry room for these.
            "resources/read" => Box::pin(server.read_resource(request.params, cx)).await,
            "prompts/get" => Box::pin(server.get_prompt(request.params, cx)).await,
            _ => server.answer_at_once(&request, &cx),
        };
        Ok(reply?.signed(&server.signature))
    }
}

/// Every method, with the capability that it belongs to.
const METHODS: [(&str, Option<&str>); 11] = [
    ("tools/call", Some("tools")),
    ("tools/list", Some("tools")),
    ("resources/read", Some("resources")),
    ("resources/list", Some("resources")),
    ("resources/templates/list", Some("resources")),
    ("prompts/get", Some("prompts")),
    ("prompts/list", Some("prompts")),
    ("initialize", None),
    ("server/discover", None),
    ("ping", None),
    ("logging/setLevel", None),
];

impl Inner {
    /// Logs the warnings once somebody listens: a server is often built before logging starts.
    fn warn_once(&self) {
        if tracing::enabled!(tracing::Level::WARN) {
            self.warned
                .call_once(|| self.warnings.iter().for_each(|warning| tracing::warn!("{warning}")));
        }
    }

    fn answer_at_once(&self, request: &Request, cx: &Context) -> Result<Reply, RpcError> {
        self.warn_once();
        let Settings { info, instructions, cache, .. } = &self.settings;
        let instructions = instructions.clone();
        Ok(match &*request.method {
            "tools/list" => self.list(ListKind::Tools, &request.params, cx)?,
            "resources/list" => self.list(ListKind::Resources, &request.params, cx)?,
            "resources/templates/list" => self.list(ListKind::Templates, &request.params, cx)?,
            "prompts/list" => self.list(ListKind::Prompts, &request.params, cx)?,
            "initialize" => {
                let result = InitializeResult::new(
                    cx.revision().as_str(),
                    self.capabilities(),
                    info.clone(),
                );
                InitializeResult { instructions, ..result }.into()
            }
            "server/discover" => {
                let result = DiscoverResult::new(Revision::names(), self.capabilities());
                DiscoverResult {
                    instructions,
                    ..result.ttl_ms(cache.ttl_ms).cache_scope(cache.scope)
                }
                .into()
            }
            "logging/setLevel" => {
                cx.exchange.session.set_log_level(request.params.require("level")?);
                EmptyResult::new().into()
            }
            "ping" => EmptyResult::new().into(),
            method => return Err(self.unknown_method(method, cx.revision())),
        })
    }

    fn offers(&self, capability: &str) -> bool {
        let shelves = &self.shelves;
        match capability {
            "tools" => !shelves.tools.is_empty(),
            "resources" => !shelves.resources.is_empty() || !shelves.templates.is_empty(),
            "prompts" => !shelves.prompts.is_empty(),
            _ => false,
        }
    }

    fn capabilities(&self) -> ServerCapabilities {
        let offered =
            ["tools", "resources", "prompts"].into_iter().filter(|kind| self.offers(kind));
        offered
            .chain(["logging"])
            .fold(ServerCapabilities::default(), |all, kind| all.with(&[kind], json!({})))
    }

    fn serves(&self, method: &str, revision: Revision) -> bool {
        METHODS.iter().find(|(name, _)| *name == method).is_some_and(|(_, capability)| {
            !revision.lacks(method)
                && (revision.serves_unadvertised_lists()
                    || capability.is_none_or(|kind| self.offers(kind)))
        })
    }

    fn unknown_method(&self, method: &str, revision: Revision) -> RpcError {
        let mut error = RpcError::method_not_found(method);
        // Scripts often send a tool's name as the method.
        if self.shelves.tools.get(method).is_some() {
            error.message += &format!(
                " To use the tool `{method}`, send `tools/call` with it as `params.name`."
            );
        } else {
            let served =
                METHODS.iter().map(|(name, _)| *name).filter(|name| self.serves(name, revision));
            error.message += &suggest(method, served);
        }
        error
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.0.settings.info.name).finish_non_exhaustive()
    }
}

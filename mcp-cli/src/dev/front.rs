//! The one server that the host sees, whichever generation runs behind it.

use std::{
    collections::HashSet,
    fs,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use mcp_core::{
    Context, FromContext, Log, Reply, Server, Service, async_trait,
    client::{Change, Client, ClientBuilder, ClientState},
    jsonrpc::{Notification, Request, RpcError},
    model::{
        CallToolResult, DiscoverResult, InitializeResult, ServerCapabilities, SubscriptionFilter,
    },
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

use super::{
    generation::{Description, Generation, LISTS, announce},
    pins::Pins,
    recipe::{Memo, Prepared},
};
use crate::files::{self, Readers};

/// How long a list waits for the first server. Codex gives a server 10 s for its first list.
const LIST_PATIENCE: Duration = Duration::from_secs(8);
/// How long a handshake waits for a server that needs no build, to learn its instructions.
const HANDSHAKE_PATIENCE: Duration = Duration::from_millis(1500);
const MOST_SUBSCRIPTIONS: usize = 10_000;

pub struct Front {
    /// A server without items. It keeps the host's subscriptions, and sends all notifications.
    hub: Server,
    state: watch::Sender<State>,
    pub pins: Pins,
    settings: ClientBuilder,
    memo: Memo,
    /// The resources that a host has subscribed to. Each new server is asked about them.
    subscribed: Mutex<HashSet<Change>>,
    /// The clients whose servers may still run.
    clients: Mutex<Vec<Client>>,
}

#[derive(Clone, Default)]
struct State {
    current: Option<Arc<Generation>>,
    /// Why the latest version is not the one that runs.
    failure: Option<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Front {
    pub fn new(settings: ClientBuilder, memo: Memo) -> Result<Self> {
        let hub = Server::builder("tenon-dev", env!("CARGO_PKG_VERSION")).live(LISTS).build()?;
        let (state, pins, subscribed, clients) = Default::default();
        Ok(Self { hub, state, pins, settings, memo, subscribed, clients })
    }

    pub fn is_serving(&self) -> bool {
        self.state.borrow().current.is_some()
    }

    /// Starts a server. Once it answers, it gets all new calls.
    pub async fn swap_to(&self, Prepared { process, copy }: Prepared) -> Result<()> {
        let client = self.settings.clone().connect_lazily(process);
        lock(&self.clients).retain(|old| !matches!(old.state(), ClientState::Closed));
        lock(&self.clients).push(client.clone());
        let catalog = self.hub.catalog();
        let new = Arc::new(Generation::start(client, copy, catalog.clone()).await?);
        if let Memo::File(path) = &self.memo {
            let description = serde_json::to_vec(&new.description)?;
            let _only_a_cache = files::replace(path, &description, Readers::Usual);
        }
        self.state.send_replace(State { current: Some(new.clone()), failure: None });
        let resources = lock(&self.subscribed).clone();
        new.follow(resources.clone()).await;
        for change in LISTS.map(Change::List).into_iter().chain(resources) {
            announce(&catalog, change);
        }
        Ok(())
    }

    pub fn report(&self, failure: Option<String>) {
        self.state.send_modify(|state| state.failure = failure);
    }

    /// Waits until every server has ended.
    pub async fn close(&self) {
        let clients = std::mem::take(&mut *lock(&self.clients));
        let closing = clients.into_iter().map(|client| async move { client.close().await });
        tokio::task::JoinSet::from_iter(closing).join_all().await;
    }

    /// Waits for the outcome of the first build.
    async fn settled(&self) -> State {
        let mut states = self.state.subscribe();
        let settled = states.wait_for(|it| it.current.is_some() || it.failure.is_some()).await;
        settled.map(|state| state.clone()).unwrap_or_default()
    }

    /// Returns the running server's description, or else that of the last run's server.
    async fn description(&self) -> Description {
        if matches!(self.memo, Memo::NoBuild) {
            let _in_time = timeout(HANDSHAKE_PATIENCE, self.settled()).await;
        }
        let current = self.state.borrow().current.clone();
        let known = match (current, &self.memo) {
            (Some(current), _) => Some(current.description.clone()),
            (_, Memo::File(path)) => {
                fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
            }
            _ => None,
        };
        known.unwrap_or_default()
    }

    async fn describe(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        let Description { identity, capabilities, instructions } = self.description().await;
        let mut reply = self.hub.call(request, cx).await?;
        if let Some(result) = reply.get_mut::<InitializeResult>() {
            add_extensions(&mut result.capabilities, &capabilities);
            result.instructions = instructions;
            result.server_info = identity.unwrap_or_else(|| result.server_info.clone());
        } else if let Some(result) = reply.get_mut::<DiscoverResult>() {
            add_extensions(&mut result.capabilities, &capabilities);
            result.instructions = instructions;
        }
        Ok(reply)
    }

    async fn subscribe(&self, uris: Vec<String>) -> Result<(), RpcError> {
        let changes: Vec<_> = uris.into_iter().map(Change::Resource).collect();
        {
            let mut subscribed = lock(&self.subscribed);
            let new = changes.iter().filter(|change| !subscribed.contains(change)).count();
            if subscribed.len() + new > MOST_SUBSCRIPTIONS {
                let cause = format!("`tenon dev` follows at most {MOST_SUBSCRIPTIONS} resources.");
                return Err(RpcError::invalid_params(cause));
            }
            subscribed.extend(changes.clone());
        }
        let current = self.state.borrow().current.clone();
        if let Some(current) = current {
            current.follow(changes).await;
        }
        Ok(())
    }

    /// Lists nothing if there is no server yet, or if it lacks `capability`.
    async fn list(
        &self,
        capability: &str,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        // `run` lists items to check `--tags` before it serves, in a request that names no
        // revision. That must not hold up the handshake.
        let names_revision = cx.meta::<Value>("io.modelcontextprotocol/protocolVersion").is_some();
        if cx.revision().is_stateless() && !names_revision && !self.is_serving() {
            return Err(RpcError::internal("the server has not started yet"));
        }
        let state = timeout(LIST_PATIENCE, self.settled()).await.unwrap_or_default();
        match state.current {
            Some(current) if current.description.capabilities.has(&[capability]) => {
                current.proxy.call(request, cx).await
            }
            _ => self.hub.call(request, cx).await,
        }
    }

    async fn forward(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        let State { current, failure } = self.settled().await;
        let is_call = request.method == "tools/call";
        let Some(generation) = self.pins.find(&request).or(current) else {
            let cause = failure.unwrap_or_default();
            return match is_call {
                true => Ok(CallToolResult::error(cause).into()),
                false => Err(RpcError::internal(cause)),
            };
        };
        if let Some(cause) = failure.filter(|_| is_call) {
            let text = format!("The last good version of the server answers this call. {cause}");
            Log::from_context(&cx).await?.named("tenon dev").error(text);
        }
        let reply = generation.proxy.call(request, cx).await?;
        self.pins.record(&reply, &generation);
        Ok(reply)
    }
}

/// A host reads capabilities once, so it is told of views whether or not the server has any yet.
fn add_extensions(declared: &mut ServerCapabilities, server: &ServerCapabilities) {
    let mut all =
        std::mem::take(declared).with(&["extensions", mcp_core::apps::EXTENSION], json!({}));
    let extensions = server.get(&["extensions"]).and_then(Value::as_object);
    // The hub has declared tasks already, if the host's revision has them.
    for (name, settings) in extensions.into_iter().flatten().filter(|it| !it.0.ends_with("/tasks"))
    {
        all = all.with(&["extensions", name], settings.clone());
    }
    *declared = all;
}

#[async_trait]
impl Service for Front {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        match &*request.method {
            "initialize" | "server/discover" => self.describe(request, cx).await,
            "ping" | "logging/setLevel" | "resources/unsubscribe" => {
                self.hub.call(request, cx).await
            }
            "resources/subscribe" => {
                self.subscribe(vec![request.params.require("uri")?]).await?;
                self.hub.call(request, cx).await
            }
            "subscriptions/listen" => {
                let filter = request.params.get::<SubscriptionFilter>("notifications")?;
                self.subscribe(filter.and_then(|it| it.resource_subscriptions).unwrap_or_default())
                    .await?;
                self.hub.call(request, cx).await
            }
            "tools/list" => self.list("tools", request, cx).await,
            "prompts/list" => self.list("prompts", request, cx).await,
            "resources/list" | "resources/templates/list" => {
                self.list("resources", request, cx).await
            }
            _ => self.forward(request, cx).await,
        }
    }

    async fn notify(&self, notification: Notification, cx: Context) {
        let current = self.state.borrow().current.clone();
        if let Some(current) = current {
            current.proxy.notify(notification, cx).await;
        }
    }

    fn scopes(&self) -> Vec<String> {
        Vec::new()
    }
}

//! The other two roles of MCP: a [`Client`] of one server, and a [`Host`] of many. A [`Proxy`]
//! serves either of them as a server.
//!
//! `mcp_transport::connect` has the transports that reach a server, and an example of each role.

mod builder;
mod cache;
mod call;
mod callbacks;
mod cancellations;
mod client_core;
mod connection;
mod connector;
mod error;
mod gate;
mod host;
mod inbox;
mod lenient;
mod link;
mod listed;
mod negotiation;
mod origin;
mod pages;
mod proxy;
mod relay;
mod restriction;
mod result_size;
mod retries;
mod rounds;
mod server_requests;
mod shared_streams;
mod skill_entries;
#[cfg(feature = "skills")]
mod skills;
mod snapshot;
mod task;
mod watch;

#[cfg(feature = "skills")]
pub use self::skills::RemoteSkill;
pub use self::{
    builder::{Callers, ClientBuilder},
    call::Call,
    connector::ClientState,
    error::{ClientError, ConnectionError},
    gate::{Action, ActionKind, Verdict},
    host::{Host, HostBuilder},
    link::Connect,
    negotiation::ServerInfo,
    origin::Origin,
    pages::Items,
    proxy::{Proxy, ProxyBuilder},
    snapshot::{Difference, Snapshot, SnapshotError},
    task::RemoteTask,
    watch::{Change, Changes},
};
#[doc(hidden)]
pub use self::{
    inbox::{Hold, Inbox},
    link::{Dial, Link, Outgoing, ToolFilter},
};

use std::{fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use self::{
    call::{Callee, Options, read_exactly, read_result, read_tool_result},
    client_core::ClientCore,
    error::Result,
    rounds::Started,
};
use crate::{
    protocol::{Message, Method, Notification, Params, Request, model::*},
    util::{RawJson, json::replace_lone_surrogates},
};

/// A client of one server, on whichever revision that server speaks.
///
/// Clones share the connection, and their calls run concurrently. The next call reopens a lost
/// connection. When the last clone is dropped, the connection closes in the background;
/// [`close`](Self::close) waits for that.
#[derive(Clone)]
pub struct Client(Arc<Handle>);

/// Closes the client when dropped. Background work holds only the core, so it keeps nothing open.
struct Handle(Arc<ClientCore>);

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.shut();
        self.0.connector.release_link();
    }
}

/// Returns the parameters of `tools/call` or `prompts/get`. `()` stands for no arguments.
fn named(name: &str, arguments: impl Serialize) -> serde_json::Result<Params> {
    let arguments = serde_json::to_string(&arguments)?;
    let arguments = if arguments == "null" { "{}" } else { &arguments };
    let mut params = Params::default();
    params.insert("name", RawJson::of(&name));
    params.insert("arguments", RawJson(replace_lone_surrogates(arguments).into()));
    Ok(params)
}

/// Defines the methods that `Client` and `Host` have in common. Both have a `callee()`.
macro_rules! calls {
    () => {
        /// Calls a tool with an object of `arguments`, or with `()` for none. A result with
        /// `isError` becomes [`ClientError::Tool`](crate::client::ClientError::Tool).
        pub fn call_tool(&self, name: &str, arguments: impl Serialize) -> Call<CallToolResult> {
            Call::new(self.callee(), Method::CallTool, named(name, arguments), read_tool_result)
        }

        /// Gets a prompt. Its `arguments` are an object of strings, or `()`.
        pub fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Call<GetPromptResult> {
            Call::new(self.callee(), Method::GetPrompt, named(name, arguments), read_result)
        }

        /// Reads a resource, or returns a cached copy while its `ttlMs` lasts.
        pub fn read_resource(&self, uri: &str) -> Call<ReadResourceResult> {
            let params = ReadResourceParams::new(uri);
            Call::new(self.callee(), Method::ReadResource, Params::new(&params), read_result)
        }

        /// Asks for suggestions for a prompt's argument or a template's variable.
        pub fn complete(&self, params: &CompleteParams) -> Call<CompleteResult> {
            Call::new(self.callee(), Method::Complete, Params::new(params), read_result)
        }
    };
}

use calls;

impl Client {
    /// Starts to set up a client with this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(Implementation::new(name, version))
    }

    fn new(settings: ClientBuilder, target: Box<dyn Connect>) -> Self {
        Self(Arc::new(Handle(ClientCore::new(settings, target))))
    }

    fn core(&self) -> &Arc<ClientCore> {
        &self.0.0
    }

    fn callee(&self) -> Callee {
        Callee::Client(self.clone())
    }

    /// Returns what the server has said about itself. Connects first, if need be.
    ///
    /// # Errors
    ///
    /// If connecting fails, or the client has been closed.
    pub async fn server_info(&self) -> Result<ServerInfo> {
        Ok(self.core().session_after_waits().await?.server.clone())
    }

    /// Returns whether the client is connected, and if not, why.
    pub fn state(&self) -> ClientState {
        self.core().connector.state()
    }

    /// Lists the server's tools.
    pub fn tools(&self) -> Items<ToolInfo> {
        self.items()
    }

    /// Lists the server's prompts.
    pub fn prompts(&self) -> Items<PromptInfo> {
        self.items()
    }

    /// Lists the server's resources.
    pub fn resources(&self) -> Items<ResourceInfo> {
        self.items()
    }

    /// Lists the server's resource templates.
    pub fn resource_templates(&self) -> Items<ResourceTemplateInfo> {
        self.items()
    }

    calls!();

    /// Returns a handle to the tool call that became the task `id`, even one of an earlier client.
    pub fn task(&self, id: impl Into<String>) -> RemoteTask<CallToolResult> {
        RemoteTask {
            client: self.clone(),
            started: Started::Task(id.into()),
            options: Options::default(),
            read: read_tool_result,
        }
    }

    /// Sends any request, such as one of an extension.
    pub fn request<T: DeserializeOwned>(
        &self,
        method: impl Into<String>,
        params: impl Serialize,
    ) -> Call<T> {
        Call::new(self.callee(), method.into(), Params::new(&params), read_exactly)
    }

    /// Sends any notification.
    ///
    /// # Errors
    ///
    /// If it cannot be sent in time. Nothing tells whether the server has understood it.
    pub async fn notify(&self, notification: Notification) -> Result<()> {
        let session = self.core().session().await?;
        let revision = session.server.revision;
        let header = ("Mcp-Method".to_owned(), notification.method.to_string());
        let outgoing = Outgoing {
            bytes: Message::Notification(notification).to_vec(),
            id: None,
            revision: Some(revision),
            headers: if revision.is_stateless() { vec![header] } else { Vec::new() },
        };
        let sending = session.connection.link.send(outgoing);
        call::in_time(self, Some(self.core().settings.idle_time), sending).await
    }

    /// Checks that the server answers: with `ping`, or with `server/discover` if it is stateless.
    ///
    /// # Errors
    ///
    /// If the server does not answer in time, or answers with an error.
    pub async fn ping(&self) -> Result<()> {
        let revision = self.core().session().await?.server.revision;
        let method = if Method::Ping.exists_in(revision) { Method::Ping } else { Method::Discover };
        let request = Request::new(0, method, Params::default());
        self.core().send(&request, &Options::default()).await.map(drop)
    }

    /// Fails the calls of all clones, and waits until the connection is closed and a child process
    /// has exited. Calls that were dropped earlier get up to a second to send their cancellations.
    pub async fn close(&self) {
        self.core().cancellations.finish().await;
        self.core().shut();
        self.core().connector.finish_closing().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("state", &self.state()).finish_non_exhaustive()
    }
}

//! Connects a [`Client`](mcp_core::client::Client) to a server.
//!
//! | The server is | Use | Feature |
//! |---|---|---|
//! | A program to start | `Process` | `connect` |
//! | At a URL | `Http` | `connect` |
//! | At a URL, behind a login | `Http` with `OAuth` | `oauth` |
//! | Listed in an `mcpServers` file | `Servers` | `connect` |
//! | At the end of any [`Transport`](crate::Transport) | [`over`], or [`reconnecting`] to connect again after a loss | `client` |
//! | In this process, under test | `testing::client` | `testing` |
//!
//! Create the client inside a tokio runtime. Outside of one it panics, as `tokio::spawn` does.
//!
//! ```no_run
//! # #[cfg(feature = "connect")]
//! # async fn example() -> mcp_core::Result<()> {
//! use mcp_core::{client::Client, serde_json::json};
//! use mcp_transport::connect::Process;
//!
//! let client = Client::builder("my-host", "1.0.0").connect(Process::new("calculator")).await?;
//! let sum: f64 = client.call_tool("add", json!({ "a": 1, "b": 2 })).decode().await?;
//! client.close().await;
//! # Ok(()) }
//! ```

#[cfg(feature = "connect")]
mod config;
mod duplex;
#[cfg(feature = "connect")]
mod http;
#[cfg(feature = "connect")]
mod process;

pub use self::duplex::{over, reconnecting};
#[cfg(feature = "sign-in")]
pub(crate) use self::http::oauth::reach::UrlGuard;
#[cfg(feature = "oauth")]
pub use self::http::oauth::{
    Assertion, FileStore, IdentityProvider, OAuth, OAuthClient, Reach, Revocation, TokenStore,
};
#[cfg(feature = "connect")]
pub use self::{
    config::{Entry, Input, Restricted, Servers, ServersError},
    http::Http,
    process::Process,
};

//! Connects to the backend that `MCP_REDIS_URL` names.

use mcp_core::backend::Backend;

use super::flags::variable;
use crate::ServeError;

/// These have no flags, because any user can read a command line and the URL holds a password.
pub(super) const URL: &str = "MCP_REDIS_URL";
pub(super) const PREFIX: &str = "MCP_REDIS_PREFIX";

pub(super) async fn backend() -> Result<Option<Backend>, ServeError> {
    let Some(url) = variable(URL) else { return Ok(None) };
    let explain = |error| ServeError::config(format!("{URL} is set, but {error}"));
    connect(&url).await.map(Some).map_err(explain)
}

#[cfg(feature = "redis")]
async fn connect(url: &str) -> Result<Backend, ServeError> {
    let mut redis = crate::redis::Redis::new(url)?;
    if let Some(prefix) = variable(PREFIX) {
        redis = redis.prefix(prefix);
    }
    redis.connect().await
}

#[cfg(not(feature = "redis"))]
async fn connect(_: &str) -> Result<Backend, ServeError> {
    let cause = "this server was built without the `redis` feature of tenon-mcp-transport";
    Err(ServeError::config(cause.to_owned()))
}

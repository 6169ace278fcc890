//! Serves HTTP for [`run`](crate::run()), when it is given `--http`.

use std::{io, sync::Arc, time::Duration};

use mcp_core::Service;
use tokio::net::TcpListener;

use super::{flags::HttpFlags, signals::exit_when_overdue};
use crate::{
    ServeError,
    http::{Config, Endpoint},
};

/// How long after the grace period the process is forced to exit. A normal shutdown takes less.
const FORCED_EXIT_DELAY: Duration = Duration::from_secs(3);

pub(super) async fn serve(
    server: Arc<dyn Service>,
    config: Config,
    flags: HttpFlags,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    let _exit_guard = exit_when_overdue(config.limits.grace.saturating_add(FORCED_EXIT_DELAY))?;
    let (endpoint, listener) = listen(server, config, flags)?;
    endpoint.serve(listener, shutdown).await
}

fn listen(
    server: Arc<dyn Service>,
    mut config: Config,
    HttpFlags { address, origins, hosts, allows_anonymous, api_key, close_streams_after }: HttpFlags,
) -> Result<(Endpoint, TcpListener), ServeError> {
    config.origins = origins.or(config.origins);
    config.hosts = hosts.or(config.hosts);
    config.close_streams_after = close_streams_after.or(config.close_streams_after);
    if let Some(key) = api_key {
        config.auth = Some(config.auth.unwrap_or_default().api_key(key));
    }
    let path = config.paths.first().or(config.sse_path.as_ref()).cloned().unwrap_or_default();
    let is_open = config.auth.is_none();
    let endpoint = Endpoint::new(server, config)?;
    // Resolving a host name blocks this thread, which is harmless before serving starts.
    let listener = bind(&address).map_err(|error| {
        let is_malformed = error.kind() == io::ErrorKind::InvalidInput;
        let advice = if is_malformed { "; write HOST:PORT, such as 127.0.0.1:8080" } else { "" };
        ServeError::config(format!("cannot listen on {address:?}: {error}{advice}"))
    })?;
    let is_exposed = is_open && !listener.local_addr()?.ip().to_canonical().is_loopback();
    if is_exposed && !allows_anonymous {
        return Err(ServeError::config(format!(
            "{address:?} is not loopback and the server has no authorization, so whoever reaches it could use every tool: set MCP_API_KEY, or pass `--allow-anonymous`"
        )));
    }
    tracing::info!("listening on http://{}{path}", listener.local_addr()?);
    Ok((endpoint, listener))
}

fn bind(address: &str) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

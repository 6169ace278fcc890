//! [`run`](crate::run()) with `--http`.

use mcp_core::IntoService;
use tokio::net::TcpListener;

use super::flags::HttpFlags;
use crate::{
    ServeError,
    http::{Config, Endpoint},
};

pub(super) async fn serve(
    server: impl IntoService,
    mut config: Config,
    HttpFlags { address, origins, hosts }: HttpFlags,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    if let Some(origins) = origins {
        config = config.allowed_origins(origins);
    }
    if let Some(hosts) = hosts {
        config = config.allowed_hosts(hosts);
    }
    let path = config.paths.first().or(config.sse_path.as_ref()).cloned().unwrap_or_default();
    let endpoint = Endpoint::new(server, config)?;
    let listener = TcpListener::bind(&address).await.map_err(|error| {
        let is_malformed = error.kind() == std::io::ErrorKind::InvalidInput;
        let advice = if is_malformed { "; write HOST:PORT, such as 127.0.0.1:8080" } else { "" };
        ServeError::Config(format!("cannot listen on {address:?}: {error}{advice}"))
    })?;
    tracing::info!("listening on http://{}{path}", listener.local_addr()?);
    endpoint.serve(listener, shutdown).await
}

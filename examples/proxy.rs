//! A proxy that serves the server at `UPSTREAM_URL`, on stdio or with `--http`.
//!
//! ```sh
//! UPSTREAM_URL=http://127.0.0.1:8080/mcp cargo run --example proxy --features connect
//! ```

use mcp_core::{
    Result,
    client::{Callers, Client, Proxy},
};
use mcp_transport::connect::Http;

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("UPSTREAM_URL").map_err(|_| "Set UPSTREAM_URL to a server's URL.")?;
    let client = Client::builder("proxy", "0.1.0").for_proxy(Callers::Many);
    let client = client.connect_lazily(Http::new(url));
    mcp_transport::run(Proxy::for_client(client.clone())).await?;
    client.close().await;
    Ok(())
}

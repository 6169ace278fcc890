//! All servers of an `mcpServers` file as one server, or one server on another transport.
//!
//! ```sh
//! cargo run --example gateway --features client -- --config .mcp.json --deny 'notes__delete'
//! cargo run --example gateway --features client -- --http 8080 -- python server.py
//! ```

mod flags;
#[path = "../target.rs"]
mod target;

use std::sync::{Arc, OnceLock};

use mcp_core::{
    BuildError, IntoService, Result, Service,
    client::{Client, ClientBuilder, Host, Proxy},
};
use mcp_transport::connect::{Entry, Servers};

use self::flags::{Flags, Rules};

/// Starts its servers once `run` has accepted its flags and set up the log.
struct Gateway {
    client: ClientBuilder,
    upstream: Upstream,
    started: Arc<OnceLock<Started>>,
}

enum Upstream {
    Merged(Box<Servers>, Rules),
    Single(Entry),
}

enum Started {
    Host(Host),
    Client(Client),
}

impl IntoService for Gateway {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        let started = self.started.get_or_init(|| match self.upstream {
            Upstream::Merged(servers, rules) => {
                let servers =
                    servers.into_iter().map(|(name, entry)| (name.clone(), logged(name, entry)));
                let host = Host::builder(self.client).servers(servers);
                Started::Host(
                    host.tools_by_names(move |merged, full| rules.allow([merged, full])).start(),
                )
            }
            Upstream::Single(entry) => {
                Started::Client(self.client.connect_lazily(logged("upstream".to_owned(), entry)))
            }
        });
        match started {
            Started::Host(host) => Proxy::for_host(host.clone()).into_service(),
            Started::Client(client) => Proxy::for_client(client.clone()).into_service(),
        }
    }
}

/// Has a child's stderr show up with `--log-level debug`.
fn logged(server: String, entry: Entry) -> Entry {
    entry.map_process(|process| {
        process.on_stderr(move |bytes| {
            tracing::debug!(server, stderr = String::from_utf8_lossy(bytes).trim_end());
        })
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let flags = Flags::read();
    let client = Client::builder("gateway", env!("CARGO_PKG_VERSION")).for_proxy(flags.callers());
    let upstream = match flags.config {
        Some(file) => {
            let oauth = flags.target.login.oauth("Tenon gateway")?;
            Upstream::Merged(
                Box::new(oauth.into_iter().fold(Servers::read(file)?, Servers::oauth)),
                flags.rules,
            )
        }
        None => Upstream::Single(flags.target.server("Tenon gateway")?),
    };
    let started = Arc::<OnceLock<_>>::default();
    let gateway = Gateway { client: flags.target.pin(client), upstream, started: started.clone() };
    let served = mcp_transport::run(gateway).args(flags.for_run).await;
    // Without this the children would be killed, with no time to tidy up.
    match started.get() {
        Some(Started::Host(host)) => host.close().await,
        Some(Started::Client(client)) => client.close().await,
        None => {}
    }
    Ok(served?)
}

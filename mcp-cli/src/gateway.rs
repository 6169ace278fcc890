//! `tenon gateway`: all servers of an `mcpServers` file as one, or one server on another transport.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use mcp_core::{
    BuildError, IntoService, Service,
    client::{Client, ClientBuilder, Host, Proxy},
};
use mcp_transport::connect::{Entry, Servers};
use wildmatch::WildMatch;

use crate::{
    mistake,
    serving::Serving,
    target::{Target, WAYS},
};

const CLIENT_NAME: &str = "Tenon gateway";

/// Serve the servers of an mcpServers file as one, or a single server on another transport
///
/// A file's tools and prompts are named SERVER__NAME. A single server keeps its own names.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon gateway --config mcp.json --deny 'notes__delete,files__write_*'
  tenon gateway --http 8080 -- python server.py
  tenon gateway --url https://example.com/mcp")]
pub struct Gateway {
    #[command(flatten)]
    rules: Rules,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    serving: Serving,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["url", "command", "server"])]
struct Rules {
    /// Offer only these tools, such as notes__search,files__read_*
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = pattern)]
    allow: Vec<WildMatch>,
    /// Never offer these tools, even if they are allowed
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = pattern)]
    deny: Vec<WildMatch>,
}

impl Rules {
    /// A pattern can match the name under which a tool is listed, or its full `server__name`.
    fn allow(&self, names: [&str; 2]) -> bool {
        let matches = |pattern: &WildMatch| names.iter().any(|name| pattern.matches(name));
        let is_in = |list: &[WildMatch]| list.iter().any(matches);
        (self.allow.is_empty() || is_in(&self.allow)) && !is_in(&self.deny)
    }
}

/// A name without its server would match nothing, and so deny nothing.
fn pattern(text: &str) -> Result<WildMatch, String> {
    let text = text.trim();
    if text.contains("__") || text.contains('*') {
        Ok(WildMatch::new(text))
    } else {
        Err(format!("write SERVER__{text}, or *__{text} for that tool of any server"))
    }
}

impl Gateway {
    pub async fn run(self) -> Result<()> {
        let Self { rules, target, serving } = self;
        let upstream = match target.servers(CLIENT_NAME)? {
            Some(servers) if target.server.is_none() => Upstream::Merged(Box::new(servers), rules),
            _ => Upstream::Single(target.entry(CLIENT_NAME)?.ok_or_else(|| mistake(WAYS))?),
        };
        let client = Client::builder("gateway", env!("CARGO_PKG_VERSION"));
        let client = target.pin(client.for_proxy(serving.callers()));
        let started = Arc::<OnceLock<_>>::default();
        let gateway = Lazy { client, upstream, started: started.clone() };
        let served = mcp_transport::run(gateway).args(serving.0).await;
        // Without this the children would be killed, with no time to tidy up.
        match started.get() {
            Some(Started::Host(host)) => host.close().await,
            Some(Started::Client(client)) => client.close().await,
            None => {}
        }
        Ok(served?)
    }
}

/// Starts its servers once `run` has accepted its flags and set up the log.
struct Lazy {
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

impl IntoService for Lazy {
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

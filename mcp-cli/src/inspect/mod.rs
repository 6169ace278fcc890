//! The commands that connect to a server as its client.

mod arguments;
mod context_size;
mod doctor;
mod elicitation;
mod lists;
mod results;
mod session;
mod snapshot;

use std::path::PathBuf;

use anyhow::Result;
use mcp_core::client::Client;
use mcp_transport::connect::{Http, Revocation};

pub use self::session::{explain, unless_interrupted};
use self::{
    arguments::Arguments,
    doctor::Noise,
    lists::List,
    results::show,
    session::{CLIENT_NAME, Connection},
};
use crate::{mistake, target::Target, terminal::Terminal};

#[derive(clap::Subcommand)]
pub enum Inspect {
    /// List what a server offers
    #[command(after_help = "Examples:
  tenon list
  tenon list tools -- npx -y @modelcontextprotocol/server-everything
  tenon list --config .mcp.json --server notes")]
    List {
        /// Only this list. With --json the default is the tools
        kind: Option<List>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Call a tool
    #[command(after_help = "Examples:
  tenon call add a=1 b=2
  tenon call search query=flour tags=bread tags=cake --url http://127.0.0.1:8080/mcp
  tenon call add '{\"a\": 1, \"b\": 2}' -- python server.py")]
    Call {
        /// The tool's name
        tool: String,
        /// KEY=VALUE pairs, typed by the tool's schema, or one JSON object
        arguments: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Read a resource
    #[command(after_help = "Example:\n  tenon read note://1 -- ./notes")]
    Read {
        /// The resource's URI
        uri: String,
        #[command(flatten)]
        connection: Connection,
    },
    /// Get a prompt
    #[command(after_help = "Example:\n  tenon prompt solve 'problem=What is 6 times 7?'")]
    Prompt {
        /// The prompt's name
        name: String,
        /// KEY=VALUE pairs, or one JSON object of strings
        arguments: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Say why a server does not connect, which schemas break which host, and what its tools cost
    #[command(after_help = "Examples:
  tenon doctor -- /path/to/my-server
  tenon doctor --url http://127.0.0.1:8080/mcp")]
    Doctor(Connection),
    /// Print a server's catalog in a stable form, to commit
    #[command(after_help = "Example:\n  tenon snapshot -- ./my-server > catalog.json")]
    Snapshot(Connection),
    /// Say what has changed since a snapshot
    ///
    /// The exit code is 1 if a caller could break, and 2 if the catalogs could not be compared.
    #[command(after_help = "Example:\n  tenon diff catalog.json -- ./my-server")]
    Diff {
        /// A file that `tenon snapshot` has written
        file: PathBuf,
        #[command(flatten)]
        connection: Connection,
    },
    /// Revoke and forget the tokens that --login has kept for a server
    #[command(after_help = "Example:\n  tenon logout --url https://example.com/mcp")]
    Logout(Target),
}

impl Inspect {
    pub async fn run(self, terminal: &Terminal) -> Result<()> {
        match self {
            Self::List { kind, connection } => {
                connection
                    .run(terminal, async |client| lists::show(client, kind, terminal).await)
                    .await
            }
            Self::Call { tool, arguments, connection } => {
                let arguments = Arguments::parse(&arguments)?;
                let call = async |client: &Client| {
                    let arguments = arguments.for_tool(&tool, client).await?;
                    show(client.call_tool(&tool, arguments), results::of_tool, terminal).await
                };
                connection.run(terminal, call).await
            }
            Self::Read { uri, connection } => {
                let read = async |client: &Client| {
                    show(client.read_resource(&uri), results::of_resource, terminal).await
                };
                connection.run(terminal, read).await
            }
            Self::Prompt { name, arguments, connection } => {
                let arguments = Arguments::parse(&arguments)?.for_prompt()?;
                let get = async |client: &Client| {
                    show(client.get_prompt(&name, arguments), results::of_prompt, terminal).await
                };
                connection.run(terminal, get).await
            }
            Self::Doctor(mut connection) => {
                let noise = Noise::default();
                connection.timeout.get_or_insert(15);
                connection.noise = noise.clone();
                connection
                    .run(terminal, async |client| doctor::examine(client, &noise, terminal).await)
                    .await
            }
            Self::Snapshot(connection) => connection.run(terminal, snapshot::print).await,
            Self::Diff { file, connection } => snapshot::diff(&file, connection, terminal).await,
            Self::Logout(mut target) => {
                target.login.assume_login();
                let mut server = None;
                if let Some(entry) = target.entry(CLIENT_NAME)? {
                    let _same = entry.map_http(|http| server.insert(http).clone());
                }
                let server = server.ok_or_else(|| mistake("`logout` needs a server at a URL"))?;
                log_out(&server, terminal).await
            }
        }
    }
}

async fn log_out(server: &Http, terminal: &Terminal) -> Result<()> {
    let forgotten = "the login is forgotten, but its tokens are not revoked";
    terminal.note(&match server.log_out_with_report().await? {
        Revocation::NoTokens => "no tokens were kept for this server and client".to_owned(),
        Revocation::Unsupported => format!("{forgotten}: the issuer does not offer that"),
        Revocation::Failed(cause) => format!("{forgotten}: {cause}"),
        _ => return Ok(()),
    });
    Ok(())
}

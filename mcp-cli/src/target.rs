//! The flags that name a server to connect to.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use mcp_core::{Revision, client::ClientBuilder};
use mcp_transport::connect::{Entry, Http, Process, Servers};

use crate::{login::Login, mistake};

/// The ways to name a server, for an error's text.
pub const WAYS: &str = "name a server with `--url URL`, `--config FILE` or `-- COMMAND…`";

#[derive(clap::Args)]
#[command(next_help_heading = "Server", group = clap::ArgGroup::new("place"))]
pub struct Target {
    /// The server's URL, on Streamable HTTP or HTTP+SSE
    #[arg(long, group = "place")]
    url: Option<String>,
    /// A header to send to that URL
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url")]
    headers: Vec<String>,
    /// An mcpServers file, such as .mcp.json or .vscode/mcp.json
    #[arg(long, value_name = "FILE", group = "place")]
    config: Option<PathBuf>,
    /// One server of that file
    #[arg(long, value_name = "NAME", requires = "config", conflicts_with_all = ["url", "command"])]
    pub server: Option<String>,
    /// The only protocol revision to speak with the server, such as 2025-11-25
    #[arg(long)]
    revision: Option<Revision>,
    /// The program that serves stdio, with its arguments
    #[arg(last = true, group = "place")]
    command: Vec<OsString>,
    #[command(flatten)]
    pub login: Login,
}

impl Target {
    /// Returns the servers of `--config`. `client` is what a login page calls this program.
    pub fn servers(&self, client: &str) -> Result<Option<Servers>> {
        let Some(file) = &self.config else { return Ok(None) };
        let servers = Servers::read(file)?;
        Ok(Some(self.login.oauth(client)?.into_iter().fold(servers, Servers::oauth)))
    }

    /// Returns the one server that the flags name, if they name any.
    pub fn entry(&self, client: &str) -> Result<Option<Entry>> {
        if let Some(servers) = self.servers(client)? {
            return self.choose(&servers).map(Some);
        }
        let Some(url) = &self.url else {
            let process = |(program, args)| Entry::Process(Process::new(program).args(args));
            return Ok(self.command.split_first().map(process));
        };
        let mut http = self.login.oauth(client)?.into_iter().fold(Http::new(url), Http::oauth);
        for header in &self.headers {
            let (name, value) = split_header(header)?;
            http = http.header(name, value);
        }
        Ok(Some(Entry::Http(http)))
    }

    fn choose(&self, servers: &Servers) -> Result<Entry> {
        let is_wanted = |name: &str| self.server.as_ref().is_none_or(|wanted| wanted == name);
        let found: Vec<_> = servers.iter().filter(|(name, _)| is_wanted(name)).collect();
        if let [(_, entry)] = found[..] {
            return Ok(entry.clone());
        }
        let names: Vec<_> = servers.iter().map(|(name, _)| format!("`{name}`")).collect();
        Err(mistake(match names.is_empty() {
            true => "the file has no server that is enabled".to_owned(),
            false => format!("give `--server` one of the file's servers: {}", names.join(", ")),
        }))
    }

    pub fn pin(&self, client: ClientBuilder) -> ClientBuilder {
        self.revision.into_iter().fold(client, ClientBuilder::revision)
    }
}

/// This is not left to clap, whose error would repeat the header and any key in it.
pub fn split_header(header: &str) -> Result<(&str, &str)> {
    let parts = header.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
    parts.ok_or_else(|| mistake("write each `--header` as 'NAME: VALUE'"))
}

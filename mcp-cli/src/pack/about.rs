//! What a bundle says about its server, from the flags, the Cargo manifest and the server itself.

use std::{path::Path, time::Duration};

use anyhow::{Result, anyhow};
use cargo_metadata::Package;
use mcp_core::{
    client::{Client, ClientError},
    model::{Implementation, ToolInfo},
};
use mcp_transport::connect::Process;

use crate::{inspect::unless_interrupted, mistake};

#[derive(clap::Args)]
pub struct Given {
    /// Who made the server [default: the first of the manifest's authors]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// The bundle's name
    #[arg(long)]
    name: Option<String>,
    /// The bundle's version
    #[arg(long)]
    version: Option<String>,
    /// What the server does, in a sentence
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

pub struct About {
    pub name: String,
    pub title: Option<String>,
    pub version: String,
    pub description: String,
    pub author: String,
    pub homepage: Option<String>,
    pub repository: Option<String>,
    pub license: Option<String>,
    pub keywords: Vec<String>,
}

/// What the server has said. It is empty if the server was not run.
#[derive(Default)]
pub struct Probe {
    identity: Option<Implementation>,
    pub tools: Vec<ToolInfo>,
    pub has_fixed_tools: bool,
    pub has_prompts: bool,
}

impl Given {
    pub fn author(&self, package: Option<&Package>) -> Result<String> {
        // Cargo's authors look like `Ada Lovelace <ada@example.com>`.
        let of_package = || package?.authors.first()?.split('<').next();
        let author = self.author.as_deref().or_else(of_package).map(str::trim);
        let author = author.filter(|author| !author.is_empty());
        Ok(author.ok_or_else(|| mistake("a bundle needs an author; give `--author NAME`"))?.into())
    }
}

impl About {
    pub fn new(given: Given, package: Option<&Package>, probe: &Probe) -> Result<Self> {
        let author = given.author(package)?;
        let server = probe.identity.as_ref();
        let needed = |flag, found: Option<String>| {
            let found = found.filter(|text| !text.trim().is_empty());
            found.ok_or_else(|| {
                mistake(format!("the server's {flag} is not known; give `--{flag}`"))
            })
        };
        let name = given.name.or_else(|| Some(package?.name.to_string()));
        let name = needed("name", name.or_else(|| Some(server?.name.clone())))?;
        let version = given.version.or_else(|| Some(package?.version.to_string()));
        let version = needed("version", version.or_else(|| Some(server?.version.clone())))?;
        let description = (given.description)
            .or_else(|| package?.description.clone())
            .or_else(|| server?.description.clone())
            .unwrap_or_else(|| format!("The MCP server {name}"));
        // The name is that of files too.
        let safe = |it: char| if it.is_ascii_alphanumeric() || it == '_' { it } else { '-' };
        Ok(Self {
            name: name.chars().map(safe).collect(),
            title: server.and_then(|server| server.title.clone()),
            version,
            description: Vec::from_iter(description.split_whitespace()).join(" "),
            author,
            homepage: package.and_then(|package| package.homepage.clone()),
            repository: package.and_then(|package| package.repository.clone()),
            license: package.and_then(|package| package.license.clone()),
            keywords: package.map(|package| package.keywords.clone()).unwrap_or_default(),
        })
    }
}

impl Probe {
    /// Runs the server in an empty folder, as a host would, so that it leaves no file behind.
    pub async fn of(binary: &Path, args: &[String]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let client = Client::builder("tenon", env!("CARGO_PKG_VERSION"))
            .idle_timeout(Duration::from_secs(15))
            .retries(0)
            .connect_lazily(Process::new(binary).args(args).current_dir(folder.path()));
        let failure = |error| {
            anyhow!("the server does not work here: {error}; `--no-run` packs it all the same")
        };
        let probe = unless_interrupted(async { Self::ask(&client).await.map_err(failure) }).await;
        client.close().await;
        probe
    }

    async fn ask(client: &Client) -> Result<Self, ClientError> {
        let info = client.server_info().await?;
        let has = |path: &[&str]| info.capabilities.has(path);
        Ok(Self {
            tools: if has(&["tools"]) { client.tools().into_vec().await? } else { Vec::new() },
            has_fixed_tools: !has(&["tools", "listChanged"]),
            has_prompts: has(&["prompts"]),
            identity: info.identity,
        })
    }
}

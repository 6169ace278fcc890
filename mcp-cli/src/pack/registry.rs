//! The `server.json` that lists a server in the MCP registry.

use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::Package;
use serde_json::{Value, json};

use super::{
    Variable,
    bundle::{Bundle, without_empty},
};
use crate::{files::TextFile, mistake, terminal::Terminal};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
const LONGEST_DESCRIPTION: usize = 100;

#[derive(clap::Args)]
#[command(next_help_heading = "Registry")]
pub struct Registry {
    /// Also write the registry's listing
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "server.json")]
    server_json: Option<PathBuf>,
    /// The name there [default: io.github.OWNER/NAME, by the manifest's repository]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "server_json")]
    registry_name: Option<String>,
    /// Where you will publish the bundle. Without it, only the crate is listed
    #[arg(long, value_name = "URL", requires = "server_json")]
    bundle_url: Option<url::Url>,
}

impl Registry {
    /// Returns the listing and its file, if one is wanted. `digest` is the bundle's SHA-256.
    pub fn listing(
        self,
        bundle: &Bundle,
        package: Option<&Package>,
        digest: &str,
        terminal: &Terminal,
    ) -> Result<Option<(PathBuf, Value)>> {
        let Some(path) = self.server_json else { return Ok(None) };
        let about = bundle.about;
        let on_github = about.repository.as_ref().and_then(|url| {
            Some((url, url.strip_prefix("https://github.com/")?.split_once('/')?.0))
        });
        let by_owner = on_github.map(|(_, owner)| format!("io.github.{owner}/{}", about.name));
        let name = self.registry_name.or(by_owner).filter(|name| is_registry_name(name));
        let name = name.ok_or_else(|| {
            mistake(format!("give `--registry-name` a name such as io.github.YOU/{}", about.name))
        })?;
        if about.description.chars().count() > LONGEST_DESCRIPTION {
            return Err(mistake(format!(
                "the registry takes a description of at most {LONGEST_DESCRIPTION} characters; give a shorter `--description`"
            )));
        }

        let mut packages = Vec::new();
        let may_publish = |it: &&Package| it.publish.as_ref().is_none_or(|to| !to.is_empty());
        if let Some(package) = package.filter(may_publish) {
            check_readme(package, &name, terminal)?;
            let args = bundle.args.iter().map(|arg| json!({ "type": "positional", "value": arg }));
            let variables = bundle.variables.iter().map(|Variable { name, is_secret }| {
                json!({ "name": name, "isRequired": true, "isSecret": is_secret })
            });
            packages.push(without_empty(json!({
                "registryType": "cargo",
                "identifier": package.name,
                "version": package.version,
                "transport": { "type": "stdio" },
                "packageArguments": Value::from_iter(args),
                "environmentVariables": Value::from_iter(variables),
            })));
        }
        packages.extend(self.bundle_url.map(|url| {
            json!({
                "registryType": "mcpb",
                "identifier": url.as_str(),
                "fileSha256": digest,
                "transport": { "type": "stdio" },
            })
        }));
        if packages.is_empty() {
            return Err(mistake("there is no crate to list; give the bundle's `--bundle-url`"));
        }
        let listing = json!({
            "$schema": SCHEMA,
            "name": name,
            "title": about.title,
            "description": about.description,
            "version": about.version,
            "websiteUrl": about.homepage,
            "repository": on_github.map(|(url, _)| json!({ "url": url, "source": "github" })),
            "packages": packages,
        });
        Ok(Some((path, without_empty(listing))))
    }
}

fn is_registry_name(name: &str) -> bool {
    let is_of = |part: &str, others: &str| {
        !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
    };
    let parts = name.split_once('/').filter(|_| name.len() <= 200);
    parts.is_some_and(|(namespace, server)| is_of(namespace, ".-") && is_of(server, "._-"))
}

/// The registry takes a crate as the publisher's own if its rendered README shows the name.
fn check_readme(package: &Package, name: &str, terminal: &Terminal) -> Result<()> {
    let readme = package.readme().map(|path| TextFile::read(path.as_ref())).transpose()?;
    let text = readme.flatten().unwrap_or_default().text;
    // Each piece starts inside a comment, so the first needs an end of one.
    let text = format!("-->{text}");
    let visible = text.split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1));
    let line = format!("mcp-name: {name}");
    if !visible.into_iter().any(|piece| piece.contains(&line)) {
        terminal.warn(&format!(
            "before you publish the crate, put `{line}` into its README, outside any comment"
        ));
    }
    Ok(())
}

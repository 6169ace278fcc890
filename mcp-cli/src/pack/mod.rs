//! `tenon pack`: makes an MCP bundle, and the registry's `server.json`.

mod about;
mod bundle;
mod registry;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use sha2::{Digest, Sha256};

use self::{
    about::{About, Given, Probe},
    bundle::{Bundle, Platform},
    registry::Registry,
};
use crate::{
    cargo::{self, Profile, Project},
    files::{self, Readers},
    mistake,
    terminal::{Terminal, print_json},
};

/// Make a .mcpb bundle, which a host such as Claude Desktop installs with one click
///
/// Without a binary, it builds the Cargo project. What the flags leave out comes from Cargo.toml,
/// or else from the server itself. A bundle runs on the system that its binary is for.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon pack --output my-server.mcpb --author 'Ada Lovelace'
  tenon pack --output notes.mcpb --author Ada --secret API_KEY -- ./notes --read-only
  tenon pack --server-json --registry-name io.github.ada/notes")]
pub struct Pack {
    /// The bundle's file [default: NAME.mcpb]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    /// A variable that the host asks the user for
    #[arg(long, value_name = "NAME", value_parser = variable)]
    env: Vec<String>,
    /// The same, but the host hides the value and stores it safely
    #[arg(long, value_name = "NAME", value_parser = variable)]
    secret: Vec<String>,
    /// Do not start the server to check it and to list its tools
    #[arg(long)]
    no_run: bool,
    /// A self-contained program that serves stdio, with its arguments
    #[arg(last = true, value_name = "BINARY")]
    command: Vec<String>,
    #[command(flatten)]
    registry: Registry,
    #[command(flatten)]
    project: Project,
}

/// A variable that the user gives the server.
pub struct Variable {
    name: String,
    is_secret: bool,
}

/// Only a name is taken, so that no value can end up in a bundle.
fn variable(name: &str) -> Result<String, &'static str> {
    let is_name =
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_name
        .then(|| name.to_owned())
        .ok_or("give only the variable's name; the user gives its value")
}

impl Pack {
    pub async fn run(self, terminal: &Terminal) -> Result<()> {
        let (binary, package) = self.binary().await?;
        let args = self.command.get(1..).unwrap_or_default();
        let bytes =
            fs::read(&binary).with_context(|| format!("cannot read {}", binary.display()))?;
        let platform = Platform::of(&bytes).with_context(|| {
            format!("{} is no executable; `mcpb pack` bundles Python and Node", binary.display())
        })?;
        let mut probe = Probe::default();
        if platform.is_this_one() && !self.no_run {
            terminal.spin("Asking the server for its tools");
            probe = Probe::of(&binary, args).await?;
        }
        let about = About::new(self.given, package.as_ref(), &probe)?;
        let named = |names: Vec<String>, is_secret| {
            names.into_iter().map(move |name| Variable { name, is_secret })
        };
        let variables: Vec<_> = named(self.env, false).chain(named(self.secret, true)).collect();

        terminal.spin("Compressing");
        let bundle = Bundle { about: &about, platform, args, variables: &variables, probe: &probe };
        let archive = bundle.archive(&bytes)?;
        let digest: String =
            Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
        terminal.clear();
        let listing = self.registry.listing(&bundle, package.as_ref(), &digest, terminal)?;

        let output = self.output.unwrap_or_else(|| format!("{}.mcpb", about.name).into());
        if dunce::canonicalize(&output).ok() == Some(dunce::canonicalize(&binary)?) {
            return Err(mistake("`--output` would overwrite the binary"));
        }
        files::replace(&output, &archive, Readers::Usual)?;
        if let Some((path, listing)) = &listing {
            files::replace(path, format!("{listing:#}\n").as_bytes(), Readers::Usual)?;
        }
        let listing = listing.map(|(path, _)| path.display().to_string());
        if terminal.wants_json {
            let (bundle, bytes) = (output.display().to_string(), archive.len());
            return print_json(
                &json!({ "bundle": bundle, "bytes": bytes, "sha256": digest, "serverJson": listing }),
            );
        }
        let About { name, version, .. } = &about;
        let systems = platform.names().join(" and ");
        terminal.note(&format!("Packed {name} {version} for {systems} into {}.", output.display()));
        if let Some(listing) = listing {
            terminal.note(&format!("Wrote {listing}, for `mcp-publisher publish`."));
        }
        Ok(())
    }

    /// Returns the binary, and the Cargo package that it belongs to.
    async fn binary(&self) -> Result<(PathBuf, Option<cargo_metadata::Package>)> {
        let manifest = self.project.manifest("name a program with `-- BINARY`");
        let Some((binary, args)) = self.command.split_first() else {
            let program = self.project.program(&manifest?).await?;
            // A missing flag is better found before a long build.
            self.given.author(Some(&program.package))?;
            return Ok((program.executable(Profile::Release).await?, Some(program.package)));
        };
        if !Path::new(binary).is_file() {
            return Err(mistake(format!(
                "there is no file `{binary}`; give the path of a self-contained program"
            )));
        }
        if let Some(file) = args.iter().find(|arg| Path::new(arg).is_file()) {
            return Err(anyhow!(
                "the bundle would lack the file `{file}`; it holds only the binary"
            ));
        }
        // A binary of the project, such as a build for another system, is described by its package.
        let metadata = match manifest {
            Ok(manifest) => cargo::metadata(&manifest).await.ok(),
            Err(error) if self.project.is_named() => return Err(error),
            Err(_) => None,
        };
        let name = Path::new(binary).file_stem().unwrap_or_default();
        let package = metadata.into_iter().flat_map(|it| it.packages).find(|package| {
            package.targets.iter().any(|target| target.is_bin() && *target.name == *name)
        });
        Ok((files::absolute(binary.as_ref())?, package))
    }
}

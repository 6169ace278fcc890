//! `tenon new`: makes a project.

mod source;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, table, value};

use self::source::Source;
use crate::{
    cargo, files, mistake,
    terminal::{Terminal, print_json},
};

/// Make a project with a tool, a test, a release profile and a README
///
/// By default it depends on the source that this `tenon` was built from.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon new my-server
  tenon new my-server --tenon-path ../tenon")]
pub struct New {
    /// The new folder, whose name is the package's
    name: PathBuf,
    /// Depend on this checkout of Tenon
    #[arg(long, value_name = "DIR")]
    tenon_path: Option<PathBuf>,
    /// Depend on this git repository of Tenon
    #[arg(long, value_name = "URL", conflicts_with = "tenon_path")]
    tenon_git: Option<String>,
}

impl New {
    pub async fn run(self, terminal: &Terminal) -> Result<()> {
        let source = match (&self.tenon_path, &self.tenon_git) {
            (Some(checkout), _) => Source::checkout(checkout)?,
            (_, Some(url)) => Source::git(url)?,
            _ => Source::of_this_program()?,
        };
        let folder = files::absolute(&self.name)?;
        if folder.symlink_metadata().is_ok() {
            return Err(mistake(format!("{} exists; choose another name", folder.display())));
        }
        // Cargo checks the name, and sets up git and a workspace's members.
        let flags = ["new", "--quiet", "--bin", "--edition=2024"];
        cargo::output(cargo::command()?.args(flags).arg(&folder)).await?;

        let path = folder.join("Cargo.toml");
        let mut manifest: DocumentMut = fs::read_to_string(&path)?.parse()?;
        let name = manifest["package"]["name"].as_str().context("the package has no name")?;
        let name = name.to_owned();
        complete(&mut manifest, &source)?;
        fs::write(path, manifest.to_string())?;
        fs::write(folder.join("src").join("main.rs"), include_str!("template/main.rs"))?;
        let readme = include_str!("template/README.md").replace("{name}", &name);
        fs::write(folder.join("README.md"), readme)?;

        if terminal.wants_json {
            return print_json(&json!({ "name": name, "path": files::as_text(&folder)? }));
        }
        terminal.note(&format!("Created `{name}`. In {}, try:", self.name.display()));
        terminal.note("  tenon call add a=1 b=2");
        terminal.note("  tenon install claude-code -- tenon dev");
        Ok(())
    }
}

/// Adds to the manifest that Cargo has written.
fn complete(manifest: &mut DocumentMut, source: &Source) -> Result<()> {
    let with_features = |mut dependency: InlineTable, features: &[&str]| {
        dependency.insert("features", Array::from_iter(features.iter().copied()).into());
        value(dependency)
    };
    let transport = source.dependency("mcp-transport")?;
    let tokio = InlineTable::from_iter([("version", "1")]);
    manifest["dependencies"]["tenon-mcp-core"] = value(source.dependency("mcp-core")?);
    manifest["dependencies"]["tenon-mcp-transport"] = value(transport.clone());
    manifest["dependencies"]["tokio"] = with_features(tokio, &["macros", "rt-multi-thread"]);
    manifest["dev-dependencies"] = table();
    manifest["dev-dependencies"]["tenon-mcp-transport"] = with_features(transport, &["testing"]);

    let heading = || {
        let mut table = Table::new();
        table.set_implicit(true);
        Item::Table(table)
    };
    let mut profiles = heading();
    profiles["dev"] = heading();
    profiles["dev"]["package"] = heading();
    let mut of_dependencies = Table::new();
    of_dependencies
        .decor_mut()
        .set_prefix("\n# Each rebuild links less, and is about a quarter quicker.\n");
    of_dependencies["debug"] = value(false);
    profiles["dev"]["package"]["*"] = Item::Table(of_dependencies);
    profiles["release"] = table();
    profiles["release"]["lto"] = value("thin");
    profiles["release"]["strip"] = value(true);
    manifest["profile"] = profiles;
    Ok(())
}

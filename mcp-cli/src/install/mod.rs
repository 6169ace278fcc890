//! `tenon install` and `tenon uninstall`: change one entry of a host's file.

mod hosts;
mod json;
mod launch;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::{hosts::Host, launch::Launch};
use crate::{
    cargo::Project,
    files::{self, Readers, TextFile},
    mistake,
    terminal::{self, Terminal},
};

/// Add a server to a host, with absolute paths
///
/// Only the server's entry changes. Without a command, it is the Cargo project's release build.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon install claude-code -- tenon dev
  tenon install codex --name notes --env NOTES_DB=/data/notes.db -- ./target/release/notes
  tenon install cursor --name weather --dry-run -- python server.py")]
pub struct Install {
    #[command(flatten)]
    place: Place,
    /// The server's name in the host [default: that of the Cargo project's program]
    #[arg(long)]
    name: Option<String>,
    /// A variable for the server. Without a value, yours is copied into the file
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The program that serves stdio, with its arguments
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    cargo: Project,
}

/// Remove a server from a host
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tenon uninstall claude-code --name my-server")]
pub struct Uninstall {
    #[command(flatten)]
    place: Place,
    /// The server's name in the host
    #[arg(long)]
    name: String,
}

#[derive(clap::Args)]
struct Place {
    /// The host. For VS Code the file is the workspace's, and for the others the user's
    host: Host,
    /// Change the host's file in the current folder, and not the user's
    #[arg(long)]
    project: bool,
    /// Change this file
    #[arg(long, conflicts_with = "project")]
    file: Option<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// A file's new text, and whether the file had the entry before.
struct Edited {
    text: String,
    had_entry: bool,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Added,
    Updated,
    Removed,
    Unchanged,
}

impl Install {
    pub async fn run(self, terminal: &Terminal) -> Result<()> {
        let Self { place, name, env, command, cargo } = self;
        let path = place.path()?;
        let mut launch = Launch::new(command, &cargo, place.dry_run, terminal).await?;
        launch.set_variables(&env)?;
        let name = name.or(launch.name.take());
        let name = name.ok_or_else(|| mistake("give the server a name, with `--name`"))?;
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(mistake("hosts take only letters, digits, `_` and `-` in a `--name`"));
        }
        let entry = place.host.entry(&launch);
        let outcome = place.edit(&path, |text| match place.host.json_list() {
            Some(list) => json::set(text, list, &name, &entry, &launch.env),
            None => toml::set(text, &name, &entry, &launch.env),
        })?;
        if place.dry_run && !terminal.wants_json {
            // Variables are left out, since their values may be secrets.
            terminal::print(&format!("{:#}", json!({ &name: entry.members })))?;
        }
        place.report(outcome.unwrap_or(Outcome::Unchanged), &name, &path, terminal)
    }
}

impl Uninstall {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let Self { place, name } = self;
        let path = place.path()?;
        let outcome = place.edit(&path, |text| match place.host.json_list() {
            Some(list) => json::remove(text, list, &name),
            None => toml::remove(text, &name),
        })?;
        let outcome = outcome.map_or(Outcome::Unchanged, |_| Outcome::Removed);
        if outcome == Outcome::Unchanged && !terminal.wants_json {
            terminal.warn(&format!("{} has no server `{name}`.", path.display()));
            return Ok(());
        }
        place.report(outcome, &name, &path, terminal)
    }
}

impl Place {
    fn path(&self) -> Result<PathBuf> {
        let path = match &self.file {
            Some(file) => file.clone(),
            None if self.project => self.host.project_file()?,
            None => self.host.user_file()?,
        };
        Ok(files::absolute(&path)?)
    }

    /// Applies `change` to the file. Returns `None` if that changes nothing.
    fn edit(
        &self,
        path: &Path,
        change: impl FnOnce(&str) -> Result<Edited>,
    ) -> Result<Option<Outcome>> {
        let old = TextFile::read(path)?.unwrap_or_default();
        let Edited { text, had_entry } = change(&old.text)
            .with_context(|| format!("{} is left as it is; mend it first", path.display()))?;
        if text == old.text {
            return Ok(None);
        }
        if !self.dry_run {
            // A running host writes its file too, and takes no lock that could be shared.
            let is_as_read = TextFile::read(path)?.unwrap_or_default() == old;
            ensure!(is_as_read, "{} has just changed; try again", path.display());
            files::replace(path, &old.encode(&text), Readers::Owner)?;
        }
        Ok(Some(if had_entry { Outcome::Updated } else { Outcome::Added }))
    }

    fn report(&self, outcome: Outcome, name: &str, path: &Path, terminal: &Terminal) -> Result<()> {
        let file = path.display().to_string();
        if terminal.wants_json {
            let dry_run = self.dry_run;
            let report =
                json!({ "name": name, "file": file, "outcome": outcome, "dryRun": dry_run });
            return terminal::print_json(&report);
        }
        let (done, to_do, preposition) = match outcome {
            Outcome::Added => ("Added", "add", "to"),
            Outcome::Updated => ("Updated", "update", "in"),
            Outcome::Removed => ("Removed", "remove", "from"),
            Outcome::Unchanged => {
                terminal.note(&format!("`{name}` is up to date in {file}."));
                return Ok(());
            }
        };
        terminal.note(&match self.dry_run {
            true => format!("Would {to_do} `{name}` {preposition} {file}."),
            false => format!("{done} `{name}` {preposition} {file}. {}", self.host.next_step()),
        });
        Ok(())
    }
}

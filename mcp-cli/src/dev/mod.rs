//! `tenon dev`: serves a project, and swaps the server behind the connection on each change.

mod front;
mod generation;
mod pins;
mod recipe;
mod watch;

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use anyhow::Result;
use mcp_core::{Service, client::Client};

use self::{front::Front, recipe::Recipe, watch::Watcher};
use crate::{
    cargo::{Profile, Project},
    inspect::explain,
    serving::Serving,
    terminal::Terminal,
};

/// Serve a project to a host, and rebuild and swap the server on each change
///
/// Calls in flight finish on the old server. After a failed build the last good one goes on.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon install claude-code -- tenon dev
  tenon dev --manifest-path /path/to/my-server/Cargo.toml -- --read-only
  tenon dev --http 8080 -- python server.py")]
pub struct Dev {
    /// Restart when this file, or any file in this folder, changes [default: the code beside a command's script]
    #[arg(long, value_name = "PATH")]
    watch: Vec<PathBuf>,
    /// A server in any language, in the place of the Cargo project's; or flags for the latter
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    project: Project,
    /// Build with the release profile
    #[arg(long)]
    release: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Dev {
    /// The words after `--` are a command, unless they start with a flag or a project is named.
    /// Then they are the arguments of the project's server.
    fn has_command(&self) -> bool {
        let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        self.command.first().is_some_and(|word| !is_flag(word))
            && !self.project.is_named()
            && !self.release
    }

    pub fn into_project(self) -> Option<Project> {
        (!self.has_command()).then_some(self.project)
    }

    pub async fn run(mut self, terminal: &Terminal) -> Result<()> {
        let recipe = if self.has_command() {
            Recipe::Command { program: self.command.remove(0), args: self.command }
        } else {
            let manifest = self.project.manifest("name a server with `-- COMMAND…`")?;
            let profile = if self.release { Profile::Release } else { Profile::Debug };
            let (project, args) = (self.project, self.command);
            Recipe::Cargo { project, manifest, profile, args, started: None }
        };
        let watcher = Watcher::new(recipe.sources(), &self.watch)?;
        let client = Client::builder("tenon-dev", env!("CARGO_PKG_VERSION"));
        let front = Front::new(client.for_proxy(self.serving.callers()), recipe.memo().await)?;
        let front = Arc::new(front);

        let serving = mcp_transport::run(front.clone() as Arc<dyn Service>).args(self.serving.0);
        let outcome = tokio::select! {
            // A mistake in the flags ends the program before anything is built.
            biased;
            served = serving.into_future() => served.map_err(Into::into),
            failure = reload(recipe, watcher, &front, terminal) => failure,
            () = front.pins.expire() => Ok(()),
        };
        front.close().await;
        outcome
    }
}

/// Builds and swaps, now and after each change. It ends only if files can no longer be watched.
async fn reload(
    mut recipe: Recipe,
    mut watcher: Watcher,
    front: &Front,
    terminal: &Terminal,
) -> Result<()> {
    let mut must_restart = true;
    loop {
        let swapped = async {
            let Some(server) = recipe.prepare(must_restart, &mut watcher).await? else {
                return Ok(false);
            };
            must_restart = true;
            front.swap_to(server).await.map(|()| true)
        };
        match swapped.await {
            Ok(true) => {
                must_restart = false;
                terminal.note("tenon dev: serving the new version");
            }
            Ok(false) => front.report(None),
            Err(error) => {
                let cause = explain(&error);
                // The compiler's errors are on stderr already.
                if !error.is::<recipe::BuildFailed>() {
                    terminal.error(&cause);
                }
                terminal.note(match front.is_serving() {
                    true => "tenon dev: the last good version goes on until the next change",
                    false => "tenon dev: nothing is served until the next change",
                });
                front.report(Some(cause));
            }
        }
        must_restart |= watcher.changed().await?.needs_restart;
    }
}

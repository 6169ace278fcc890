//! How to get from the files on disk to a server that can be started.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use mcp_transport::connect::Process;
use tempfile::TempDir;

use super::watch::{Sources, Watcher};
use crate::{
    cargo::{self, Profile, Project},
    files, terminal,
};

pub enum Recipe {
    Cargo {
        project: Project,
        manifest: PathBuf,
        profile: Profile,
        args: Vec<OsString>,
        /// When the executable that was last started was written.
        started: Option<SystemTime>,
    },
    Command {
        program: OsString,
        args: Vec<OsString>,
    },
}

/// A server that is ready to be started.
pub struct Prepared {
    pub process: Process,
    /// The folder with a copy of its executable, which is removed with this.
    pub copy: Option<TempDir>,
}

/// What the host can be told before the first server runs.
pub enum Memo {
    /// The file that keeps the last server's description, for the next run.
    File(PathBuf),
    /// Nothing, and the server starts with no build, so a handshake can wait a moment for it.
    NoBuild,
    None,
}

/// The compiler's errors.
#[derive(Debug, thiserror::Error)]
#[error("The build has failed.\n\n{0}")]
pub struct BuildFailed(String);

impl Recipe {
    pub fn sources(&self) -> Sources {
        match self {
            Self::Cargo { manifest, .. } => Sources::Package(cargo::folder_of(manifest).into()),
            Self::Command { program, args } => {
                let mut words = args.iter().chain([program]).map(Path::new);
                let script = words.find(|word| word.is_file());
                match script.and_then(|script| files::absolute(script).ok()) {
                    Some(script) => Sources::Script(script),
                    None => Sources::Folder(env::current_dir().unwrap_or_default()),
                }
            }
        }
    }

    pub async fn memo(&self) -> Memo {
        let Self::Cargo { project, manifest, .. } = self else { return Memo::NoBuild };
        // Cargo answers at once, unless rustup first installs the project's toolchain.
        let patience = Duration::from_secs(1);
        match tokio::time::timeout(patience, project.program(manifest)).await {
            Ok(Ok(program)) => Memo::File(
                program.target_folder.join("tenon-dev").join(format!("{}.json", program.name)),
            ),
            _ => Memo::None,
        }
    }

    /// Builds the server. Returns `None` if the one that runs is up to date.
    pub async fn prepare(
        &mut self,
        must_restart: bool,
        watcher: &mut Watcher,
    ) -> Result<Option<Prepared>> {
        let (process, copy) = match self {
            Self::Command { program, args } => (Process::new(&*program).args(&*args), None),
            Self::Cargo { project, manifest, profile, args, started } => {
                let program = project.program(manifest).await?;
                watcher.add_workspace(&program.workspace, &program.target_folder);
                let build = program.build(*profile).await?;
                watcher.add_packages(build.folders);
                let executable = build.outcome.map_err(BuildFailed)?;
                // Cargo's own word would not do: the user's `cargo build` may have come first.
                let written = fs::metadata(&executable)?.modified()?;
                if started.replace(written) == Some(written) && !must_restart {
                    return Ok(None);
                }
                let (executable, copy) = runnable(executable)?;
                // A host starts this program in any folder.
                (Process::new(executable).args(&*args).current_dir(program.folder()), copy)
            }
        };
        Ok(Some(Prepared { process: process.on_stderr(terminal::pass_on), copy }))
    }
}

/// Windows does not let the linker replace a program that is running, so a copy runs there.
fn runnable(executable: PathBuf) -> Result<(PathBuf, Option<TempDir>)> {
    let (true, Some(folder), Some(name)) =
        (cfg!(windows), executable.parent(), executable.file_name())
    else {
        return Ok((executable, None));
    };
    let folder = tempfile::Builder::new().prefix("tenon-dev-").tempdir_in(folder)?;
    let copy = folder.path().join(name);
    fs::copy(&executable, &copy)?;
    Ok((copy, Some(folder)))
}

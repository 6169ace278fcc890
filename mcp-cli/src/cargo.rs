//! Finds and builds the server of a Cargo project.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{
    Artifact, Message, Metadata, Package, TargetKind, diagnostic::DiagnosticLevel,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{files, mistake, terminal};

/// The flags that choose a program of a Cargo project.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Cargo project")]
pub struct Project {
    /// The project's Cargo.toml [default: that of the current folder]
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The package, in a workspace
    #[arg(long, short, value_name = "NAME")]
    package: Option<String>,
    /// The binary, if there are several
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// An example in the place of a binary
    #[arg(long, value_name = "NAME", conflicts_with = "bin")]
    example: Option<String>,
    /// Cargo features, with commas
    #[arg(long, short = 'F')]
    features: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

/// A binary or an example of a project.
pub struct Program {
    pub package: Package,
    pub name: String,
    pub target_folder: PathBuf,
    pub workspace: PathBuf,
    kind: TargetKind,
    features: Vec<String>,
}

pub struct Build {
    /// The executable, or else the compiler's errors.
    pub outcome: Result<PathBuf, String>,
    /// The folders of the local packages that the build has reached.
    pub folders: BTreeSet<PathBuf>,
}

/// Starts to set up a run of Cargo. A host's `PATH` often lacks it, so its own folder is tried too.
pub fn command() -> Result<Command> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo"))).unwrap_or_default();
    let cargo = which::which("cargo").or_else(|_| which::which(home.join("bin").join("cargo")));
    let cargo = cargo.ok().context("cannot find `cargo`; install Rust from https://rustup.rs")?;
    let mut command = Command::new(cargo);
    command.stdin(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

/// Runs a short command of Cargo's, and returns its stdout.
pub async fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().await.context("cannot start `cargo`")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), CargoError(errors.trim().to_owned()));
    Ok(output.stdout)
}

/// Cargo's own words, which take several lines.
#[derive(Debug, thiserror::Error)]
#[error("Cargo has failed")]
pub struct CargoError(pub String);

impl Project {
    pub fn is_named(&self) -> bool {
        let Self { manifest_path, package, bin, example, features } = self;
        manifest_path.is_some()
            || [package, bin, example].iter().any(|name| name.is_some())
            || !features.is_empty()
    }

    /// Returns the absolute path of the manifest. `otherwise` says how else to name a server.
    pub fn manifest(&self, otherwise: &str) -> Result<PathBuf> {
        let Some(given) = &self.manifest_path else {
            let here = env::current_dir()?;
            let mut manifests = here.ancestors().map(|folder| folder.join("Cargo.toml"));
            return manifests.find(|manifest| manifest.is_file()).ok_or_else(|| {
                mistake(format!(
                    "{} is not in a Cargo project; give `--manifest-path`, or {otherwise}",
                    here.display()
                ))
            });
        };
        let manifest = if given.is_dir() { given.join("Cargo.toml") } else { given.clone() };
        if !manifest.is_file() {
            return Err(mistake(format!("there is no file {}", manifest.display())));
        }
        Ok(files::absolute(&manifest)?)
    }

    /// Chooses the program as `cargo run` would.
    pub async fn program(&self, manifest: &Path) -> Result<Program> {
        let metadata = metadata(manifest).await?;
        let (kind, wanted) = match &self.example {
            Some(example) => (TargetKind::Example, Some(example)),
            None => (TargetKind::Bin, self.bin.as_ref()),
        };
        let mut packages = metadata.workspace_packages();
        match &self.package {
            Some(name) => packages.retain(|package| package.name.as_str() == name),
            None if wanted.is_some() => {}
            None => packages = metadata.workspace_default_packages(),
        }
        let mut found = Vec::new();
        for package in packages {
            let wanted = wanted.or(package.default_run.as_ref());
            let targets = package.targets.iter().filter(|target| target.kind.contains(&kind));
            let chosen = targets.filter(|target| wanted.is_none_or(|name| *name == target.name));
            found.extend(chosen.map(|target| (package, &target.name)));
        }
        let (package, name) = match found[..] {
            [only] => only,
            [] => bail!(
                "{} has no such program; check `--package`, `--bin` or `--example`",
                manifest.display()
            ),
            _ => {
                let names: Vec<_> = found.iter().map(|(_, name)| name.as_str()).collect();
                let names = names.join(", ");
                return Err(mistake(format!("choose with `--bin` or `--package` among {names}")));
            }
        };
        Ok(Program {
            package: package.clone(),
            name: name.clone(),
            target_folder: metadata.target_directory.clone().into(),
            workspace: metadata.workspace_root.clone().into(),
            kind,
            features: self.features.clone(),
        })
    }
}

/// Describes the workspace without its dependencies, which is quick and waits for no lock.
pub async fn metadata(manifest: &Path) -> Result<Metadata> {
    let mut command = command()?;
    command.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
    Ok(serde_json::from_slice(&output(command.current_dir(folder_of(manifest))).await?)?)
}

pub fn folder_of(manifest: &Path) -> &Path {
    manifest.parent().unwrap_or(manifest)
}

impl Program {
    pub fn folder(&self) -> &Path {
        folder_of(self.package.manifest_path.as_std_path())
    }

    /// Returns where a release build puts the executable, unless Cargo is given another target.
    pub fn usual_release_path(&self) -> PathBuf {
        let folder = if self.kind == TargetKind::Example { "release/examples" } else { "release" };
        self.target_folder.join(folder).join(format!("{}{}", self.name, env::consts::EXE_SUFFIX))
    }

    /// Builds the program, and returns its executable.
    pub async fn executable(&self, profile: Profile) -> Result<PathBuf> {
        let outcome = self.build(profile).await?.outcome;
        outcome.ok().with_context(|| format!("`{}` does not build", self.name))
    }

    /// Builds the program. Cargo's progress and the compiler's messages go to stderr.
    pub async fn build(&self, profile: Profile) -> Result<Build> {
        let format = match console::colors_enabled_stderr() {
            true => "--message-format=json-diagnostic-rendered-ansi",
            false => "--message-format=json",
        };
        let mut command = command()?;
        command.args(["build", format, &format!("--{}={}", self.kind, self.name)]);
        command.arg("--manifest-path").arg(&self.package.manifest_path);
        command.args(["--package", &self.package.id.repr]);
        command.args(self.features.iter().map(|features| format!("--features={features}")));
        command.args((profile == Profile::Release).then_some("--release"));
        // The folder chooses the toolchain and `.cargo/config.toml`.
        command.current_dir(self.folder()).stdout(Stdio::piped());
        let mut cargo = command.spawn().context("cannot start `cargo`")?;

        let stdout = cargo.stdout.take().context("cannot read Cargo's output")?;
        let mut lines = BufReader::new(stdout).split(b'\n');
        let (mut errors, mut folders, mut built) = (String::new(), BTreeSet::new(), None);
        while let Some(line) = lines.next_segment().await? {
            match serde_json::from_slice(&line) {
                Ok(Message::CompilerMessage(compiler)) => {
                    folders.extend(local_folder(&compiler.package_id.repr));
                    let text = compiler.message.rendered.unwrap_or_default();
                    terminal::pass_on(text.as_bytes());
                    if compiler.message.level == DiagnosticLevel::Error {
                        errors += &console::strip_ansi_codes(&text);
                    }
                }
                Ok(Message::CompilerArtifact(artifact)) => {
                    folders.extend(local_folder(&artifact.package_id.repr));
                    if self.is(&artifact) {
                        built = artifact.executable.map(PathBuf::from);
                    }
                }
                _ => {}
            }
        }
        let has_succeeded = cargo.wait().await?.success();
        if errors.is_empty() {
            errors = "Cargo has failed. Run `cargo build` to see why.".to_owned();
        }
        Ok(Build { outcome: built.filter(|_| has_succeeded).ok_or(errors), folders })
    }

    fn is(&self, artifact: &Artifact) -> bool {
        artifact.package_id == self.package.id
            && artifact.target.name == self.name
            && artifact.target.kind.contains(&self.kind)
    }
}

/// Returns the folder in a package id such as `path+file:///work/server#0.1.0`.
fn local_folder(id: &str) -> Option<PathBuf> {
    url::Url::parse(id.strip_prefix("path+")?).ok()?.to_file_path().ok()
}

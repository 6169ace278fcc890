//! The command that a host is to run. A host starts it in any folder, with a `PATH` of its own.

use std::{
    env,
    path::{Path, is_separator},
};

use anyhow::{Context, Result};

use crate::{
    cargo::{Profile, Project},
    files::{absolute, as_text},
    mistake,
    terminal::Terminal,
};

/// The flags after which a word names a module or holds code, even if there is such a file.
const NOT_BEFORE_PATHS: [&str; 3] = ["-m", "-c", "-e"];

pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The name of the Cargo project's program, if that is what runs.
    pub name: Option<String>,
}

impl Launch {
    pub async fn new(
        command: Vec<String>,
        project: &Project,
        is_dry_run: bool,
        terminal: &Terminal,
    ) -> Result<Self> {
        let Some((program, args)) = command.split_first() else {
            return Self::of_release_build(project, is_dry_run).await;
        };
        if project.is_named() {
            return Err(mistake("name a Cargo project or a command, but not both"));
        }
        let program = find(program)?;
        let mut launch = Self { program, args: Vec::new(), env: Vec::new(), name: None };
        for arg in args {
            let may_be_path =
                launch.args.last().is_none_or(|it| !NOT_BEFORE_PATHS.contains(&&**it));
            launch.args.push(if may_be_path { anchor(arg, terminal)? } else { arg.clone() });
        }
        if Path::new(&launch.program).file_stem().is_some_and(|name| name == "tenon") {
            launch.pin_dev().await?;
        }
        Ok(launch)
    }

    async fn of_release_build(project: &Project, is_dry_run: bool) -> Result<Self> {
        let manifest = project.manifest("name a server with `-- COMMAND…`")?;
        let built = project.program(&manifest).await?;
        let executable = match is_dry_run {
            true => built.usual_release_path(),
            false => built.executable(Profile::Release).await?,
        };
        let program = as_text(&executable)?;
        Ok(Self { program, args: Vec::new(), env: Vec::new(), name: Some(built.name) })
    }

    /// Tells `tenon dev` where its project is.
    async fn pin_dev(&mut self) -> Result<()> {
        let words = ["tenon"].into_iter().chain(self.args.iter().map(String::as_str));
        let Some(project) = crate::project_of_dev(words.map(Into::into))? else { return Ok(()) };
        let manifest = project.manifest("name a server with `tenon dev -- COMMAND…`")?;
        self.name = Some(project.program(&manifest).await?.name);
        if !self.args.iter().any(|arg| arg.starts_with("--manifest-path")) {
            let end = self.args.iter().position(|arg| arg == "--").unwrap_or(self.args.len());
            self.args.splice(end..end, ["--manifest-path".to_owned(), as_text(&manifest)?]);
        }
        Ok(())
    }

    pub fn set_variables(&mut self, flags: &[String]) -> Result<()> {
        for flag in flags {
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (&**flag, env::var(flag).ok()),
            };
            // The flag may be a secret that lacks its name, so the error does not repeat it.
            let value = value.filter(|_| !name.is_empty()).ok_or_else(|| {
                mistake("give each `--env` NAME=VALUE, or the name of a variable that is set")
            })?;
            self.env.push((name.to_owned(), value));
        }
        Ok(())
    }
}

fn find(program: &str) -> Result<String> {
    let found = match which::which(program) {
        Err(_) if program == "tenon" => env::current_exe().context("cannot find this program")?,
        Err(_) if Path::new(program).is_file() => {
            return Err(mistake(format!(
                "`{program}` cannot be run; start its path with `./`, and make it executable or put its interpreter before it"
            )));
        }
        found => found.map_err(|_| {
            let first_word = program.split_whitespace().next().unwrap_or_default();
            mistake(format!(
                "there is no command `{first_word}`; build it first, and give its arguments one by one"
            ))
        })?,
    };
    as_text(&absolute(&found)?)
}

/// Makes an argument absolute if it is a relative path, alone or after `--flag=`.
fn anchor(arg: &str, terminal: &Terminal) -> Result<String> {
    let start = arg.find('=').filter(|_| arg.starts_with('-')).map_or(0, |index| index + 1);
    let (flag, word) = arg.split_at(start);
    let path = Path::new(word);
    let is_spelt_as_path = path.starts_with(".") || path.starts_with("..");
    let looks_like_path = word.contains(is_separator) || path.extension().is_some();
    if path.is_relative() && (is_spelt_as_path || (looks_like_path && path.exists())) {
        return Ok(format!("{flag}{}", as_text(&absolute(path)?)?));
    }
    // A plain word such as `run` or `test` is more often a subcommand than the folder of that name.
    if path.is_relative() && path.exists() {
        terminal.warn(&format!("`{word}` is passed on as it is; if it is a path, write ./{word}"));
    }
    Ok(arg.to_owned())
}

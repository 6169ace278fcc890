//! The command `tenon`.

mod cargo;
mod dev;
mod files;
mod gateway;
mod inspect;
mod install;
mod login;
mod new;
mod openapi;
mod pack;
mod serving;
mod target;
mod terminal;

use std::{env, ffi::OsString, process};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::terminal::Terminal;

/// With glibc's allocator, a gateway spends a quarter of its time there.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "Examples:
  tenon new my-server && cd my-server
  tenon call add a=1 b=2
  tenon install claude-code -- tenon dev
  tenon doctor -- python server.py";

/// Creates, reloads, calls, installs and packs Model Context Protocol servers.
#[derive(Parser)]
#[command(name = "tenon", version, after_help = EXAMPLES)]
struct Flags {
    /// Print the result as one line of JSON
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    New(new::New),
    Dev(dev::Dev),
    #[command(flatten)]
    Inspect(inspect::Inspect),
    Gateway(gateway::Gateway),
    Openapi(openapi::Serve),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Pack(pack::Pack),
    /// Print the completion script for a shell
    #[command(after_help = "Examples:
  tenon completions bash > ~/.local/share/bash-completion/completions/tenon
  tenon completions fish > ~/.config/fish/completions/tenon.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// A failure with an exit code other than 1.
#[derive(Debug, thiserror::Error)]
enum Exit {
    /// The command line is wrong, or what it names cannot be used.
    #[error("{0}")]
    Mistake(String),
    #[error("interrupted")]
    Interrupted,
}

fn mistake(cause: impl Into<String>) -> anyhow::Error {
    Exit::Mistake(cause.into()).into()
}

/// Returns the Cargo project that this command line would serve, if it is one of `tenon dev`.
fn project_of_dev(args: impl Iterator<Item = OsString>) -> Result<Option<cargo::Project>> {
    match Flags::try_parse_from(serving::join_switches(args)) {
        Ok(Flags { command: Command::Dev(dev), .. }) => Ok(dev.into_project()),
        Ok(_) => Ok(None),
        Err(error) => Err(mistake(error.to_string().trim_start_matches("error: "))),
    }
}

#[tokio::main]
async fn main() {
    let Flags { json, command } = Flags::parse_from(serving::join_switches(env::args_os()));
    let terminal = Terminal::new(json);
    let outcome = run(command, &terminal).await;
    terminal.clear();
    let code = outcome.map_or_else(
        |error| {
            terminal.error(&inspect::explain(&error));
            match error.downcast_ref() {
                Some(Exit::Mistake(_)) => 2,
                Some(Exit::Interrupted) => 130,
                None => 1,
            }
        },
        |()| 0,
    );
    // Returning would wait for the thread that reads an answer from the terminal.
    process::exit(code);
}

async fn run(command: Command, terminal: &Terminal) -> Result<()> {
    match command {
        Command::New(new) => new.run(terminal).await,
        Command::Dev(dev) => dev.run(terminal).await,
        Command::Inspect(inspect) => inspect.run(terminal).await,
        Command::Gateway(gateway) => gateway.run().await,
        Command::Openapi(openapi) => openapi.run().await,
        Command::Install(install) => install.run(terminal).await,
        Command::Uninstall(uninstall) => uninstall.run(terminal),
        Command::Pack(pack) => pack.run(terminal).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Flags::command(), "tenon", &mut script);
            terminal::print(&String::from_utf8(script)?)
        }
    }
}

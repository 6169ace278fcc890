//! The gateway's own flags. All others are left to `mcp_transport::run`.

use std::{env, ffi::OsString, path::PathBuf};

use clap::{ArgGroup, CommandFactory, Parser};
use mcp_core::client::Callers;
use wildmatch::WildMatch;

use crate::target::Target;

/// Serves the servers of an mcpServers file as one, or a single server under its own names.
#[derive(Parser)]
#[command(
    name = "gateway",
    override_usage = "gateway [OPTIONS] (--config <FILE> | --url <URL> | -- <COMMAND>...)",
    group = ArgGroup::new("server").required(true),
    after_help = "It serves stdio, or HTTP with `--http [ADDR]`, and takes the other flags of any Tenon server,\nsuch as `--tags`, `--read-only`, `--tool-search`, `--allowed-hosts` and `--log-level`."
)]
pub struct Flags {
    /// The file with the servers. Their tools and prompts are named SERVER__NAME
    #[arg(long, value_name = "FILE", group = "server")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub rules: Rules,
    #[command(flatten)]
    pub target: Target,
    #[arg(skip)]
    pub for_run: Vec<OsString>,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["url", "command"])]
pub struct Rules {
    /// Offer only these tools, such as notes__search,files__read_*
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = pattern)]
    allow: Vec<WildMatch>,
    /// Never offer these tools, even if they are allowed
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = pattern)]
    deny: Vec<WildMatch>,
}

impl Rules {
    /// A pattern can match the name under which a tool is listed, or its full `server__name`.
    pub fn allow(&self, names: [&str; 2]) -> bool {
        let matches = |pattern: &WildMatch| names.iter().any(|name| pattern.matches(name));
        let is_in = |list: &[WildMatch]| list.iter().any(matches);
        (self.allow.is_empty() || is_in(&self.allow)) && !is_in(&self.deny)
    }
}

/// A name without its server would match nothing, and so deny nothing.
fn pattern(text: &str) -> Result<WildMatch, String> {
    let text = text.trim();
    if text.contains("__") || text.contains('*') {
        Ok(WildMatch::new(text))
    } else {
        Err(format!("write SERVER__{text}, or *__{text} for that tool of any server"))
    }
}

impl Flags {
    /// Ends the process on a mistake or `--help`.
    pub fn read() -> Self {
        let command = Self::command();
        let is_own = |flag: &str| {
            let name = flag.split('=').next();
            flag == "help" || command.get_arguments().any(|own| own.get_long() == name)
        };
        let (mut own, mut for_run, mut is_for_run) = (Vec::new(), Vec::new(), false);
        let mut args = env::args_os();
        while let Some(arg) = args.next() {
            match arg.to_string_lossy().strip_prefix("--") {
                Some("") => {
                    own.extend([arg].into_iter().chain(args));
                    break;
                }
                Some(flag) => is_for_run = !is_own(flag),
                // A value goes where its flag went.
                None => is_for_run &= arg != "-h",
            }
            if is_for_run { for_run.push(arg) } else { own.push(arg) }
        }
        Self { for_run, ..Self::parse_from(own) }
    }

    /// Only stdio is sure to have a single caller.
    pub fn callers(&self) -> Callers {
        let has_flag = self.for_run.iter().any(|arg| arg.to_string_lossy().starts_with("--http"));
        let variable = env::var("MCP_TRANSPORT").unwrap_or_default().to_lowercase();
        if has_flag || variable.trim() == "http" { Callers::Many } else { Callers::One }
    }
}

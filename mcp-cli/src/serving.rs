//! The flags of any Tenon server, for the commands that serve. `mcp_transport::run` reads their
//! values. They are declared here so that `--help` and the completions have them.

use std::{env, ffi::OsString};

use clap::{Arg, ArgAction, ArgMatches, Command};
use mcp_core::client::Callers;

const SWITCH: &str = "[on|off]";

/// Each flag with its value, which square brackets make optional, and its help.
const FLAGS: &[(&str, &str, &str)] = &[
    ("stdio", "", "Serve stdio, which is the default"),
    ("http", "[ADDR]", "Serve HTTP, on HOST:PORT or on a loopback PORT [default: 8080]"),
    ("allowed-origins", "A,B", "The web pages that may call"),
    ("allowed-hosts", "A,B", "The names under which the server may be reached"),
    ("allow-anonymous", SWITCH, "Serve beyond loopback without MCP_API_KEY"),
    ("close-streams-after", "SECONDS", "Have clients of 2025-11-25 reconnect to long streams"),
    ("tags", "A,B", "Serve only the items that have one of these tags"),
    ("read-only", SWITCH, "Serve only the tools that change nothing"),
    ("tool-search", SWITCH, "List a search and two call tools in the place of the rest"),
    ("log-level", "LEVEL", "off, error, warn, info, debug or trace"),
    ("log-format", "FORMAT", "text or json"),
    ("log-requests", "[MODE]", "Log each request: on, full or off"),
];

/// The arguments for `mcp_transport::run`.
pub struct Serving(pub Vec<String>);

impl Serving {
    /// Only stdio is sure to have a single caller.
    pub fn callers(&self) -> Callers {
        let has = |flag: &str| self.0.iter().any(|arg| arg.starts_with(flag));
        let variable = env::var("MCP_TRANSPORT").unwrap_or_default().to_lowercase();
        if has("--http") || (variable.trim() == "http" && !has("--stdio")) {
            Callers::Many
        } else {
            Callers::One
        }
    }
}

/// Turns `--read-only off` into `--read-only=off`. A switch takes no other word as its value, so
/// it can stand before a file's name.
pub fn join_switches(args: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let is_switch = |arg: &OsString| {
        FLAGS.iter().any(|(flag, value, _)| *value == SWITCH && *arg == *format!("--{flag}"))
    };
    let is_value = |arg: &OsString| {
        let values = ["on", "off", "true", "false", "yes", "no", "1", "0"];
        values.iter().any(|value| arg.eq_ignore_ascii_case(value))
    };
    let (mut args, mut joined) = (args.peekable(), Vec::new());
    while let Some(mut arg) = args.next_if(|arg| arg != "--") {
        if let Some(value) = args.next_if(|next| is_switch(&arg) && is_value(next)) {
            arg.push("=");
            arg.push(value);
        }
        joined.push(arg);
    }
    joined.into_iter().chain(args).collect()
}

impl clap::Args for Serving {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(|&(flag, value, help)| {
            let arg = Arg::new(flag).long(flag).help(help).help_heading("Serving");
            let arg = arg.action(ArgAction::Append).value_name(value.trim_matches(['[', ']']));
            match value {
                "" => arg.value_name(None).action(ArgAction::SetTrue),
                _ if value.starts_with('[') => arg.num_args(0..=1).require_equals(value == SWITCH),
                _ => arg,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Serving {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Vec::new();
        for &(flag, value, _) in FLAGS {
            if value.is_empty() {
                args.extend(matches.get_flag(flag).then(|| format!("--{flag}")));
                continue;
            }
            for mut values in matches.get_occurrences::<String>(flag).into_iter().flatten() {
                let value = values.next().map(|value| format!("={value}")).unwrap_or_default();
                args.push(format!("--{flag}{value}"));
            }
        }
        Ok(Self(args))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|read| *self = read)
    }
}

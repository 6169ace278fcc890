//! The flags and environment variables of [`run`](crate::run()).

use std::{collections::HashMap, env, ffi::OsString, fmt::Write};

use lexopt::{Arg, ValueExt};
use tracing::level_filters::LevelFilter;

/// A flag that takes a value, with the variable that stands in for it.
struct Setting {
    flag: &'static str,
    value: &'static str,
    variable: &'static str,
    meaning: &'static str,
}

const LOG_LEVEL: Setting = Setting {
    flag: "log-level",
    value: "LEVEL",
    variable: "MCP_LOG_LEVEL",
    meaning: "off, error, warn, info (the default), debug or trace",
};

const SETTINGS: &[Setting] = &[LOG_LEVEL];

pub(super) struct Flags {
    pub log_level: LevelFilter,
}

impl Flags {
    /// `None` if help was asked for.
    pub fn read(args: Vec<OsString>) -> Result<Option<Self>, String> {
        let Some(given) =
            parse(args).map_err(|error| format!("{error}; `--help` lists the flags"))?
        else {
            return Ok(None);
        };
        let get = |setting: Setting| {
            given.get(setting.flag).cloned().or_else(|| variable(setting.variable))
        };
        let level = get(LOG_LEVEL).unwrap_or_else(|| "info".to_owned());
        let log_level = level
            .parse()
            .map_err(|_| format!("the log level {level:?} is not {}", LOG_LEVEL.meaning))?;
        Ok(Some(Self { log_level }))
    }
}

/// An empty variable counts as unset, as container files often leave them so.
fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn parse(args: Vec<OsString>) -> Result<Option<HashMap<&'static str, String>>, lexopt::Error> {
    let (mut parser, mut given) = (lexopt::Parser::from_args(args), HashMap::new());
    while let Some(arg) = parser.next()? {
        match SETTINGS.iter().find(|setting| arg == Arg::Long(setting.flag)) {
            Some(setting) => given.insert(setting.flag, parser.value()?.string()?),
            None if matches!(arg, Arg::Long("help") | Arg::Short('h')) => return Ok(None),
            None => return Err(arg.unexpected()),
        };
    }
    Ok(Some(given))
}

pub(super) fn help() -> String {
    let mut text = "A Model Context Protocol server. It speaks JSON-RPC on stdin and stdout, and logs to stderr.\n\nFlags:\n".to_owned();
    for Setting { flag, value, variable, meaning } in SETTINGS {
        let _infallible = writeln!(text, "  --{flag} {value}, or {variable}\n      {meaning}");
    }
    text + "  -h, --help\n      this text\n"
}

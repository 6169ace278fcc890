//! The flags and environment variables of [`run`](crate::run()).

use std::{collections::HashMap, env, ffi::OsString, fmt::Write};

use lexopt::{Arg, ValueExt};
use tracing::level_filters::LevelFilter;

use super::replicas;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// A flag that takes a value, with the variable that stands in for it.
struct Setting {
    flag: &'static str,
    value: &'static str,
    variable: &'static str,
    meaning: &'static str,
}

const HTTP: Setting = Setting {
    flag: "http",
    value: "[ADDR]",
    variable: "MCP_TRANSPORT=http with MCP_ADDR",
    meaning: "serve HTTP, not stdio, on HOST:PORT or on a loopback PORT (by default 127.0.0.1:8080)",
};
const ORIGINS: Setting = Setting {
    flag: "allowed-origins",
    value: "A,B",
    variable: "MCP_ALLOWED_ORIGINS",
    meaning: "the web pages that may call, such as https://app.example.com, or *",
};
const HOSTS: Setting = Setting {
    flag: "allowed-hosts",
    value: "A,B",
    variable: "MCP_ALLOWED_HOSTS",
    meaning: "the names under which the server may be reached, such as mcp.example.com, or *",
};
const LOG_LEVEL: Setting = Setting {
    flag: "log-level",
    value: "LEVEL",
    variable: "MCP_LOG_LEVEL",
    meaning: "off, error, warn, info (the default), debug or trace",
};
const SETTINGS: &[Setting] = &[HTTP, ORIGINS, HOSTS, LOG_LEVEL];

/// Every variable that configures a server. A child process must not take them for its own.
#[cfg(feature = "connect")]
pub(crate) const VARIABLES: &[&str] = &[
    "MCP_TRANSPORT",
    "MCP_ADDR",
    "MCP_STATE_KEY",
    replicas::URL,
    replicas::PREFIX,
    ORIGINS.variable,
    HOSTS.variable,
    LOG_LEVEL.variable,
];

pub(super) struct Flags {
    pub log_level: LevelFilter,
    /// `None` for stdio.
    pub http: Option<HttpFlags>,
}

#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(super) struct HttpFlags {
    pub address: String,
    pub origins: Option<Vec<String>>,
    pub hosts: Option<Vec<String>>,
}

/// The values of each flag that was given, in order.
struct Given(HashMap<&'static str, Vec<String>>);

impl Flags {
    /// `None` if help was asked for.
    pub fn read(args: Vec<OsString>) -> Result<Option<Self>, String> {
        let given =
            Given::parse(args).map_err(|error| format!("{error}; `--help` lists the flags"))?;
        let Some(given) = given else { return Ok(None) };
        let level = given.values(&LOG_LEVEL).and_then(|mut levels| levels.pop());
        let level = level.unwrap_or_else(|| "info".to_owned());
        let log_level = level
            .parse()
            .map_err(|_| format!("the log level {level:?} is not {}", LOG_LEVEL.meaning))?;
        let http = given.address()?.map(|address| HttpFlags {
            address,
            origins: given.list(&ORIGINS),
            hosts: given.list(&HOSTS),
        });
        Ok(Some(Self { log_level, http }))
    }
}

impl Given {
    fn parse(args: Vec<OsString>) -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut given) =
            (lexopt::Parser::from_args(args), HashMap::<_, Vec<_>>::new());
        while let Some(arg) = parser.next()? {
            let setting = match SETTINGS.iter().find(|setting| arg == Arg::Long(setting.flag)) {
                Some(setting) => setting,
                None if matches!(arg, Arg::Long("help") | Arg::Short('h')) => return Ok(None),
                None => return Err(arg.unexpected()),
            };
            let value = if setting.flag == HTTP.flag {
                parser.values().ok().and_then(|mut values| values.next())
            } else {
                Some(parser.value()?)
            };
            given.entry(setting.flag).or_default().extend(value.map(ValueExt::string).transpose()?);
        }
        Ok(Some(Self(given)))
    }

    fn values(&self, setting: &Setting) -> Option<Vec<String>> {
        self.0.get(setting.flag).cloned().or_else(|| Some(vec![variable(setting.variable)?]))
    }

    fn list(&self, setting: &Setting) -> Option<Vec<String>> {
        let values = self.values(setting)?;
        let items = values.iter().flat_map(|list| list.split(',')).map(str::trim);
        Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }

    /// Where to listen, or `None` for stdio.
    fn address(&self) -> Result<Option<String>, String> {
        let flag = self.0.get(HTTP.flag);
        match variable("MCP_TRANSPORT").map(|name| name.to_lowercase()).as_deref() {
            _ if flag.is_some() => {}
            Some("http") => {}
            None | Some("stdio") => return Ok(None),
            Some(other) => return Err(format!("MCP_TRANSPORT is {other:?}, not stdio or http")),
        }
        let address =
            flag.and_then(|values| values.last().cloned()).or_else(|| variable("MCP_ADDR"));
        Ok(Some(match address {
            Some(port) if port.parse::<u16>().is_ok() => format!("127.0.0.1:{port}"),
            address => address.unwrap_or_else(|| DEFAULT_ADDRESS.to_owned()),
        }))
    }
}

/// An empty variable counts as unset, as container files often leave them so.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn help() -> String {
    let mut text = "A Model Context Protocol server. It speaks JSON-RPC on stdin and stdout, or over HTTP, and logs to stderr.\n\nFlags:\n".to_owned();
    for Setting { flag, value, variable, meaning } in SETTINGS {
        let _infallible = writeln!(text, "  --{flag} {value}, or {variable}\n      {meaning}");
    }
    let (url, prefix) = (replicas::URL, replicas::PREFIX);
    text + &format!(
        "  -h, --help\n      this text\n\nVariables for replicas:\n  \
 {url}\n      the Redis or Valkey server that they share, with the `redis` feature\n  \
 {prefix}\n      what their keys start with (by default mcp:)\n  \
 MCP_STATE_KEY\n      the key that they all seal states with: 64 hex digits\n"
    )
}

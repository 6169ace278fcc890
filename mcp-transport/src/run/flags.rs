//! The flags and environment variables of [`run`](crate::run()).

use std::{env, ffi::OsString, fmt::Write};

use lexopt::{Arg, ValueExt};
use tracing::level_filters::LevelFilter;

use super::{
    logs::{Logs, Requests},
    replicas,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// A flag that takes a value, with the variable that stands in for it.
struct Setting {
    flag: &'static str,
    value: &'static str,
    variable: &'static str,
    meaning: &'static str,
}

impl Setting {
    fn refusal(&self, value: &str) -> String {
        format!("the {} {value:?} is not {}", self.flag.replace('-', " "), self.meaning)
    }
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
const ANONYMOUS: Setting = Setting {
    flag: "allow-anonymous",
    value: "[on|off]",
    variable: "MCP_ALLOW_ANONYMOUS",
    meaning: "on (serve beyond loopback without authorization, to whoever reaches the port) or off",
};
const LOG_LEVEL: Setting = Setting {
    flag: "log-level",
    value: "LEVEL",
    variable: "MCP_LOG_LEVEL",
    meaning: "off, error, warn, info (the default), debug or trace",
};
const LOG_FORMAT: Setting = Setting {
    flag: "log-format",
    value: "FORMAT",
    variable: "MCP_LOG_FORMAT",
    meaning: "text (the default) or json",
};
const LOG_REQUESTS: Setting = Setting {
    flag: "log-requests",
    value: "[MODE]",
    variable: "MCP_LOG_REQUESTS",
    meaning: "on (a line for each request, as at debug), full (with arguments and results) or off",
};
/// It takes no value, and many hosts' configurations pass it.
const STDIO: &str = "stdio";
/// It is no flag, because any user can read a command line.
const API_KEY: &str = "MCP_API_KEY";
const SETTINGS: &[Setting] =
    &[HTTP, ORIGINS, HOSTS, ANONYMOUS, LOG_LEVEL, LOG_FORMAT, LOG_REQUESTS];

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
    ANONYMOUS.variable,
    API_KEY,
    LOG_LEVEL.variable,
    LOG_FORMAT.variable,
    LOG_REQUESTS.variable,
];

pub(super) struct Flags {
    pub logs: Logs,
    /// `None` for stdio.
    pub http: Option<HttpFlags>,
}

#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(super) struct HttpFlags {
    pub address: String,
    pub origins: Option<Vec<String>>,
    pub hosts: Option<Vec<String>>,
    pub allows_anonymous: bool,
    pub api_key: Option<String>,
}

/// The flags that were given, in order, each with its value.
struct Given(Vec<(&'static str, Option<String>)>);

impl Flags {
    /// `None` if help was asked for.
    pub fn read(args: Vec<OsString>) -> Result<Option<Self>, String> {
        let given =
            Given::parse(args).map_err(|error| format!("{error}; `--help` lists the flags"))?;
        let Some(given) = given else { return Ok(None) };
        let logs = given.logs()?;
        let http = given.address()?.map(|address| given.http(address)).transpose()?;
        Ok(Some(Self { logs, http }))
    }
}

impl Given {
    fn parse(args: Vec<OsString>) -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut given) = (lexopt::Parser::from_args(args), Vec::new());
        while let Some(arg) = parser.next()? {
            let setting = match SETTINGS.iter().find(|setting| arg == Arg::Long(setting.flag)) {
                Some(setting) => setting,
                None if arg == Arg::Long(STDIO) => {
                    given.push((STDIO, None));
                    continue;
                }
                None if matches!(arg, Arg::Long("help") | Arg::Short('h')) => return Ok(None),
                None => return Err(arg.unexpected()),
            };
            let value = if setting.value.starts_with('[') {
                parser.values().ok().and_then(|mut values| values.next())
            } else {
                Some(parser.value()?)
            };
            given.push((setting.flag, value.map(ValueExt::string).transpose()?));
        }
        Ok(Some(Self(given)))
    }

    /// The last value of `flag`, if it was given.
    fn flag(&self, flag: &str) -> Option<Option<&String>> {
        let mut uses = self.0.iter().filter(|(name, _)| *name == flag).peekable();
        uses.peek()?;
        Some(uses.filter_map(|(_, value)| value.as_ref()).next_back())
    }

    fn list(&self, setting: &Setting) -> Option<Vec<String>> {
        let mut lists = match self.flag(setting.flag) {
            Some(_) => String::new(),
            None => variable(setting.variable)?,
        };
        for (_, list) in self.0.iter().filter(|(name, _)| *name == setting.flag) {
            lists += &format!("{},", list.as_deref().unwrap_or_default());
        }
        let items = lists.split(',').map(str::trim);
        Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }

    /// The last value of `setting`, as `read` understands it. A flag alone has the value `on`.
    fn choice<T>(
        &self,
        setting: &Setting,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(value) = self.value(setting) else { return Ok(None) };
        read(&value.to_ascii_lowercase()).map(Some).ok_or_else(|| setting.refusal(&value))
    }

    fn value(&self, setting: &Setting) -> Option<String> {
        let given =
            self.flag(setting.flag).map(|value| value.map_or("on", String::as_str).to_owned());
        given.or_else(|| variable(setting.variable))
    }

    fn logs(&self) -> Result<Logs, String> {
        let level =
            self.choice(&LOG_LEVEL, |level| level.parse().ok())?.unwrap_or(LevelFilter::INFO);
        let is_json = self.choice(&LOG_FORMAT, |format| {
            matches!(format, "text" | "json").then(|| format == "json")
        })?;
        let requests = self.choice(&LOG_REQUESTS, |mode| match mode {
            "full" => Some(Requests::Full),
            mode => switch(mode).map(|is_on| if is_on { Requests::On } else { Requests::Off }),
        })?;
        let by_level = if level >= LevelFilter::DEBUG { Requests::On } else { Requests::Off };
        Ok(Logs { level, is_json: is_json == Some(true), requests: requests.unwrap_or(by_level) })
    }

    fn http(&self, address: String) -> Result<HttpFlags, String> {
        // That is most often a secret which failed to load, and must not leave the server open.
        if env::var_os(API_KEY).is_some() && variable(API_KEY).is_none() {
            return Err(format!("{API_KEY} is set, but empty"));
        }
        Ok(HttpFlags {
            address,
            origins: self.list(&ORIGINS),
            hosts: self.list(&HOSTS),
            allows_anonymous: self.choice(&ANONYMOUS, switch)? == Some(true),
            api_key: variable(API_KEY),
        })
    }

    /// Where to listen, or `None` for stdio.
    fn address(&self) -> Result<Option<String>, String> {
        let flag = self.flag(HTTP.flag);
        if self.flag(STDIO).is_some() {
            return flag
                .map_or(Ok(None), |_| Err("give `--stdio` or `--http`, not both".to_owned()));
        }
        match variable("MCP_TRANSPORT").map(|name| name.to_ascii_lowercase()).as_deref() {
            _ if flag.is_some() => {}
            Some("http") => {}
            None | Some("stdio") => return Ok(None),
            Some(other) => return Err(format!("MCP_TRANSPORT is {other:?}, not stdio or http")),
        }
        let address = flag.flatten().cloned().or_else(|| variable("MCP_ADDR"));
        Ok(Some(match address {
            Some(port) if port.parse::<u16>().is_ok() => format!("127.0.0.1:{port}"),
            address => address.unwrap_or_else(|| DEFAULT_ADDRESS.to_owned()),
        }))
    }
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// An empty variable counts as unset, as container files often leave them so.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn help() -> String {
    let mut text = "A Model Context Protocol server. It speaks JSON-RPC on stdin and stdout, or over HTTP, and logs to stderr.\n\nFlags:\n  --stdio\n      serve stdio (the default), whatever MCP_TRANSPORT says\n".to_owned();
    for Setting { flag, value, variable, meaning } in SETTINGS {
        let _infallible = writeln!(text, "  --{flag} {value}, or {variable}\n      {meaning}");
    }
    let (url, prefix) = (replicas::URL, replicas::PREFIX);
    text + &format!(
        "  -h, --help\n      this text\n\nVariable for HTTP:\n  \
 {API_KEY}\n      a key that callers must send, as `Authorization: Bearer KEY`\n\nVariables for replicas:\n  \
 {url}\n      the Redis or Valkey server that they share, with the `redis` feature\n  \
 {prefix}\n      what their keys start with (by default mcp:)\n  \
 MCP_STATE_KEY\n      the key that they all seal states with: 64 hex digits\n"
    )
}

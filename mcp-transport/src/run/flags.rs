//! The flags and environment variables of [`run`](crate::run()).

use std::{collections::HashMap, env, ffi::OsString, fmt::Write, time::Duration};

use lexopt::{Arg, ValueExt};
use mcp_core::Selection;
use tracing::level_filters::LevelFilter;

use super::{
    logs::{Logs, Requests},
    replicas,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// A flag that takes a value, and the environment variable that applies if the flag is absent.
struct Setting {
    flag: &'static str,
    /// The placeholder in `--help`. Square brackets make the value optional.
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
const ANONYMOUS: Setting = Setting {
    flag: "allow-anonymous",
    value: "[on|off]",
    variable: "MCP_ALLOW_ANONYMOUS",
    meaning: "on (serve beyond loopback without authorization, to whoever reaches the port) or off",
};
const CLOSE_STREAMS: Setting = Setting {
    flag: "close-streams-after",
    value: "SECONDS",
    variable: "MCP_CLOSE_STREAMS_AFTER",
    meaning: "a number of seconds, after which a client of 2025-11-25 must reconnect to a call's stream",
};
const TAGS: Setting = Setting {
    flag: "tags",
    value: "A,B",
    variable: "MCP_TAGS",
    meaning: "serve only the tools, resources and prompts that have one of these tags",
};
const READ_ONLY: Setting = Setting {
    flag: "read-only",
    value: "[on|off]",
    variable: "MCP_READ_ONLY",
    meaning: "on (serve only the tools that change nothing) or off",
};
const TOOL_SEARCH: Setting = Setting {
    flag: "tool-search",
    value: "[on|off]",
    variable: "MCP_TOOL_SEARCH",
    meaning: "on (list a search and two call tools in the place of the rest) or off",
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
/// `--stdio` takes no value. It is accepted because many hosts' configurations pass it.
const STDIO: &str = "stdio";
/// The key has no flag, because any user can read a command line.
const API_KEY: &str = "MCP_API_KEY";
const SETTINGS: &[Setting] = &[
    HTTP,
    ORIGINS,
    HOSTS,
    ANONYMOUS,
    CLOSE_STREAMS,
    TAGS,
    READ_ONLY,
    TOOL_SEARCH,
    LOG_LEVEL,
    LOG_FORMAT,
    LOG_REQUESTS,
];

/// Every variable that configures a server. A server started as a child must not inherit them.
#[cfg(feature = "connect")]
pub(crate) const VARIABLES: &[&str] = &[
    "MCP_TRANSPORT",
    "MCP_ADDR",
    "MCP_STATE_KEY",
    #[cfg(feature = "sign-in")]
    crate::http::FOLDER_VARIABLE,
    replicas::URL,
    replicas::PREFIX,
    ORIGINS.variable,
    HOSTS.variable,
    ANONYMOUS.variable,
    CLOSE_STREAMS.variable,
    API_KEY,
    TAGS.variable,
    READ_ONLY.variable,
    TOOL_SEARCH.variable,
    LOG_LEVEL.variable,
    LOG_FORMAT.variable,
    LOG_REQUESTS.variable,
];

pub(super) struct Flags {
    pub logs: Logs,
    pub selection: Selection,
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
    pub close_streams_after: Option<Duration>,
}

/// The flags on the command line, each with its values in order.
struct CommandLine(HashMap<&'static str, Vec<String>>);

impl Flags {
    /// Reads `args` and the environment, over the program's own `selection`. Returns `None` for
    /// `--help`.
    pub fn read(args: Vec<OsString>, selection: Selection) -> Result<Option<Self>, String> {
        let given = CommandLine::parse(args)
            .map_err(|error| format!("{error}; `--help` lists the flags"))?;
        let Some(given) = given else { return Ok(None) };
        let logs = given.logs()?;
        let http = given.address()?.map(|address| given.http(address)).transpose()?;
        Ok(Some(Self { logs, selection: given.selection(selection)?, http }))
    }
}

impl CommandLine {
    fn parse(args: Vec<OsString>) -> Result<Option<Self>, lexopt::Error> {
        let mut parser = lexopt::Parser::from_args(args);
        let mut given = HashMap::new();
        while let Some(arg) = parser.next()? {
            let setting = match SETTINGS.iter().find(|setting| arg == Arg::Long(setting.flag)) {
                Some(setting) => setting,
                None if arg == Arg::Long(STDIO) => {
                    given.insert(STDIO, Vec::new());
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
            given.entry(setting.flag).or_default().extend(value.map(ValueExt::string).transpose()?);
        }
        Ok(Some(Self(given)))
    }

    /// Returns the comma-separated items of every use of the flag, or else of its variable.
    fn list(&self, setting: &Setting) -> Option<Vec<String>> {
        let list = match self.0.get(setting.flag) {
            Some(values) => values.join(","),
            None => variable(setting.variable)?,
        };
        let items = list.split(',').map(str::trim);
        Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }

    /// Parses the flag's last value, or else its variable. A flag without a value means `on`.
    fn choice<T>(
        &self,
        setting: &Setting,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let value = match self.0.get(setting.flag) {
            Some(values) => Some(values.last().map_or("on", String::as_str).to_owned()),
            None => variable(setting.variable),
        };
        let Some(value) = value else { return Ok(None) };
        parse(&value.to_ascii_lowercase()).map(Some).ok_or_else(|| {
            format!("the {} {value:?} is not {}", setting.flag.replace('-', " "), setting.meaning)
        })
    }

    fn switch(&self, setting: &Setting) -> Result<Option<bool>, String> {
        let Setting { flag, variable, .. } = setting;
        self.choice(setting, parse_switch)
            .map_err(|_| format!("`--{flag}` and {variable} take `on` or `off`"))
    }

    /// `--read-only off` does not undo what the program has chosen, which may rely on it.
    fn selection(&self, mut selection: Selection) -> Result<Selection, String> {
        if let Some(tags) = self.list(&TAGS) {
            selection = selection.tags(tags);
        }
        if self.switch(&READ_ONLY)? == Some(true) {
            selection = selection.read_only();
        }
        match self.switch(&TOOL_SEARCH)? {
            #[cfg(feature = "tool-search")]
            Some(is_on) => Ok(selection.tool_search(is_on)),
            #[cfg(not(feature = "tool-search"))]
            Some(true) => Err(
                "this server was built without the `tool-search` feature of tenon-mcp-transport"
                    .into(),
            ),
            _ => Ok(selection),
        }
    }

    fn logs(&self) -> Result<Logs, String> {
        let level =
            self.choice(&LOG_LEVEL, |level| level.parse().ok())?.unwrap_or(LevelFilter::INFO);
        let is_json = self.choice(&LOG_FORMAT, |format| {
            matches!(format, "text" | "json").then(|| format == "json")
        })?;
        let requests = self.choice(&LOG_REQUESTS, |mode| match mode {
            "full" => Some(Requests::Full),
            mode => {
                parse_switch(mode).map(|is_on| if is_on { Requests::On } else { Requests::Off })
            }
        })?;
        let by_level = if level >= LevelFilter::DEBUG { Requests::On } else { Requests::Off };
        Ok(Logs { level, is_json: is_json == Some(true), requests: requests.unwrap_or(by_level) })
    }

    fn http(&self, address: String) -> Result<HttpFlags, String> {
        // An empty key is usually a secret that failed to load, and must not leave the server open.
        if env::var_os(API_KEY).is_some() && variable(API_KEY).is_none() {
            return Err(format!("{API_KEY} is set, but empty"));
        }
        Ok(HttpFlags {
            address,
            origins: self.list(&ORIGINS),
            hosts: self.list(&HOSTS),
            allows_anonymous: self.choice(&ANONYMOUS, parse_switch)? == Some(true),
            api_key: variable(API_KEY),
            close_streams_after: self.choice(&CLOSE_STREAMS, |seconds| {
                Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
            })?,
        })
    }

    /// Returns the address to listen on, or `None` for stdio.
    fn address(&self) -> Result<Option<String>, String> {
        let http = self.0.get(HTTP.flag);
        let transport = variable("MCP_TRANSPORT").map(|name| name.to_ascii_lowercase());
        match (self.0.get(STDIO), http, transport.as_deref()) {
            (Some(_), Some(_), _) => return Err("give `--stdio` or `--http`, not both".to_owned()),
            (Some(_), None, _) | (None, None, None | Some("stdio")) => return Ok(None),
            (None, Some(_), _) | (None, None, Some("http")) => {}
            (None, None, Some(other)) => {
                return Err(format!("MCP_TRANSPORT is {other:?}, not stdio or http"));
            }
        }
        let address = http.and_then(|values| values.last().cloned());
        Ok(Some(match address.or_else(|| variable("MCP_ADDR")) {
            Some(port) if port.parse::<u16>().is_ok() => format!("127.0.0.1:{port}"),
            address => address.unwrap_or_else(|| DEFAULT_ADDRESS.to_owned()),
        }))
    }
}

fn parse_switch(value: &str) -> Option<bool> {
    match value {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Warns of a variable such as `MCP_READONLY`, which would leave its setting off in silence.
pub(super) fn warn_of_misspelt_variables() {
    let bare = |name: &str| name.replace(['_', '-'], "").trim_end_matches('S').to_owned();
    for given in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_meant = |known: &&str| *known != given && bare(known) == bare(&given);
        if let Some(meant) = SETTINGS.iter().map(|setting| setting.variable).find(is_meant) {
            tracing::warn!("{given} is not read; did you mean {meant}?");
        }
    }
}

/// Reads an environment variable. An empty one counts as unset, as is common in container files.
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

//! Reads one server's entry.

use std::{env, ffi::OsString, path::PathBuf};

use jsonc_parser::ast::Value;

use super::{
    Entry, Supplied, env_file,
    keys::{Fault, Keys, Member, plain},
    source::Source,
    tools::ToolRules,
    variables::{Place, Variables},
};
use crate::connect::{Http, Process};

/// Gemini CLI prefers `httpUrl` if an entry has both.
const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];

pub(super) struct Reader<'a, 'i> {
    pub source: &'a Source,
    #[cfg_attr(not(feature = "oauth"), expect(dead_code))]
    pub supplied: &'a Supplied,
    pub variables: Variables<'a, 'i>,
}

pub(super) fn is_server(value: &Value<'_>) -> bool {
    let target = Keys::of(value).and_then(|keys| keys.get(&["command"]).or(keys.get(&URL_KEYS)));
    // An object there is a server that has such a name.
    target.is_some_and(|target| target.value.as_object().is_none())
}

impl Reader<'_, '_> {
    /// `None` if it is turned off. `rules` are what the rest of the file says about its tools.
    pub fn entry(
        mut self,
        value: &Value<'_>,
        mut rules: ToolRules,
    ) -> Result<Option<Entry>, Fault> {
        let keys = Keys::of(value)
            .ok_or_else(|| Fault::at(value, "it must be an object with a `command` or a `url`"))?;
        if self.flag(&keys, "disabled")? == Some(true)
            || self.flag(&keys, "enabled")? == Some(false)
        {
            return Ok(None);
        }
        rules.add_entry(&keys)?;
        let server = self.server(value, &keys)?;
        keys.refuse_unknown_guards()?;
        Ok(Some(server.restricted(rules)))
    }

    fn server(&mut self, value: &Value<'_>, keys: &Keys<'_>) -> Result<Entry, Fault> {
        let (command, url) = (keys.get(&["command"]), keys.get(&URL_KEYS));
        let kind = keys.get(&["type", "transport", "transportType"]);
        let named = kind.map(|kind| self.text(kind, Place::Other)).transpose()?;
        let cause = match (named.as_deref().map(plain).as_deref(), command, url) {
            (None, Some(_), Some(_)) => {
                "it has both a `command` and a `url`: remove one, or add a `type`"
            }
            (None | Some("stdio" | "local"), Some(command), _) => {
                return self.process(keys, command).map(Entry::Process);
            }
            (None | Some("http" | "streamablehttp" | "remote"), _, Some(url)) => {
                return self.http(keys, url).map(Entry::Http);
            }
            (Some("sse"), _, Some(url)) => {
                return self.http(keys, url).map(Http::sse_only).map(Entry::Http);
            }
            (None, ..) => "it has neither a `command` nor a `url`",
            (Some("stdio" | "local"), ..) => "it has no `command`",
            (Some("http" | "streamablehttp" | "remote" | "sse"), ..) => "it has no `url`",
            _ => {
                let cause = "its `type` is not `stdio`, `local`, `http`, `remote` or `sse`";
                return Err(Fault::at(kind.map_or(value, |kind| kind.value), cause));
            }
        };
        Err(Fault::at(value, cause))
    }

    fn process(&mut self, keys: &Keys<'_>, command: Member<'_>) -> Result<Process, Fault> {
        self.define_variables(keys)?;
        // opencode has the arguments in `command`.
        let mut words: Vec<_> = match command.value {
            Value::Array(_) => command.items("word")?.collect(),
            _ => vec![command],
        };
        if words.is_empty() {
            return Err(command.fault("is empty"));
        }
        if let Some(args) = keys.get(&["args"]) {
            words.extend(args.items("argument")?);
        }
        let mut process = Process::new(self.path(words[0], Place::Other)?);
        for pair in words.windows(2) {
            let place =
                if precedes_script(pair[0].literal()?) { Place::Script } else { Place::Argument };
            process = process.args([self.path(pair[1], place)?]);
        }
        for (name, value) in self.variables.defined() {
            process = match value {
                // VS Code adds to the search path, where other hosts replace it.
                Some(value) if name == "PATH" && self.source.is_of_vs_code => {
                    process.env(name, after_own_path(value))
                }
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        // No host sends these to a child.
        keys.get(&["headers"]);
        Ok(match keys.get(&["cwd"]) {
            Some(folder) => process.current_dir(self.file(folder)?),
            None if self.source.is_of_vs_code => process.current_dir(&self.source.workspace),
            None => process,
        })
    }

    fn http(&mut self, keys: &Keys<'_>, url: Member<'_>) -> Result<Http, Fault> {
        // No child gets them, so a fault matters only where a header or the URL needs a variable.
        let _reported_where_needed = self.define_variables(keys);
        let address = self.text(url, Place::Other)?;
        if !reqwest::Url::parse(&address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        {
            return Err(url.fault("is not one such as https://example.com/mcp"));
        }
        let mut http = Http::new(address);
        if let Some(headers) = keys.get(&["headers"]) {
            for (name, value) in pairs(headers)? {
                if let Some(value) = value {
                    http = http.header(name, self.text(value, Place::Setting)?);
                }
            }
            http.header_map().map_err(|cause| Fault::at(headers.value, cause))?;
        }
        self.with_login(http, keys, url)
    }

    /// Reads `envFile`, and then `env`, which wins.
    fn define_variables(&mut self, keys: &Keys<'_>) -> Result<(), Fault> {
        if let Some(file) = keys.get(&["envFile"]) {
            let variables = env_file::read(&self.file(file)?);
            for (name, value) in variables.map_err(|cause| file.fault_within(cause))? {
                self.variables.define(name, Some(value));
            }
        }
        for variables in keys.all(&["env", "environment"]) {
            for (name, value) in pairs(variables)? {
                let value = value.map(|value| self.text(value, Place::Setting)).transpose()?;
                self.variables.define(name.to_owned(), value);
            }
        }
        Ok(())
    }

    pub fn flag(&mut self, keys: &Keys<'_>, key: &str) -> Result<Option<bool>, Fault> {
        let Some(flag) = keys.get(&[key]) else { return Ok(None) };
        let text = self.text(flag, Place::Other)?.trim().to_lowercase();
        text.parse().map(Some).map_err(|_| flag.fault("must be true or false"))
    }

    /// A string with its variables filled in, or a number or a `bool` as it is written.
    pub fn text(&mut self, member: Member<'_>, place: Place) -> Result<String, Fault> {
        self.variables.expand(member.literal()?, place).map_err(|cause| member.fault_within(cause))
    }

    /// As [`text`](Self::text), with the home folder for a leading `~`, as VS Code has it.
    fn path(&mut self, member: Member<'_>, place: Place) -> Result<OsString, Fault> {
        let mut text = self.text(member, place)?;
        // Spaces around a command or a folder come from pasting. An argument may need them.
        if place == Place::Other {
            text = text.trim().to_owned();
        }
        let rest = text.strip_prefix('~').filter(|it| it.is_empty() || it.starts_with(['/', '\\']));
        let Some(rest) = rest else { return Ok(text.into()) };
        let home = env::home_dir().ok_or_else(|| member.fault_within("`~` has no home folder"))?;
        let mut path = home.into_os_string();
        path.push(rest);
        Ok(path)
    }

    fn file(&mut self, member: Member<'_>) -> Result<PathBuf, Fault> {
        Ok(self.source.workspace.join(self.path(member, Place::Other)?))
    }
}

/// The names and values of `env` or `headers`. A value is `None` where the file has `null`.
fn pairs(member: Member<'_>) -> Result<Vec<(&str, Option<Member<'_>>)>, Fault> {
    let object = Keys::of(member.value)
        .ok_or_else(|| member.fault("must be an object of names and values"))?;
    let pairs = object.members().map(|Member { key, value }| {
        (key, value.as_null_keyword().is_none().then_some(Member { value, ..member }))
    });
    Ok(pairs.collect())
}

/// Whether a shell takes the next argument as code, as after `sh -lc`.
fn precedes_script(argument: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-lic", "-ilc", "-command"]
        .iter()
        .any(|flag| flag.eq_ignore_ascii_case(argument))
}

fn after_own_path(folders: &str) -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_default();
    if !path.is_empty() {
        path.push(if cfg!(windows) { ";" } else { ":" });
    }
    path.push(folders);
    path
}

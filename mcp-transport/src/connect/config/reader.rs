//! Reads one server's entry.

use std::{env, ffi::OsString, path::PathBuf};

use jsonc_parser::ast::Value;

use super::{
    Entry, Supplied, env_file,
    keys::{Fault, Keys, Member, normalize},
    source::Source,
    tools::ToolRules,
    variables::{Usage, Variables},
};
use crate::{
    connect::{Http, Process},
    outbound::http_url,
};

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
    // If that value is an object, it is itself a server, whose name is `command` or `url`.
    target.is_some_and(|target| target.value.as_object().is_none())
}

impl Reader<'_, '_> {
    /// Reads an entry, or returns `None` if it is disabled. `rules` are the file-wide tool rules.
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
        keys.refuse_unknown_security_keys()?;
        Ok(Some(server.restricted(rules)))
    }

    fn server(&mut self, value: &Value<'_>, keys: &Keys<'_>) -> Result<Entry, Fault> {
        let (command, url) = (keys.get(&["command"]), keys.get(&URL_KEYS));
        let kind = keys.get(&["type", "transport", "transportType"]);
        let named = kind.map(|kind| self.text(kind, Usage::Other)).transpose()?;
        let cause = match (named.as_deref().map(normalize).as_deref(), command, url) {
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
        let mut words = command.one_or_many();
        if words.is_empty() {
            return Err(command.fault("is empty"));
        }
        if let Some(args) = keys.get(&["args"]) {
            words.extend(args.items("argument")?);
        }
        let mut process = Process::new(self.path(words[0], Usage::Other)?);
        for pair in words.windows(2) {
            let usage =
                if precedes_script(pair[0].literal()?) { Usage::Script } else { Usage::Argument };
            process = process.args([self.path(pair[1], usage)?]);
        }
        for (name, value) in &self.variables.defined {
            process = match value {
                // VS Code adds to the search path, where other hosts replace it.
                Some(value) if name == "PATH" && self.source.is_vs_code => {
                    process.env(name, append_to_path(value))
                }
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        // No host sends headers to a child. The lookup keeps the key from being refused as unknown.
        keys.get(&["headers"]);
        Ok(match keys.get(&["cwd"]) {
            Some(folder) => process.current_dir(self.file(folder)?),
            None if self.source.is_vs_code => process.current_dir(&self.source.workspace),
            None => process,
        })
    }

    fn http(&mut self, keys: &Keys<'_>, url: Member<'_>) -> Result<Http, Fault> {
        // No child gets these variables, so an error matters only if a header or the URL uses one.
        let _reported_where_needed = self.define_variables(keys);
        let url_text = self.text(url, Usage::Other)?;
        if http_url(&url_text).is_none() {
            return Err(url.fault("is not one such as https://example.com/mcp"));
        }
        let mut http = Http::new(url_text);
        if let Some(headers) = keys.get(&["headers"]) {
            for (name, value) in pairs(headers)? {
                if let Some(value) = value {
                    http = http.header(name, self.text(value, Usage::Setting)?);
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
                self.variables.defined.push((name, Some(value)));
            }
        }
        for variables in keys.all(&["env", "environment"]) {
            for (name, value) in pairs(variables)? {
                let value = value.map(|value| self.text(value, Usage::Setting)).transpose()?;
                self.variables.defined.push((name.to_owned(), value));
            }
        }
        Ok(())
    }

    pub fn flag(&mut self, keys: &Keys<'_>, key: &str) -> Result<Option<bool>, Fault> {
        let Some(flag) = keys.get(&[key]) else { return Ok(None) };
        let text = self.text(flag, Usage::Other)?.trim().to_lowercase();
        text.parse().map(Some).map_err(|_| flag.fault("must be true or false"))
    }

    /// Returns a string with its variables expanded, or a number or a `bool` as it is written.
    pub fn text(&mut self, member: Member<'_>, usage: Usage) -> Result<String, Fault> {
        self.variables.expand(member.literal()?, usage).map_err(|cause| member.fault_within(cause))
    }

    /// As [`text`](Self::text), but expands a leading `~` to the home folder, as VS Code does.
    fn path(&mut self, member: Member<'_>, usage: Usage) -> Result<OsString, Fault> {
        let mut text = self.text(member, usage)?;
        // Spaces around a command or a folder come from pasting. An argument may need them.
        if usage == Usage::Other {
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
        Ok(self.source.workspace.join(self.path(member, Usage::Other)?))
    }
}

/// Returns the names and values of `env` or `headers`, with `None` for `null`.
fn pairs(member: Member<'_>) -> Result<Vec<(&str, Option<Member<'_>>)>, Fault> {
    let object = Keys::of(member.value)
        .ok_or_else(|| member.fault("must be an object of names and values"))?;
    let pairs = object.members().map(|Member { key, value }| {
        (key, value.as_null_keyword().is_none().then_some(Member { value, ..member }))
    });
    Ok(pairs.collect())
}

/// Returns true if a shell takes the argument after `argument` as code, as after `sh -lc`.
fn precedes_script(argument: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-lic", "-ilc", "-command"]
        .iter()
        .any(|flag| flag.eq_ignore_ascii_case(argument))
}

fn append_to_path(folders: &str) -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_default();
    if !path.is_empty() {
        path.push(if cfg!(windows) { ";" } else { ":" });
    }
    path.push(folders);
    path
}

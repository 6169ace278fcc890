//! Expands `${…}`, `$NAME` and `{env:…}` in a file's strings.

use std::{env, path::MAIN_SEPARATOR_STR};

use super::{
    inputs::Inputs,
    source::{Source, check_decoded, read_text},
};
use crate::util::excerpt;

/// How deep defaults may be nested.
const MAX_DEPTH: usize = 16;

/// What a string is used for, which decides how its variables are expanded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    /// An argument. The child may itself expand the variables that it gets, as `mcp-remote` does.
    Argument,
    /// An argument that a shell runs. `$NAME` is left to the shell, or its value would become code.
    Script,
    /// A value in `env` or `headers`, where an unset `$NAME` is a missing secret rather than text.
    Setting,
    Other,
}

/// The variables of one entry.
pub(super) struct Variables<'a, 'i> {
    source: &'a Source,
    inputs: &'a mut Inputs<'i>,
    /// Whether `{file:…}` stands for a file's text, as in opencode.
    reads_files: bool,
    /// The variables that the entry has set for its child so far. `None` removes one.
    pub defined: Vec<(String, Option<String>)>,
}

impl<'a, 'i> Variables<'a, 'i> {
    pub fn new(source: &'a Source, inputs: &'a mut Inputs<'i>, reads_files: bool) -> Self {
        Self { source, inputs, reads_files, defined: Vec::new() }
    }

    /// Expands the variables in `text`, but not those in their values.
    pub fn expand(&mut self, text: &str, usage: Usage) -> Result<String, String> {
        self.expand_within(text, usage, MAX_DEPTH)
    }

    fn expand_within(&mut self, text: &str, usage: Usage, levels: usize) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(['$', '{']) {
            expanded += &rest[..start];
            rest = &rest[start..];
            let (value, length) = if let Some(inside) = enclosed(rest, "${") {
                (self.braced(inside, usage, levels)?, inside.len() + "${}".len())
            } else if let Some(name) = enclosed(rest, "{env:") {
                (Some(self.variable(name).ok_or_else(|| unset(name))?), name.len() + "{env:}".len())
            } else if let Some(path) = enclosed(rest, "{file:").filter(|_| self.reads_files) {
                (Some(self.file_text(path)?), path.len() + "{file:}".len())
            } else if let Some(name) = bare_name(rest) {
                let is_word = (expanded.is_empty() || expanded.ends_with(' '))
                    && matches!(rest[name.len() + 1..].chars().next(), None | Some('/'));
                (self.bare(name, usage, is_word)?, name.len() + 1)
            } else {
                (None, 1)
            };
            expanded += value.as_deref().unwrap_or(&rest[..length]);
            rest = &rest[length..];
        }
        Ok(expanded + rest)
    }

    /// Returns the value of `${expression}`, or `None` if it is left unexpanded.
    fn braced(
        &mut self,
        expression: &str,
        usage: Usage,
        levels: usize,
    ) -> Result<Option<String>, String> {
        let (name, default) = match expression.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (expression, None),
        };
        let value = match name.split_once(':') {
            Some(("env", name)) => self.variable(name).ok_or_else(|| unset(name)),
            Some(("input", id)) => self.inputs.value(id),
            Some(_) => {
                return Err(format!(
                    "only an editor can fill in `${{{}}}`: write `${{NAME}}`, and set that variable",
                    excerpt(name)
                ));
            }
            None if self.is_left_for_child(name, usage) => return Ok(None),
            None => self.variable(name).ok_or_else(|| unset(name)),
        };
        match (value, default) {
            (Ok(value), _) if !value.is_empty() => Ok(Some(value)),
            (_, Some(default)) => {
                let levels = levels.checked_sub(1).ok_or("the defaults are nested too deeply")?;
                self.expand_within(default, usage, levels).map(Some)
            }
            (value, None) => value.map(Some),
        }
    }

    /// Returns the value of Gemini CLI's `$NAME`. Other hosts treat that as text, as in a password,
    /// so an unset one is left as it is, except in a setting where it `is_word` in capitals.
    fn bare(&self, name: &str, usage: Usage, is_word: bool) -> Result<Option<String>, String> {
        if usage == Usage::Script || self.is_left_for_child(name, usage) {
            return Ok(None);
        }
        let is_clearly_variable = is_word && !name.contains(char::is_lowercase);
        match self.variable(name) {
            None if usage == Usage::Setting && is_clearly_variable => Err(unset(name)),
            value => Ok(value),
        }
    }

    /// Returns true if `name` is in an argument, and the entry gives the child its own value for
    /// it. One that is only passed on (`"KEY": "${KEY}"`) is expanded, since few programs do that.
    fn is_left_for_child(&self, name: &str, usage: Usage) -> bool {
        matches!(usage, Usage::Argument | Usage::Script)
            && self.defined_value(name).is_some_and(|it| env::var(name).ok().as_ref() != Some(it))
    }

    fn defined_value(&self, name: &str) -> Option<&String> {
        self.defined.iter().rfind(|(defined, _)| defined == name)?.1.as_ref()
    }

    fn variable(&self, name: &str) -> Option<String> {
        let workspace = &self.source.workspace;
        let folder = || Some(workspace.display().to_string());
        match name {
            "workspaceFolder" | "workspaceRoot" | "workspacePath" | "extensionPath" => folder(),
            "workspaceFolderBasename" => Some(workspace.file_name()?.display().to_string()),
            "userHome" => Some(env::home_dir()?.display().to_string()),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.to_owned()),
            "CLAUDE_PLUGIN_ROOT" | "CLAUDE_PROJECT_DIR" => env::var(name).ok().or_else(folder),
            _ => env::var(name).ok().or_else(|| self.defined_value(name).cloned()),
        }
    }

    fn file_text(&self, path: &str) -> Result<String, String> {
        let path = match (path.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.source.workspace.join(path),
        };
        let text =
            read_text(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        check_decoded(&text)?;
        Ok(text.trim().to_owned())
    }
}

/// Returns the text between `opening`, at the start of `text`, and the matching `}`.
fn enclosed<'t>(text: &'t str, opening: &str) -> Option<&'t str> {
    let inside = text.strip_prefix(opening)?;
    let mut depth = 1_usize;
    let end = inside.bytes().position(|byte| {
        depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
        depth == 0
    })?;
    Some(&inside[..end])
}

/// Returns the name of the `$NAME` at the start of `text`.
fn bare_name(text: &str) -> Option<&str> {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let name = text.strip_prefix('$')?.split(|character| !is_part(character)).next()?;
    name.starts_with(|first: char| first.is_ascii_alphabetic()).then_some(name)
}

fn unset(name: &str) -> String {
    format!("the variable `{}` is not set", excerpt(name))
}

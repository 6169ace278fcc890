//! `${…}`, `$NAME` and `{env:…}` in a file's strings.

use std::{env, path::MAIN_SEPARATOR_STR};

use super::{
    inputs::Inputs,
    source::{Source, check_decoded, read_text},
};
use crate::util::excerpt;

/// How deep defaults may be nested.
const MOST_LEVELS: usize = 16;

/// What a string is for, which decides what becomes of a variable in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// The child may fill in the variables that it gets, as `mcp-remote` does.
    Argument,
    /// An argument that a shell runs. `$NAME` is the shell's, or its value would become code.
    Script,
    /// A value in `env` or `headers`, where an unset `$NAME` is a missing key rather than text.
    Setting,
    Other,
}

/// The variables of one entry.
pub(super) struct Variables<'a, 'i> {
    source: &'a Source,
    inputs: &'a mut Inputs<'i>,
    /// Whether `{file:…}` stands for a file's text, as in opencode.
    reads_files: bool,
    /// What the entry sets for its child so far, or with `None` removes.
    defined: Vec<(String, Option<String>)>,
}

impl<'a, 'i> Variables<'a, 'i> {
    pub fn new(source: &'a Source, inputs: &'a mut Inputs<'i>, reads_files: bool) -> Self {
        Self { source, inputs, reads_files, defined: Vec::new() }
    }

    pub fn define(&mut self, name: String, value: Option<String>) {
        self.defined.push((name, value));
    }

    pub fn defined(&self) -> &[(String, Option<String>)] {
        &self.defined
    }

    /// Fills in the variables of `text`. Their values are not searched for more.
    pub fn expand(&mut self, text: &str, place: Place) -> Result<String, String> {
        self.expand_within(text, place, MOST_LEVELS)
    }

    fn expand_within(&mut self, text: &str, place: Place, levels: usize) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some(start) = rest.find(['$', '{']) {
            expanded += &rest[..start];
            rest = &rest[start..];
            let (value, length) = if let Some(inside) = enclosed(rest, "${") {
                (self.braced(inside, place, levels)?, inside.len() + "${}".len())
            } else if let Some(name) = enclosed(rest, "{env:") {
                (Some(self.variable(name).ok_or_else(|| unset(name))?), name.len() + "{env:}".len())
            } else if let Some(path) = enclosed(rest, "{file:").filter(|_| self.reads_files) {
                (Some(self.file_text(path)?), path.len() + "{file:}".len())
            } else if let Some(name) = bare_name(rest) {
                let is_word = (expanded.is_empty() || expanded.ends_with(' '))
                    && matches!(rest[name.len() + 1..].chars().next(), None | Some('/'));
                (self.bare(name, place, is_word)?, name.len() + 1)
            } else {
                (None, 1)
            };
            expanded += value.as_deref().unwrap_or(&rest[..length]);
            rest = &rest[length..];
        }
        Ok(expanded + rest)
    }

    /// The value of `${expression}`, or `None` if it stays as it is.
    fn braced(
        &mut self,
        expression: &str,
        place: Place,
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
            None if self.is_left_for_child(name, place) => return Ok(None),
            None => self.variable(name).ok_or_else(|| unset(name)),
        };
        match (value, default) {
            (Ok(value), default) if !value.is_empty() || default.is_none() => Ok(Some(value)),
            (_, Some(default)) => {
                let levels = levels.checked_sub(1).ok_or("the defaults are nested too deeply")?;
                self.expand_within(default, place, levels).map(Some)
            }
            (value, None) => value.map(Some),
        }
    }

    /// The value of Gemini CLI's `$NAME`. To other hosts that is text, as in a password, so it stays
    /// unless the variable is set or it `is_word` in capitals.
    fn bare(&self, name: &str, place: Place, is_word: bool) -> Result<Option<String>, String> {
        if place == Place::Script || self.is_left_for_child(name, place) {
            return Ok(None);
        }
        let is_clearly_variable = is_word && !name.contains(char::is_lowercase);
        match self.variable(name) {
            None if place == Place::Setting && is_clearly_variable => Err(unset(name)),
            value => Ok(value),
        }
    }

    /// Whether the entry gives the child its own value for `name`. One that it only hands on, as in
    /// `"KEY": "${KEY}"`, is filled in, since most programs do not do that themselves.
    fn is_left_for_child(&self, name: &str, place: Place) -> bool {
        matches!(place, Place::Argument | Place::Script)
            && self.own(name).is_some_and(|own| env::var(name).ok().as_ref() != Some(own))
    }

    fn own(&self, name: &str) -> Option<&String> {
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
            _ => env::var(name).ok().or_else(|| self.own(name).cloned()),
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

/// What stands between `opening`, at the start of `text`, and the `}` that belongs to it.
fn enclosed<'t>(text: &'t str, opening: &str) -> Option<&'t str> {
    let inside = text.strip_prefix(opening)?;
    let mut depth = 1_usize;
    let end = inside.bytes().position(|byte| {
        depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
        depth == 0
    })?;
    Some(&inside[..end])
}

/// The name of the `$NAME` at the start of `text`.
fn bare_name(text: &str) -> Option<&str> {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let name = text.strip_prefix('$')?.split(|character| !is_part(character)).next()?;
    name.starts_with(|first: char| first.is_ascii_alphabetic()).then_some(name)
}

fn unset(name: &str) -> String {
    format!("the variable `{}` is not set", excerpt(name))
}

//! Formats error messages about arguments. Formatting is lazy, since trials print no problems.

use std::fmt;

use super::rules::{Kind, Node, Rule};
use crate::{
    protocol::Error,
    util::{
        excerpt, join,
        json::{items, unquote},
    },
};

/// Returns the error for arguments with `count` problems, of which `problems` are the first.
pub(super) fn invalid_arguments(problems: &[String], count: usize) -> Error {
    Error::invalid_params(format!("Invalid arguments:{}", list(problems, count)))
}

pub(super) fn list(problems: &[String], count: usize) -> String {
    let mut text = format!("\n- {}", problems.join("\n- "));
    if count > problems.len() {
        text += &format!("\n- and {} more", count - problems.len());
    }
    text
}

/// Displays the start of a value. If it is cut short, adds its size, which a model cannot count.
pub(super) struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = excerpt(self.0);
        if !start.ends_with('…') {
            f.write_str(&start)
        } else if let Some(text) = unquote(self.0) {
            write!(f, "{start} ({} characters)", text.chars().count())
        } else if let Some(count @ 2..) = items(self.0).map(Iterator::count) {
            write!(f, "{start} ({count} items)")
        } else {
            f.write_str(&start)
        }
    }
}

/// Displays every alternative that a node accepts.
pub(super) struct Expected<'a>(pub &'a Node);

impl fmt::Display for Expected<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Node { options, keeps_null, accepts_any, .. } = self.0;
        let worth_naming =
            |rule: &&Rule| *keeps_null || options.len() == 1 || !matches!(rule.kind, Kind::Null);
        let mut words: Vec<&str> =
            options.iter().filter(worth_naming).map(|rule| &*rule.expected).collect();
        words.dedup();
        match &words[..] {
            _ if *accepts_any => f.write_str("any value"),
            [] => f.write_str("nothing"),
            _ => f.write_str(&join(words, "or")),
        }
    }
}

//! The parts of a report. They format only when printed, since most problems of a trial never are.

use std::fmt;

use super::rules::{Kind, Node, Rule};
use crate::{
    protocol::{Error, handler_error},
    util::{
        excerpt, join,
        json::{items, unquote},
    },
};

/// The error for arguments that have `count` problems, of which these are the first.
pub(super) fn refusal(problems: &[String], count: usize) -> Error {
    Error(handler_error::Kind::Arguments(format!("Invalid arguments:{}", list(problems, count))))
}

pub(super) fn list(problems: &[String], count: usize) -> String {
    let mut text = format!("\n- {}", problems.join("\n- "));
    if count > problems.len() {
        text += &format!("\n- and {} more", count - problems.len());
    }
    text
}

/// The start of a value. One that is cut short also says its size, which a model cannot count.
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

/// All that a value may be.
pub(super) struct Expected<'a>(pub &'a Node);

impl fmt::Display for Expected<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Node { options, keeps_null, is_free, .. } = self.0;
        let worth_naming =
            |rule: &&Rule| *keeps_null || options.len() == 1 || !matches!(rule.kind, Kind::Null);
        let mut words: Vec<&str> =
            options.iter().filter(worth_naming).map(|rule| &*rule.expected).collect();
        words.dedup();
        match &words[..] {
            _ if *is_free => f.write_str("any value"),
            [] => f.write_str("nothing"),
            _ => f.write_str(&join(words, "or")),
        }
    }
}

//! Takes what is only for rustdoc out of a doc comment that the model will read.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// The sections that Rust's API guidelines name. They are written for the function's callers in Rust.
const RUST_SECTIONS: [&str; 5] = ["Errors", "Panics", "Safety", "Example", "Examples"];

/// A Rust path as rustdoc takes it, such as `crate::Store`, `fn@open`, `open()` or `Vec<T>`.
const PATH: &str = r"(?:\w+@)?\w+(?:::\w+)*(?:<[^<>]*>|\(\)|!)?";

/// Matches a link to a Rust item, or a code span, in which nothing is a link. A bare `[name]` is
/// left alone, since `[optional]` and `[a]` are ordinary text more often than links.
static LINK_OR_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let with_target = format!(r"\B\[([^\[\]]+)\](?:\(`?{PATH}`?\)|\[`{PATH}`\]|\[\w+(?:::\w+)+\])");
    let alone = r"\[(`[^`]+`|\w+(?:::\w+)+(?:\(\))?)\](\()?";
    Regex::new(&format!("{with_target}|{alone}|``.*?``|`[^`]*`")).expect("the pattern is valid")
});

/// Matches a line that gives a link's target, such as ``[`Store`]: crate::Store``.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^\[(`[^`]+`\]: {PATH}|[^\]]+\]: \w+(::\w+)+)$"))
        .expect("the pattern is valid")
});

/// Returns `text` without rustdoc's sections, and with each link to a Rust item as its text alone.
pub(crate) fn without_rustdoc(text: &str) -> String {
    if !text.contains(['[', '#']) {
        return text.to_owned();
    }
    let mut lines = Vec::new();
    let mut is_code = false;
    // The level of the heading whose section is being left out.
    let mut skipped_level = None;
    for line in text.lines() {
        is_code ^= line.trim_start().starts_with("```");
        if let Some((level, title)) = heading(line).filter(|_| !is_code)
            && skipped_level.is_none_or(|skipped| level <= skipped)
        {
            skipped_level = RUST_SECTIONS.contains(&title).then_some(level);
        }
        match line {
            _ if skipped_level.is_some() => {}
            _ if is_code || !line.contains('[') => lines.push(line.into()),
            _ if DEFINITION.is_match(line.trim()) => {}
            _ => lines.push(LINK_OR_CODE.replace_all(line, text_of_link)),
        }
    }
    lines.join("\n").trim().to_owned()
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let line = line.trim();
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    Some((level, title.strip_prefix(' ').filter(|_| level > 0)?))
}

fn text_of_link(found: &Captures<'_>) -> String {
    // If a parenthesis follows that holds no Rust path, the link is to a web page.
    let alone = found.get(2).filter(|_| found.get(3).is_none());
    found.get(1).or(alone).map_or(&found[0], |text| text.as_str()).to_owned()
}

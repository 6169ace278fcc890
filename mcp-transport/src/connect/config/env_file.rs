//! Parses the variables in an entry's `envFile`.
//!
//! Values are literal text, as in VS Code. The `dotenv` crates read them as a shell would, which
//! changes a password with `$` and refuses a Windows path or a value with spaces.

use std::path::Path;

use super::source::{check_decoded, read_text};

/// Returns the names and values, in the file's order. An error never quotes a value.
pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let file = path.display();
    let text = read_text(path).map_err(|error| format!("cannot read {file}: {error}"))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Vec::new();
    let mut lines = text.split('\n').zip(1..);
    while let Some((line, number)) = lines.next() {
        let fault = |cause: &str| format!("line {number} of {file}: {cause}");
        let line = line.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        let line = line.strip_prefix("export ").unwrap_or(line);
        // Hosts skip a line that assigns nothing, such as a title or `set -a`.
        let assignment = line.split_once(['=', ':']).filter(|_| !line.starts_with('#'));
        let Some((name, value)) = assignment else { continue };
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            if line.contains('=') && !name.is_empty() {
                return Err(fault("a variable's name has no spaces"));
            }
            continue;
        }
        let value = match value.trim_start().chars().next() {
            Some(quote @ ('"' | '\'' | '`')) => {
                let more = lines.by_ref().map(|(line, _)| line);
                quoted(&value.trim_start()[1..], quote, more)
                    .ok_or_else(|| fault("the value does not end with its closing quote"))?
            }
            _ => without_comment(value).trim().to_owned(),
        };
        check_decoded(name).and(check_decoded(&value)).map_err(fault)?;
        variables.push((name.to_owned(), value));
    }
    Ok(variables)
}

/// Returns a value up to its closing `quote`, which may be in `more` lines, as for a private key.
fn quoted<'a>(first: &'a str, quote: char, more: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut value = String::new();
    for (index, line) in [first].into_iter().chain(more).enumerate() {
        if !line.contains(quote) {
            value = value + line + "\n";
            continue;
        }
        let ends_value = |offset: &usize| {
            matches!(line[offset + 1..].trim_start().chars().next(), None | Some('#'))
        };
        let mut quotes = line.match_indices(quote).map(|(offset, _)| offset);
        // On a later line, a quote with text after it opens the value of another variable.
        let end =
            if index == 0 { quotes.find(ends_value) } else { quotes.next().filter(ends_value) };
        value += &line[..end?];
        return Some(match quote {
            '"' => value.replace("\\n", "\n").replace("\\r", "\r"),
            _ => value,
        });
    }
    None
}

/// Removes a trailing comment. A `#` within a word is part of it, as in a URL or a password.
fn without_comment(text: &str) -> &str {
    let mut starts = text.match_indices('#').map(|(start, _)| start);
    let start = starts.find(|start| text[..*start].ends_with(char::is_whitespace));
    &text[..start.unwrap_or(text.len())]
}

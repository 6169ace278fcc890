//! Reads the YAML frontmatter of a `SKILL.md`, and checks it by the Agent Skills specification.

use serde_json::Value;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::util::Object;

/// These limits hold with all aliases expanded, so a small file cannot take much memory.
const MAX_BYTES: usize = 64 << 10;
const MAX_VALUES: usize = 2_000;
const MAX_DEPTH: usize = 16;

/// What is wrong with a `SKILL.md`, and on which of its lines.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(crate) struct Fault {
    pub line: u64,
    pub cause: String,
}

fn fault(line: u64, cause: impl Into<String>) -> Fault {
    Fault { line, cause: cause.into() }
}

/// The start of a `SKILL.md`, up to the line that closes its frontmatter. It keeps the opening
/// `---`, so that the parser counts lines as the file does.
pub(crate) struct Frontmatter<'a>(&'a str);

impl<'a> Frontmatter<'a> {
    pub fn of(file: &'a [u8]) -> Result<Self, Fault> {
        let text = str::from_utf8(file).map_err(|error| {
            let breaks = file[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n');
            fault(breaks.count() as u64 + 1, "the text is not UTF-8; save the file as UTF-8")
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if text.starts_with("---\r") && !text.contains('\n') {
            return Err(fault(1, "its lines end in CR alone; save the file with LF or CRLF"));
        }
        let is_fence = |line: &str| line.trim_ascii_end() == "---";
        let mut lines = text.split_inclusive('\n');
        let opening = lines.next().filter(|line| is_fence(line)).ok_or_else(|| {
            fault(1, "the first line must be `---`, which opens the YAML frontmatter")
        })?;
        let mut length = opening.len();
        for line in lines {
            if is_fence(line) {
                return Ok(Self(&text[..length]));
            }
            length += line.len();
            if length > MAX_BYTES {
                return Err(fault(1, format!("the frontmatter does not end in {MAX_BYTES} bytes")));
            }
        }
        Err(fault(1, "no line `---` closes the frontmatter"))
    }

    /// Returns the fields as YAML 1.2 reads them, where `yes` and `no` are text.
    fn fields(&self) -> Result<Object, Fault> {
        self.parse(true)
    }

    fn parse(&self, is_yaml_1_2: bool) -> Result<Object, Fault> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_nodes: MAX_VALUES,
                max_depth: MAX_DEPTH,
                max_total_scalar_bytes: MAX_BYTES,
            },
            strict_booleans: is_yaml_1_2,
            allow_numeric_underscores: !is_yaml_1_2,
            with_snippet: false,
        };
        match serde_saphyr::from_str_with_options(self.0, options) {
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(_) => Err(fault(2, "the frontmatter must have the fields `name` and `description`")),
            Err(error) => {
                let line = error.location().map_or(1, |location| location.line());
                let cause = match error.budget_breach() {
                    Some(_) => format!(
                        "with its aliases expanded, the frontmatter is over {MAX_VALUES} values, {MAX_DEPTH} levels or {MAX_BYTES} bytes"
                    ),
                    // The parser's message would not help, since an editor shows an ordinary space.
                    None if let Some(index) = self.0.lines().position(has_misplaced_space) => {
                        let cause = "invalid YAML: a no-break space stands for an ordinary one";
                        return Err(fault(index as u64 + 1, cause));
                    }
                    None => {
                        let message = UserMessageFormatter.format_message(error.original_error());
                        format!("invalid YAML: {:.200}", message.replace(char::is_control, " "))
                    }
                };
                Err(fault(line, cause))
            }
        }
    }

    /// Returns the fields, if they are valid for a skill in a folder of this name. The name of the
    /// folder that an author passes in is not known, and can be any.
    pub(super) fn valid_fields(&self, folder: Option<&str>) -> Result<Object, Fault> {
        let fields = self.fields()?;
        let name = self.text(&fields, "name", 64)?;
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'))
        };
        if !name.split('-').all(is_word) {
            let rule = "must be lower-case letters and digits, with single hyphens between them";
            return Err(self.fault_in("name", &format!("is {name:?}, but {rule}")));
        }
        if let Some(folder) = folder.filter(|folder| *folder != name) {
            let cause = format!("is `{name}`, but must be the name of its folder, `{folder}`");
            return Err(self.fault_in("name", &cause));
        }
        self.text(&fields, "description", 1024)?;
        if fields.contains_key("compatibility") {
            self.text(&fields, "compatibility", 500)?;
        }
        Ok(fields)
    }

    /// Returns a required field that is text of at most `limit` characters.
    fn text<'f>(&self, fields: &'f Object, field: &str, limit: usize) -> Result<&'f str, Fault> {
        let cause = match fields.get(field) {
            None => "is missing from the frontmatter".to_owned(),
            Some(Value::Null) => "is empty".to_owned(),
            Some(Value::String(text)) => match text.chars().count() {
                _ if text.trim().is_empty() => "is empty".to_owned(),
                count if count > limit => format!("has {count} characters, and can have {limit}"),
                _ => return Ok(text),
            },
            Some(_) => "must be text; put it in quotes".to_owned(),
        };
        Err(self.fault_in(field, &cause))
    }

    fn fault_in(&self, field: &str, cause: &str) -> Fault {
        let has_field = |line: &str| {
            line.split_once(':')
                .is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == field)
        };
        let index = self.0.lines().position(has_field).unwrap_or(0);
        fault(index as u64 + 1, format!("`{field}` {cause}"))
    }

    /// Returns a field in which the file differs from what its entry says, if there is one.
    #[cfg(feature = "client")]
    pub fn difference(&self, entry: &Object) -> Result<Option<String>, Fault> {
        let difference = |fields: Object| {
            let differs = |key: &&String| match (fields.get(*key), entry.get(*key)) {
                (Some(own), Some(listed)) => !is_same(own, listed),
                _ => true,
            };
            fields.keys().chain(entry.keys()).find(differs).cloned()
        };
        // A server's parser may follow YAML 1.1, as PyYAML does.
        let fits_yaml_1_1 = || self.parse(false).is_ok_and(|fields| difference(fields).is_none());
        Ok(difference(self.fields()?).filter(|_| !fits_yaml_1_1()))
    }
}

/// Returns true if a no-break space indents `line`, or follows its key.
fn has_misplaced_space(line: &str) -> bool {
    let after_key = line.split_once(':').map_or("", |(_, value)| value);
    line.trim_ascii_start().starts_with('\u{a0}') || after_key.starts_with('\u{a0}')
}

/// Compares as JSON does, which has one kind of number: a server in JavaScript sends `1.0` as `1`.
#[cfg(feature = "client")]
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, a)| other.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => one == other,
    }
}

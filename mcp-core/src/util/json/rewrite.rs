//! Changes some parts of an array or an object, and copies nothing if none changes.

use super::RawJson;

/// Edits `original`, whose parts must be visited in order. `key` is `None` for an array's items.
pub(crate) struct Rewrite<'a> {
    original: &'a str,
    /// The length of the start of `original` that stays as it is.
    unchanged: usize,
    /// The new text so far, from the first change on.
    changed: Option<String>,
}

impl<'a> Rewrite<'a> {
    pub fn new(original: &'a str) -> Self {
        Self { original, unchanged: 1, changed: None }
    }

    /// Keeps the next part, whose `value` is a slice of the original.
    pub fn keep(&mut self, key: Option<&str>, value: &'a str) {
        match self.changed {
            Some(_) => self.put(key, value),
            None => {
                self.unchanged = value.as_ptr().addr() + value.len() - self.original.as_ptr().addr()
            }
        }
    }

    /// Writes a new or changed part.
    pub fn put(&mut self, key: Option<&str>, value: &str) {
        let text = self.text();
        if text.len() > 1 {
            text.push(',');
        }
        if let Some(key) = key {
            text.push_str(RawJson::of(&key).as_str());
            text.push(':');
        }
        text.push_str(value);
    }

    /// Omits the next part.
    pub fn leave_out(&mut self) {
        self.text();
    }

    /// Returns the new text, or `None` if nothing changed.
    pub fn finish(self) -> Option<String> {
        let closing_bracket = &self.original[self.original.len() - 1..];
        self.changed.map(|text| text + closing_bracket)
    }

    fn text(&mut self) -> &mut String {
        self.changed.get_or_insert_with(|| self.original[..self.unchanged].to_owned())
    }
}

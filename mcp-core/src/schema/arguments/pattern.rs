//! A regular expression of a schema.

use regex_lite::Regex;

use crate::schema::pattern::for_checking;

#[derive(Debug)]
pub(super) struct Pattern {
    pub source: String,
    regex: Regex,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(&for_checking(source))
            .map_err(|error| format!("the pattern `{source}` cannot be used: {error}"))?;
        Ok(Self { source: source.to_owned(), regex })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}

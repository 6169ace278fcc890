//! A regular expression of a schema.

use std::fmt;

use regex_lite::Regex;

use crate::schema::pattern::for_checking;

/// It hides the engine, whose code would otherwise be in every server just to drop one.
pub(super) struct Pattern {
    pub source: String,
    matcher: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(&for_checking(source))
            .map_err(|error| format!("the pattern `{source}` cannot be used: {error}"))?;
        Ok(Self { source: source.to_owned(), matcher: Box::new(move |text| regex.is_match(text)) })
    }

    pub fn is_match(&self, text: &str) -> bool {
        (self.matcher)(text)
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

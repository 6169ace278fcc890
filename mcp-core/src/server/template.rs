//! Matches addresses against the part of RFC 6570 that can be read backwards without doubt.

use percent_encoding::percent_decode_str;
use regex_lite::Regex;

use crate::Object;

pub(super) struct Template {
    /// The text before the first variable, which rules most addresses out at once.
    prefix: String,
    pattern: Regex,
    in_path: Vec<String>,
    in_query: Vec<String>,
}

impl Template {
    /// `None` for an address without variables.
    pub fn parse(template: &str) -> Result<Option<Self>, String> {
        let scheme = template.split_once(':').map_or("", |(scheme, _)| scheme);
        if !scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            || !scheme
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
        {
            return Err("an address starts with a scheme, as in `note://{id}`".to_owned());
        }
        let mut parts = template.split('{');
        let prefix = parts.next().unwrap_or_default();
        let (mut pattern, mut in_path, mut in_query) =
            (String::from("(?s)^"), Vec::new(), Vec::new());
        for part in parts {
            let (expression, literal) = part.split_once('}').ok_or("a `{` is never closed")?;
            if !in_query.is_empty() || (expression.starts_with('?') && !literal.is_empty()) {
                return Err("`{?…}` must come last".to_owned());
            }
            if let Some(names) = expression.strip_prefix('?') {
                in_query.extend(names.split(',').map(String::from));
            } else {
                pattern += if expression.starts_with('+') { "(.+)" } else { "([^/?#]+)" };
                pattern += &regex_lite::escape(literal);
                in_path.push(expression.strip_prefix('+').unwrap_or(expression).to_owned());
            }
        }
        let names: Vec<&String> = in_path.iter().chain(&in_query).collect();
        for (index, name) in names.iter().enumerate() {
            if name.is_empty()
                || !name
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || character == '_')
            {
                return Err(format!(
                    "`{{{name}}}` is not supported: write `{{name}}`, `{{+name}}` or `{{?a,b}}`"
                ));
            }
            if names[..index].contains(name) {
                return Err(format!("`{{{name}}}` appears twice"));
            }
        }
        if names.is_empty() {
            return Ok(None);
        }
        let pattern = Regex::new(&(pattern + "$")).map_err(|error| error.to_string())?;
        Ok(Some(Self { prefix: prefix.to_owned(), pattern, in_path, in_query }))
    }

    pub fn always_gives(&self, name: &str) -> bool {
        self.in_path.iter().any(|known| known == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.always_gives(name) || self.in_query.iter().any(|known| known == name)
    }

    /// The variables of `uri`, as strings, if it fits.
    pub fn variables(&self, uri: &str) -> Option<Object> {
        let rest = uri.strip_prefix(&self.prefix)?;
        let (path, query) =
            rest.split_once('?').filter(|_| !self.in_query.is_empty()).unwrap_or((rest, ""));
        let captures = self.pattern.captures(path)?;
        let from_path = self
            .in_path
            .iter()
            .map(String::as_str)
            .zip(captures.iter().skip(1).flatten().map(|found| found.as_str()));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let from_query = pairs.filter(|(name, _)| self.in_query.iter().any(|known| known == name));
        let decode = |(name, value): (&str, &str)| {
            Some((name.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into()))
        };
        from_path.chain(from_query).map(decode).collect()
    }
}

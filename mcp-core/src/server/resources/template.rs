//! Matches URIs against templates, for the subset of RFC 6570 that can be matched unambiguously.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use regex_lite::Regex;

use crate::util::{
    Object,
    uri::{NormalForm, normalize},
};

/// The path separators of all operating systems, so that a server behaves the same on each.
const SEPARATORS: [char; 2] = ['/', '\\'];
const BEFORE_FILE_PATH: [&str; 4] = ["file:", "file://", "file:///", "file://localhost"];

pub(crate) struct Template {
    /// The template as its author wrote it.
    exact: PathPattern,
    /// The template for normalized URIs. `None` if normalizing it would lose a variable.
    normal: Option<PathPattern>,
    in_path: Vec<String>,
    in_query: Vec<String>,
}

/// A template without its query.
struct PathPattern {
    /// The text around the variables. The first literal is a prefix that rules out most URIs
    /// quickly.
    literals: Vec<String>,
    /// Matches everything after the first literal.
    pattern: Regex,
}

impl PathPattern {
    /// `variables` has the pattern of each variable.
    fn new(literals: Vec<String>, variables: &[&str]) -> Result<Self, String> {
        let mut pattern = String::from("(?s)^");
        for (variable, literal) in variables.iter().zip(&literals[1..]) {
            pattern += variable;
            pattern += &regex_lite::escape(literal);
        }
        let pattern = Regex::new(&(pattern + "$")).map_err(|error| error.to_string())?;
        Ok(Self { literals, pattern })
    }

    /// Returns the range of each variable in `uri`, if `uri` matches.
    fn find(&self, uri: &str) -> Option<Vec<Range<usize>>> {
        let start = self.literals[0].len();
        let captures = self.pattern.captures(uri.strip_prefix(&self.literals[0])?)?;
        let variables = captures.iter().skip(1).flatten();
        Some(variables.map(|found| start + found.start()..start + found.end()).collect())
    }
}

impl Template {
    /// Parses a URI template. Returns `None` for a URI without variables.
    pub fn parse(template: &str) -> Result<Option<Self>, String> {
        let scheme = template.split_once(':').map_or("", |(scheme, _)| scheme);
        if !scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            || !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        {
            return Err("a URI starts with a scheme, as in `note://{id}`".to_owned());
        }
        let mut parts = template.split('{');
        let mut literals = vec![parts.next().unwrap_or_default().to_owned()];
        let (mut patterns, mut in_path, mut in_query) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let (expression, literal) = part.split_once('}').ok_or("a `{` is never closed")?;
            if !in_query.is_empty() || (expression.starts_with('?') && !literal.is_empty()) {
                return Err("`{?…}` must come last".to_owned());
            }
            if let Some(names) = expression.strip_prefix('?') {
                in_query.extend(names.split(',').map(String::from));
            } else {
                patterns.push(if expression.starts_with('+') { "(.+)" } else { "([^/?#]+)" });
                literals.push(literal.to_owned());
                in_path.push(expression.strip_prefix('+').unwrap_or(expression).to_owned());
            }
        }
        let names: Vec<&String> = in_path.iter().chain(&in_query).collect();
        for (index, name) in names.iter().enumerate() {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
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
        // An escaped NUL stands for each variable: it is in no literal, and has no case to fold.
        let normal: Vec<String> =
            normalize(&literals.join("%00")).split("%00").map(String::from).collect();
        let normal = (normal.len() == literals.len()).then(|| PathPattern::new(normal, &patterns));
        let exact = PathPattern::new(literals, &patterns)?;
        Ok(Some(Self { exact, normal: normal.transpose()?, in_path, in_query }))
    }

    pub fn has_path_variable(&self, name: &str) -> bool {
        self.in_path.iter().any(|known| known == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.has_path_variable(name) || self.in_query.iter().any(|known| known == name)
    }

    /// Returns `uri` if it matches, or else an equivalent URI that matches, if there is one.
    pub fn spelling(&self, uri: &str, normal: &NormalForm) -> Option<String> {
        if self.exact.find(self.split_query(uri).0).is_some() {
            return Some(uri.to_owned());
        }
        let (path, _) = self.split_query(&normal.folded);
        let mut respelled = self.exact.literals[0].clone();
        let values = self.normal.as_ref()?.find(path)?;
        for (value, literal) in values.into_iter().zip(&self.exact.literals[1..]) {
            respelled += &normal.cased[value];
            respelled += literal;
        }
        Some(respelled + &normal.cased[path.len()..])
    }

    /// Splits the query off, if the template has one.
    fn split_query<'a>(&self, uri: &'a str) -> (&'a str, &'a str) {
        uri.split_once('?').filter(|_| !self.in_query.is_empty()).unwrap_or((uri, ""))
    }

    /// Returns true if none of `variables` can lead out of a folder that it is joined to.
    pub fn are_path_safe(&self, variables: &Object) -> bool {
        let is_whole_path = |name| {
            let before = self.exact.literals[0].to_ascii_lowercase();
            self.in_path.first() == Some(name) && BEFORE_FILE_PATH.contains(&&*before)
        };
        variables.iter().all(|(name, value)| {
            let value = value.as_str().unwrap_or_default();
            let climbs = value.split(SEPARATORS).any(|segment| segment == "..");
            !climbs && !value.contains('\0') && (!is_absolute(value) || is_whole_path(name))
        })
    }

    /// Returns the percent-decoded variables of `uri` as strings, if `uri` matches.
    pub fn variables(&self, uri: &str) -> Option<Object> {
        let (path, query) = self.split_query(uri);
        let values = self.exact.find(path)?.into_iter().map(|value| &path[value]);
        let from_path = self.in_path.iter().map(String::as_str).zip(values);
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let from_query = pairs.filter(|(name, _)| self.in_query.iter().any(|known| known == name));
        let decode = |(name, value): (&str, &str)| {
            Some((name.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into()))
        };
        from_path.chain(from_query).map(decode).collect()
    }
}

fn is_absolute(path: &str) -> bool {
    let after_drive = path.strip_prefix(|letter: char| letter.is_ascii_alphabetic());
    after_drive.and_then(|rest| rest.strip_prefix(':')).unwrap_or(path).starts_with(SEPARATORS)
}

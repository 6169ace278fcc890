//! Walks through a JSON value and its rules together, and collects every problem.

use std::{borrow::Cow, collections::HashSet, fmt, hash::RandomState};

use serde_json::{Value, value::RawValue};

use super::{
    fingerprint::fingerprint,
    number::Number,
    path::Path,
    report::{Excerpt, Expected},
    rules::{ArrayRule, Kind, Node, Origin, Rule, Rules},
};
use crate::{
    schema::is_inexact_in_javascript,
    util::json::{Rewrite, as_integer, count_values, nests_deeper, unquote, valid_items},
};

/// How many problems an error message describes. The rest are only counted.
pub(super) const MAX_LISTED: usize = 50;
/// How many unknown keys of one call are compared with the absent fields, to suggest a name.
const MAX_SUGGESTIONS: usize = 1000;
/// How often each byte may be read. Recursive untagged enums could otherwise take forever.
const READS_PER_BYTE: usize = 256;

/// Returns true for `""` and `"null"`, which models send for a value that they mean to omit.
pub(crate) fn is_blank(json: &str) -> bool {
    json == r#""""# || json == r#""null""#
}

pub(super) fn has_content(json: &str) -> bool {
    json != "null" && !is_blank(json)
}

/// The new JSON text of a value, or `None` if the value is unchanged.
pub(super) type NewText = Option<String>;

/// The settings of one walk. By default it converts nothing, and ignores unknown keys.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode<'r> {
    /// Whether a value is converted to what the rules expect, where that loses nothing.
    pub converts: bool,
    /// How deeply the JSON inside a string may nest, when the string is converted.
    pub nesting: usize,
    pub ignored_keys: IgnoredKeys,
    /// Whether to apply only the rules that serde enforces too, to predict what serde will read.
    pub as_serde: bool,
    /// The fields whose `null` counts as absent, though their schema allows it.
    pub drops_null_of: &'r [&'r str],
    /// How many bytes of defaults may still be filled in. With `None`, none are.
    pub room_for_defaults: Option<usize>,
}

/// How a walk treats a key that the schema neither declares nor forbids.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum IgnoredKeys {
    #[default]
    Passed,
    Refused,
    /// The key is written twice, which a Rust type refuses only if it reads the key.
    Doubled,
}

/// What a walk has found so far. Each trial of a variant starts with an empty tally.
#[derive(Default)]
pub(super) struct Tally {
    pub problems: usize,
    /// The values for which the schema has no type, and which are therefore decoded as a tree.
    pub untyped_values: usize,
    pub has_ignored_keys: bool,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.problems += other.problems;
        self.untyped_values += other.untyped_values;
        self.has_ignored_keys |= other.has_ignored_keys;
    }
}

pub(super) struct Walk<'r> {
    pub rules: &'r Rules,
    pub mode: Mode<'r>,
    pub tally: Tally,
    pub problems: Vec<String>,
    /// The optional fields that were given `null` and have kept it, without duplicates.
    pub null_fields: Vec<&'r str>,
    /// A variant is being tried, so problems are only counted.
    pub is_trial: bool,
    pub suggestions_left: usize,
    /// How many more bytes may be read. `None` once the walk has given up.
    pub read_budget: Option<usize>,
}

impl Rules {
    /// Checks `json`. Returns its new text if that has changed, and all that the walk found.
    pub fn walk<'r>(&'r self, json: &str, mode: Mode<'r>) -> (NewText, Walk<'r>) {
        self.walk_node(0, json, mode)
    }

    /// Returns true if `json` fits `node` as it is.
    pub fn allows(&self, node: usize, json: &str) -> bool {
        self.walk_node(node, json, Mode::default()).1.tally.problems == 0
    }

    fn walk_node<'r>(&'r self, node: usize, json: &str, mode: Mode<'r>) -> (NewText, Walk<'r>) {
        let mut walk = Walk {
            rules: self,
            mode,
            tally: Tally::default(),
            problems: Vec::new(),
            null_fields: Vec::new(),
            is_trial: false,
            suggestions_left: MAX_SUGGESTIONS,
            read_budget: Some((json.len() + 1024).saturating_mul(READS_PER_BYTE)),
        };
        let root = if self.origin == Origin::Output { Path::RESULT } else { Path::ARGUMENTS };
        (walk.value(node, json, &root), walk)
    }
}

impl<'r> Walk<'r> {
    pub fn is_for_result(&self) -> bool {
        self.rules.origin == Origin::Output
    }

    pub fn problem(&mut self, path: &Path<'_>, what: fmt::Arguments<'_>) {
        self.tally.problems += 1;
        if !self.is_trial && self.problems.len() < MAX_LISTED {
            self.problems.push(format!("{path}: {what}"));
        }
    }

    pub fn mismatch(&mut self, path: &Path<'_>, expected: impl fmt::Display, json: &str) {
        let got: &dyn fmt::Display = match json {
            _ if !self.is_for_result() => &Excerpt(json),
            "null" => &"null, which is also how NaN and infinity are written",
            // Middleware that redacts results would miss a value quoted in an error.
            _ => &"another value",
        };
        self.problem(path, format_args!("expected {expected}, got {got}"));
    }

    pub fn value(&mut self, node: usize, json: &str, path: &Path<'_>) -> NewText {
        let node = &self.rules.nodes[node];
        self.read_budget = self.read_budget?.checked_sub(json.len());
        if node.accepts_any {
            self.tally.untyped_values += count_values(json);
            return None;
        }
        if let [only] = &node.options[..]
            && only.applies_to(json)
        {
            return self.apply(only, json, path);
        }
        if let Some(new_text) = self.choose(node, json, path) {
            return new_text;
        }
        // A string may hold the JSON of the expected value, as `"5"` does.
        if self.mode.converts
            && let Some(text) = unquote(json)
            && !nests_deeper(&text, self.mode.nesting.saturating_sub(path.depth))
            && let Ok(inner) = serde_json::from_str::<&RawValue>(&text)
            && !inner.get().starts_with('"')
            && let Some(new_text) = self.choose(node, inner.get(), path)
        {
            return new_text.or_else(|| Some(inner.get().to_owned()));
        }
        // A larger number may have been rounded on its way here.
        let takes_digits = |rule: &Rule| matches!(&rule.kind, Kind::String(it) if it.is_digits);
        if self.mode.converts
            && node.options.iter().any(takes_digits)
            && json.parse::<i64>().is_ok_and(|number| !is_inexact_in_javascript(&number.into()))
        {
            let quoted = format!("\"{json}\"");
            return self.choose(node, &quoted, path).flatten().or(Some(quoted));
        }
        self.mismatch(path, Expected(node), json);
        None
    }

    /// Checks `json` against the option that the caller meant. Returns `None` if none applies.
    fn choose(&mut self, node: &'r Node, json: &str, path: &Path<'_>) -> Option<NewText> {
        let mut applicable = node.options.iter().filter(|rule| rule.applies_to(json));
        let new_text = match (applicable.next()?, applicable.next()) {
            (only, None) => self.apply(only, json, path),
            _ => self.choose_variant(node, json, path),
        };
        self.check_as_earlier_struct(node, new_text.as_deref().unwrap_or(json), path);
        Some(new_text)
    }

    pub fn apply(&mut self, rule: &'r Rule, json: &str, path: &Path<'_>) -> NewText {
        let expected = rule.expected.as_str();
        let as_serde = self.mode.as_serde;
        let outcome = match &rule.kind {
            Kind::Null | Kind::Boolean => Ok(None),
            Kind::Number(_) if as_serde => Ok(None),
            Kind::String(string) if as_serde && string.is_read_by_serde(json) => Ok(None),
            Kind::Integer(number) if as_serde && number.is_read_by_serde(json) => Ok(None),
            Kind::String(_) | Kind::Integer(_) if as_serde => Err(expected),
            Kind::String(string) if string.allows(json) => Ok(rule.without_alias(json)),
            Kind::String(_) => Err(expected),
            Kind::Number(number) => number.check(json, expected).map(|()| None),
            Kind::Integer(number) => match as_integer(json) {
                Some(Cow::Borrowed(digits)) if digits == json => {
                    number.check(json, expected).map(|()| None)
                }
                // JSON Schema counts `1.0` as an integer, but serde does not.
                Some(digits) if self.mode.converts || self.is_for_result() => {
                    number.check(&digits, expected).map(|()| Some(digits.into_owned()))
                }
                _ => Err(expected),
            },
            Kind::Array(array) => Ok(self.array(array, expected, json, path)),
            Kind::Object(object) => Ok(self.object(object, expected, json, path)),
        };
        outcome.unwrap_or_else(|expected| {
            self.mismatch(path, expected, json);
            None
        })
    }

    fn array(&mut self, rule: &ArrayRule, expected: &str, json: &str, path: &Path<'_>) -> NewText {
        let is_set = rule.unique && !self.mode.as_serde;
        let mut seen = is_set.then(|| (RandomState::new(), HashSet::new()));
        let mut rewrite = Rewrite::new(json);
        let mut length = 0;
        let mut has_duplicates = false;
        for item in valid_items(json)? {
            let node = rule.prefix_items.get(length).copied().unwrap_or(rule.items);
            let new_text = self.value(node, item, &path.index(length));
            if let Some((hasher, seen)) = &mut seen {
                has_duplicates |=
                    !seen.insert(fingerprint(new_text.as_deref().unwrap_or(item), hasher));
            }
            match new_text {
                Some(new_text) => rewrite.put(None, &new_text),
                None => rewrite.keep(None, item),
            }
            length += 1;
        }
        let checks_length = !self.mode.as_serde || rule.has_fixed_length;
        if has_duplicates || (checks_length && !rule.size.contains(&length)) {
            self.mismatch(path, expected, json);
        }
        rewrite.finish()
    }
}

impl Rule {
    /// Returns true if `json` is of the rule's kind and, for an enum, is one of its values.
    pub fn applies_to(&self, json: &str) -> bool {
        let is_listed =
            |values: &Vec<Value>| values.iter().chain(&self.aliases).any(|it| equals(json, it));
        self.kind.matches(json) && self.values.as_ref().is_none_or(is_listed)
    }

    /// Returns the name of the variant, if `json` is one of its aliases.
    fn without_alias(&self, json: &str) -> NewText {
        let name = self.values.as_ref()?.first()?;
        self.aliases.iter().any(|alias| equals(json, alias)).then(|| name.to_string())
    }
}

fn equals(json: &str, allowed: &Value) -> bool {
    match allowed {
        Value::String(allowed) => unquote(json).is_some_and(|text| text == *allowed),
        Value::Number(_) => {
            Number::parse(json).zip(Number::of(allowed)).is_some_and(|(a, b)| a.compare(b).is_eq())
        }
        _ => {
            let hasher = RandomState::new();
            fingerprint(json, &hasher) == fingerprint(&allowed.to_string(), &hasher)
        }
    }
}

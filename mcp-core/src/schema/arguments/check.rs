//! Walks a value beside its rules, and collects every problem.

use std::{borrow::Cow, collections::HashSet, fmt, hash::RandomState};

use serde_json::{Value, value::RawValue};

use super::{
    identity::fingerprint,
    number::Number,
    path::Path,
    rules::{ArrayRule, Kind, Node, Origin, Rule, Rules},
    words::{Excerpt, Expected},
};
use crate::util::json::{Rewrite, as_integer, count_values, items, nests_deeper, unquote};

/// Problems that are spelled out; the rest are counted.
pub(super) const MOST_LISTED: usize = 50;
/// Unknown keys that are compared with the absent ones, in one call.
const MOST_SPELLINGS: usize = 1000;
/// How often each byte may be read. Recursive untagged enums could otherwise take for ever.
const READS_PER_BYTE: usize = 256;

/// What models send for a value that they mean to leave out.
pub(crate) fn is_blank(json: &str) -> bool {
    json == r#""""# || json == r#""null""#
}

pub(super) fn says_something(json: &str) -> bool {
    json != "null" && !is_blank(json)
}

/// A value's new text, if it had to be mended.
pub(super) type Mended = Option<String>;

/// How one walk goes. By default it converts nothing, and passes over unknown keys.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode<'r> {
    /// Whether a value is converted to what the rules expect, where that loses nothing.
    pub converts: bool,
    /// How deep the JSON in a string may nest.
    pub nesting: usize,
    pub ignored_keys: IgnoredKeys,
    /// Whether only those rules count that serde enforces too.
    pub as_serde: bool,
    /// The fields whose `null` counts as absent, though their schema allows it.
    pub drops_null_of: &'r [&'r str],
    /// How many bytes of defaults may be filled in, if any are.
    pub room_for_defaults: Option<usize>,
}

/// What becomes of a key that the schema neither has nor forbids.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum IgnoredKeys {
    #[default]
    Passed,
    Refused,
    /// Written twice. A Rust type refuses that if it reads the key.
    Doubled,
}

/// What a walk has met. A variant that is only tried starts with its own.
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

pub(super) struct Check<'r> {
    pub rules: &'r Rules,
    pub mode: Mode<'r>,
    pub tally: Tally,
    pub problems: Vec<String>,
    /// The optional fields that were given `null` and have kept it, each once.
    pub null_fields: Vec<&'r str>,
    /// A variant is being tried, so problems are only counted.
    pub on_trial: bool,
    pub spellings: usize,
    /// `None` once the walk has been given up.
    pub fuel: Option<usize>,
}

impl Rules {
    /// Gives the new text of `json` if it had to be mended, and all that was found.
    pub(super) fn walk<'r>(&'r self, json: &str, mode: Mode<'r>) -> (Mended, Check<'r>) {
        let mut check = Check {
            rules: self,
            mode,
            tally: Tally::default(),
            problems: Vec::new(),
            null_fields: Vec::new(),
            on_trial: false,
            spellings: MOST_SPELLINGS,
            fuel: Some((json.len() + 1024).saturating_mul(READS_PER_BYTE)),
        };
        let root = if self.origin == Origin::Output { Path::RESULT } else { Path::ARGUMENTS };
        (check.value(0, json, &root), check)
    }
}

impl<'r> Check<'r> {
    pub fn is_for_result(&self) -> bool {
        self.rules.origin == Origin::Output
    }

    pub fn problem(&mut self, path: &Path<'_>, what: fmt::Arguments<'_>) {
        self.tally.problems += 1;
        if !self.on_trial && self.problems.len() < MOST_LISTED {
            self.problems.push(format!("{path}: {what}"));
        }
    }

    pub fn mismatch(&mut self, path: &Path<'_>, expected: impl fmt::Display, json: &str) {
        let got: &dyn fmt::Display = match json {
            _ if !self.is_for_result() => &Excerpt(json),
            "null" => &"null, which is also how NaN and infinity are written",
            // A layer that redacts results would not look for their values here.
            _ => &"another value",
        };
        self.problem(path, format_args!("expected {expected}, got {got}"));
    }

    pub fn value(&mut self, node: usize, json: &str, path: &Path<'_>) -> Mended {
        let node = &self.rules.nodes[node];
        self.fuel = self.fuel?.checked_sub(json.len());
        if node.is_free {
            self.tally.untyped_values += count_values(json);
            return None;
        }
        if let [only] = &node.options[..]
            && only.claims(json)
        {
            return self.apply(only, json, path);
        }
        if let Some(mended) = self.choose(node, json, path) {
            return mended;
        }
        let Mode { converts, nesting, .. } = self.mode;
        let inside = unquote(json)
            .filter(|text| converts && !nests_deeper(text, nesting.saturating_sub(path.depth)));
        if let Some(inner) =
            inside.as_deref().and_then(|text| serde_json::from_str::<&RawValue>(text).ok())
            && !inner.get().starts_with('"')
            && let Some(mended) = self.choose(node, inner.get(), path)
        {
            return mended.or_else(|| Some(inner.get().to_owned()));
        }
        self.mismatch(path, Expected(node), json);
        None
    }

    /// Checks `json` against the option that it was meant for. `None` if it was meant for none.
    fn choose(&mut self, node: &'r Node, json: &str, path: &Path<'_>) -> Option<Mended> {
        let mut claimants = node.options.iter().filter(|rule| rule.claims(json));
        let mended = match (claimants.next()?, claimants.next()) {
            (only, None) => self.apply(only, json, path),
            _ => self.choose_variant(node, json, path)?,
        };
        self.check_as_earlier_struct(node, mended.as_deref().unwrap_or(json), path);
        Some(mended)
    }

    pub fn apply(&mut self, rule: &'r Rule, json: &str, path: &Path<'_>) -> Mended {
        let outcome = match &rule.kind {
            Kind::Null | Kind::Boolean => Ok(None),
            Kind::String(string) if self.mode.as_serde => {
                string.is_read_by_serde(json).then_some(None).ok_or(None)
            }
            Kind::String(string) => {
                string.allows(json).then(|| rule.without_alias(json)).ok_or(None)
            }
            Kind::Number(_) if self.mode.as_serde => Ok(None),
            Kind::Number(number) => number.check(json).map(|()| None),
            Kind::Integer(number) if self.mode.as_serde => {
                number.is_read_by_serde(json).then_some(None).ok_or(None)
            }
            Kind::Integer(number) => match as_integer(json) {
                Some(Cow::Borrowed(digits)) if digits == json => number.check(json).map(|()| None),
                // To JSON Schema `1.0` is an integer, but not to serde.
                Some(digits) if self.mode.converts || self.is_for_result() => {
                    number.check(&digits).map(|()| Some(digits.into_owned()))
                }
                _ => Err(None),
            },
            Kind::Array(array) => Ok(self.array(array, &rule.expected, json, path)),
            Kind::Object(object) => Ok(self.object(object, &rule.expected, json, path)),
        };
        outcome.unwrap_or_else(|words| {
            self.mismatch(path, words.unwrap_or(&rule.expected), json);
            None
        })
    }

    fn array(&mut self, rule: &ArrayRule, expected: &str, json: &str, path: &Path<'_>) -> Mended {
        let is_set = rule.unique && !self.mode.as_serde;
        let mut seen = is_set.then(|| (RandomState::new(), HashSet::new()));
        let (mut rewrite, mut length, mut has_duplicates) = (Rewrite::new(json), 0, false);
        for item in items(json)? {
            let node = rule.first.get(length).copied().unwrap_or(rule.rest);
            let mended = self.value(node, item, &path.index(length));
            if let Some((hasher, seen)) = &mut seen {
                has_duplicates |=
                    !seen.insert(fingerprint(mended.as_deref().unwrap_or(item), hasher));
            }
            match mended {
                Some(mended) => rewrite.put(None, &mended),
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
    /// Whether `json` is of the right kind and, for an enum, one of its values.
    pub(super) fn claims(&self, json: &str) -> bool {
        let is_listed =
            |values: &Vec<Value>| values.iter().chain(&self.aliases).any(|it| equals(json, it));
        self.kind.matches(json) && self.values.as_ref().is_none_or(is_listed)
    }

    /// The name of the variant, if `json` is one of its aliases.
    fn without_alias(&self, json: &str) -> Mended {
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

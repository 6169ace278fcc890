//! Walks the arguments beside their rules, and collects every problem.

use std::{borrow::Cow, collections::HashSet, fmt};

use serde_json::{Value, value::RawValue};

use super::{
    Arguments, Support, as_integer,
    number::Number,
    path::Path,
    rules::{ArrayRule, Field, Kind, Node, ObjectRule, Others, Rule, Rules},
    words::{Excerpt, Expected, report},
};
use crate::{
    Error, Result,
    json::{Members, items, nests_deeper, object, unquote},
    text::{join, resemblance},
};

/// Problems that are spelled out; the rest are counted.
pub(super) const MOST_LISTED: usize = 50;
/// Unknown keys that are compared with the absent ones, in one call.
const MOST_SPELLINGS: usize = 1000;
/// How often each byte may be read. Recursive untagged enums could otherwise take for ever.
const READS_PER_BYTE: usize = 256;

impl Rules {
    /// Checks `arguments`. Unless `strict`, values are first converted to what the rules expect.
    /// Gives the new arguments if any was.
    pub(super) fn mend(
        &self,
        arguments: &Arguments,
        strict: bool,
        nesting: usize,
    ) -> Result<Option<Arguments>> {
        let mut check = Check {
            nodes: &self.nodes,
            is_derived: self.is_derived,
            refuses_ignored: self.refuses_ignored,
            support: self.support,
            forgiving: !strict,
            nesting,
            problems: Vec::new(),
            count: 0,
            on_trial: false,
            spellings: MOST_SPELLINGS,
            fuel: Some((arguments.0.len() + 1024).saturating_mul(READS_PER_BYTE)),
        };
        let mended = check.value(0, &arguments.0, &Path::ROOT);
        let message = match check.fuel {
            None => report(&["`arguments`: too intricate to check".to_owned()], 1),
            Some(_) if check.count > 0 => report(&check.problems, check.count),
            Some(_) => return Ok(mended.map(|json| Arguments(json.into()))),
        };
        Err(Error(crate::error::Kind::Arguments(message)))
    }
}

/// What models send for a value that they mean to leave out.
pub(crate) fn is_blank(json: &str) -> bool {
    json == r#""""# || json == r#""null""#
}

pub(super) fn says_something(json: &str) -> bool {
    json != "null" && !is_blank(json)
}

/// A value's new text, if it had to be mended.
pub(super) type Mended = Option<String>;

pub(super) struct Check<'r> {
    pub nodes: &'r [Node],
    pub is_derived: bool,
    refuses_ignored: bool,
    support: &'r Support,
    pub forgiving: bool,
    nesting: usize,
    problems: Vec<String>,
    pub count: usize,
    /// A variant is being tried, so problems are only counted.
    pub on_trial: bool,
    spellings: usize,
    fuel: Option<usize>,
}

impl<'r> Check<'r> {
    pub fn problem(&mut self, path: &Path<'_>, what: fmt::Arguments<'_>) {
        self.count += 1;
        if !self.on_trial && self.problems.len() < MOST_LISTED {
            self.problems.push(format!("{path}: {what}"));
        }
    }

    pub fn mismatch(&mut self, path: &Path<'_>, expected: impl fmt::Display, json: &str) {
        self.problem(path, format_args!("expected {expected}, got {}", Excerpt(json)));
    }

    fn value(&mut self, node: usize, json: &str, path: &Path<'_>) -> Mended {
        let node = &self.nodes[node];
        self.fuel = self.fuel?.checked_sub(json.len());
        if node.is_free {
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
        let inside = unquote(json).filter(|text| {
            self.forgiving && !nests_deeper(text, self.nesting.saturating_sub(path.depth))
        });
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
        match (claimants.next()?, claimants.next()) {
            (only, None) => Some(self.apply(only, json, path)),
            _ => (self.support.choose_variant)(self, node, json, path),
        }
    }

    pub fn apply(&mut self, rule: &'r Rule, json: &str, path: &Path<'_>) -> Mended {
        let outcome = match &rule.kind {
            Kind::Null | Kind::Boolean => Ok(None),
            Kind::String(string) => string.allows(json).then_some(None).ok_or(None),
            Kind::Number(number) => number.check(json).map(|()| None),
            Kind::Integer(number) => match as_integer(json) {
                Some(Cow::Borrowed(digits)) if digits == json => number.check(json).map(|()| None),
                Some(digits) if self.forgiving => {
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
        let given = items(json)?;
        let mut items = Vec::with_capacity(given.len());
        for (index, item) in given.into_iter().enumerate() {
            let node = rule.first.get(index).copied().unwrap_or(rule.rest);
            items.push(
                self.value(node, item, &path.index(index)).map_or(Cow::Borrowed(item), Cow::Owned),
            );
        }
        if !rule.size.contains(&items.len())
            || (rule.unique && (self.support.has_duplicates)(&items))
        {
            self.mismatch(path, expected, json);
        }
        items
            .iter()
            .any(|item| matches!(item, Cow::Owned(_)))
            .then(|| format!("[{}]", items.join(",")))
    }

    pub fn object(
        &mut self,
        rule: &ObjectRule,
        expected: &str,
        json: &str,
        path: &Path<'_>,
    ) -> Mended {
        let Some(Members(members)) = Members::parse(json) else {
            self.mismatch(path, "an object whose keys are valid Unicode", json);
            return None;
        };
        let mut present = vec![false; rule.fields.len()];
        // By a member's index: its new text, or `None` to leave it out.
        let mut edits: Vec<(usize, Option<String>)> = Vec::new();
        let mut unknown = Vec::new();
        for (index, (key, value)) in members.iter().enumerate() {
            let node =
                if let Some(position) = rule.fields.iter().position(|field| field.is_called(key)) {
                    if self.is_absent(&rule.fields[position], value) {
                        edits.push((index, None));
                        continue;
                    }
                    present[position] = true;
                    rule.fields[position].node
                } else if let Some((_, node)) =
                    rule.patterns.iter().find(|(pattern, _)| pattern.is_match(key))
                {
                    *node
                } else if let Others::Checked(node) = rule.others {
                    node
                } else {
                    unknown.push((key, value));
                    continue;
                };
            edits.extend(self.value(node, value, &path.key(key)).map(|text| (index, Some(text))));
        }
        // Further in, an object without fields may be a type that takes any.
        let takes_no_others = self.refuses_ignored && (path.depth == 0 || !rule.fields.is_empty());
        for (key, value) in unknown {
            let is_refused = matches!(rule.others, Others::Refused)
                || (takes_no_others && says_something(value));
            self.unknown_key(rule, key, is_refused, &mut present, path);
        }
        for (field, _) in
            rule.fields.iter().zip(present).filter(|(field, present)| field.required && !present)
        {
            let expected = Expected(&self.nodes[field.node]);
            self.problem(&path.key(&field.name), format_args!("missing; expected {expected}"));
        }
        if !rule.size.contains(&members.len()) {
            self.mismatch(path, expected, json);
        }
        (!edits.is_empty()).then(|| rebuild(&members, edits))
    }

    fn is_absent(&self, field: &Field, json: &str) -> bool {
        let node = &self.nodes[field.node];
        let takes_it = |rule: &Rule| {
            rule.claims(json)
                && matches!(&rule.kind, Kind::String(string) if string.allows_blank(json))
        };
        let is_no_value = || self.forgiving && is_blank(json) && !node.options.iter().any(takes_it);
        !field.required && if json == "null" { !node.keeps_null } else { is_no_value() }
    }

    fn unknown_key(
        &mut self,
        rule: &ObjectRule,
        key: &str,
        is_refused: bool,
        present: &mut [bool],
        path: &Path<'_>,
    ) {
        self.spellings = self.spellings.saturating_sub(1);
        let absent = (0..rule.fields.len()).filter(|index| self.spellings > 0 && !present[*index]);
        let mut meant: Vec<_> = absent
            .filter_map(|index| {
                Some((resemblance(key, &rule.fields[index].name, self.support.words)?, index))
            })
            .collect();
        if let Some(&(closest, _)) = meant.iter().min() {
            meant.retain(|(distance, _)| *distance == closest);
            // One mistake is one problem, so the field is not also reported as missing.
            if let [(_, only)] = meant[..] {
                present[only] = true;
            }
            let names = meant.iter().map(|(_, index)| format!("`{}`", rule.fields[*index].name));
            let names = join(names, "or");
            self.problem(&path.key(key), format_args!("unknown; did you mean {names}?"));
        } else if is_refused {
            let fields = rule.fields.iter().map(|field| format!("`{}`", field.name));
            let patterns = rule
                .patterns
                .iter()
                .map(|(pattern, _)| format!("keys matching `{}`", pattern.source));
            let allowed = fields.chain(patterns).collect::<Vec<_>>().join(", ");
            let allowed = if allowed.is_empty() { "none" } else { &allowed };
            self.problem(&path.key(key), format_args!("unknown; allowed: {allowed}"));
        }
    }
}

impl Rule {
    /// Whether `json` is of the right kind and, for an enum, one of its values.
    pub(super) fn claims(&self, json: &str) -> bool {
        let equals = |allowed: &Value| match allowed {
            Value::String(allowed) => unquote(json).is_some_and(|text| text == *allowed),
            Value::Number(_) => Number::parse(json)
                .zip(Number::of(allowed))
                .is_some_and(|(a, b)| a.compare(b).is_eq()),
            _ => serde_json::from_str::<Value>(json).is_ok_and(|given| given == *allowed),
        };
        self.kind.matches(json)
            && self.values.as_ref().is_none_or(|values| values.iter().any(equals))
    }
}

pub(super) fn has_duplicates(items: &[Cow<'_, str>]) -> bool {
    let mut seen = HashSet::new();
    items
        .iter()
        .filter_map(|item| serde_json::from_str::<Value>(item).ok())
        .any(|item| !seen.insert(item))
}

pub(super) fn rebuild(
    members: &[(Cow<'_, str>, &str)],
    edits: Vec<(usize, Option<String>)>,
) -> String {
    let mut edits = edits.into_iter().peekable();
    object(members.iter().enumerate().filter_map(|(index, (key, value))| {
        let text = match edits.next_if(|(edited, _)| *edited == index) {
            Some((_, text)) => Cow::Owned(text?),
            None => Cow::Borrowed(*value),
        };
        Some((&**key, text))
    }))
}

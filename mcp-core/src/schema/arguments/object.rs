//! Checks the members of an object: its declared fields, and its other keys.

use super::{
    path::Path,
    report::Expected,
    rules::{Field, Kind, ObjectRule, Origin, OtherKeys, Rule},
    walk::{IgnoredKeys, NewText, Walk, has_content, is_blank},
};
use crate::util::{
    join,
    json::{Cursor, Rewrite, count_values, members},
    text::resemblance,
};

/// What the caller has sent for one field.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Nothing,
    Null,
    Value,
}

impl<'r> Walk<'r> {
    pub fn object(
        &mut self,
        rule: &'r ObjectRule,
        expected: &str,
        json: &str,
        path: &Path<'_>,
    ) -> NewText {
        let mut given = vec![Given::Nothing; rule.fields.len()];
        let mut rewrite = Rewrite::new(json);
        let mut size = 0;
        let mut has_unknown_keys = false;
        let read = Cursor(json).object(|key, rest| {
            let (key, value) = (&*key, rest.valid_value()?);
            size += 1;
            let (name, new_text) = if let Some(position) = rule.position(key) {
                let field = &rule.fields[position];
                if self.is_absent(field, value) {
                    rewrite.leave_out();
                    return Some(());
                }
                given[position] = self.note_null(field, value);
                (&*field.name, self.value(field.node, value, &path.key(key)))
            } else if let Some(node) = rule.node_of_other(key) {
                (key, self.value(node, value, &path.key(key)))
            } else {
                has_unknown_keys = true;
                self.tally.untyped_values += count_values(value);
                if self.may_be_read_unchecked(rule, value, path) {
                    self.tally.has_ignored_keys = true;
                    if self.mode.ignored_keys == IgnoredKeys::Doubled {
                        rewrite.put(Some(key), value);
                    }
                }
                (key, None)
            };
            match new_text {
                None if name == key => rewrite.keep(Some(key), value),
                new_text => rewrite.put(Some(name), new_text.as_deref().unwrap_or(value)),
            }
            Some(())
        });
        if read.is_none() {
            self.mismatch(path, "an object whose keys are valid Unicode", json);
            return None;
        }
        if has_unknown_keys {
            self.unknown_keys(rule, json, &mut given, path);
        }
        self.missing_fields(rule, &given, path);
        if !self.mode.as_serde && !rule.size.contains(&size) {
            self.mismatch(path, expected, json);
        }
        self.fill_defaults(rule, &given, &mut rewrite);
        rewrite.finish()
    }

    /// Returns true if `json` is a `null` or a blank with which the model means to omit the field.
    fn is_absent(&self, field: &Field, json: &str) -> bool {
        if field.required || self.is_for_result() {
            return false;
        }
        let node = &self.rules.nodes[field.node];
        if json == "null" {
            let takes_null = node.options.iter().any(|rule| rule.applies_to(json));
            return !takes_null || self.mode.drops_null_of.contains(&&*field.name);
        }
        let takes_blank = |rule: &Rule| match &rule.kind {
            Kind::String(string) => rule.applies_to(json) && string.allows_blank(json),
            _ => false,
        };
        self.mode.converts && is_blank(json) && !node.options.iter().any(takes_blank)
    }

    fn note_null(&mut self, field: &'r Field, json: &str) -> Given {
        if json != "null" {
            return Given::Value;
        }
        if !field.required && !self.null_fields.contains(&&*field.name) {
            self.null_fields.push(&field.name);
        }
        Given::Null
    }

    /// Returns true if the Rust type might read this value, whose key the schema lacks. Below the
    /// root, an object without fields stands for a type that accepts any key, so it is exempt.
    fn may_be_read_unchecked(&self, rule: &ObjectRule, json: &str, path: &Path<'_>) -> bool {
        self.rules.origin == Origin::Derived
            && json != "null"
            && (path.depth == 0 || !rule.fields.is_empty())
    }

    /// Reports unknown keys. It runs after the fields are read, to suggest only absent ones.
    fn unknown_keys(
        &mut self,
        rule: &ObjectRule,
        json: &str,
        given: &mut [Given],
        path: &Path<'_>,
    ) {
        let is_unknown =
            |key: &str| rule.position(key).is_none() && rule.node_of_other(key).is_none();
        for (key, value) in members(json).into_iter().flatten().filter(|(key, _)| is_unknown(key)) {
            let is_refused = matches!(rule.others, OtherKeys::Refused)
                || (self.mode.ignored_keys == IgnoredKeys::Refused
                    && has_content(value)
                    && self.may_be_read_unchecked(rule, value, path));
            if let Some(names) = self.suggest_fields(&key, rule, given) {
                self.problem(&path.key(&key), format_args!("unknown; did you mean {names}?"));
            } else if is_refused {
                self.problem(&path.key(&key), format_args!("unknown; allowed: {}", rule.allowed));
            }
        }
    }

    /// Names the absent fields that `key` resembles most, if it resembles any.
    fn suggest_fields(
        &mut self,
        key: &str,
        rule: &ObjectRule,
        given: &mut [Given],
    ) -> Option<String> {
        if self.mode.as_serde || self.is_for_result() {
            return None;
        }
        self.suggestions_left = self.suggestions_left.checked_sub(1)?;
        let absent = (0..rule.fields.len()).filter(|index| given[*index] != Given::Value);
        let distance = |index: usize| resemblance(key, &rule.fields[index].name);
        let mut meant: Vec<_> =
            absent.filter_map(|index| Some((distance(index)?, index))).collect();
        let &(closest, _) = meant.iter().min()?;
        meant.retain(|(distance, _)| *distance == closest);
        // Mark the misspelt field as given, so that it is not also reported as missing.
        if let [(_, only)] = meant[..] {
            given[only] = Given::Value;
        }
        Some(join(meant.iter().map(|(_, index)| format!("`{}`", rule.fields[*index].name)), "or"))
    }

    fn missing_fields(&mut self, rule: &ObjectRule, given: &[Given], path: &Path<'_>) {
        for (field, _) in rule.fields.iter().zip(given).filter(|(_, it)| **it == Given::Nothing) {
            let place = path.key(&field.name);
            let expected = Expected(&self.rules.nodes[field.node]);
            let needs_it = |(other, given): &(&Field, &Given)| {
                **given == Given::Value && other.requires.contains(&field.name)
            };
            if field.required {
                self.problem(&place, format_args!("missing; expected {expected}"));
            } else if !self.mode.as_serde
                && let Some((other, _)) = rule.fields.iter().zip(given).find(needs_it)
            {
                let other = &other.name;
                self.problem(&place, format_args!("missing beside `{other}`; expected {expected}"));
            }
        }
    }

    fn fill_defaults(&mut self, rule: &ObjectRule, given: &[Given], rewrite: &mut Rewrite<'_>) {
        let Some(room) = &mut self.mode.room_for_defaults else { return };
        let is_given =
            |name: &String| rule.position(name).is_some_and(|at| given[at] != Given::Nothing);
        for (field, _) in rule.fields.iter().zip(given).filter(|(_, it)| **it == Given::Nothing) {
            let Some(default) = &field.default else { continue };
            let Some(left) = room.checked_sub(field.name.len() + default.len()) else {
                self.read_budget = None;
                return;
            };
            if field.requires.iter().all(is_given) {
                *room = left;
                rewrite.put(Some(&field.name), default);
            }
        }
    }
}

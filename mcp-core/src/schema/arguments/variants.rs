//! Finds the variant of an enum that the caller meant, so that errors describe that variant.

use std::cmp::Reverse;

use super::{
    path::Path,
    report::Expected,
    rules::{Field, Kind, Node, Origin, Rule},
    walk::{Mode, NewText, Tally, Walk, has_content},
};
use crate::util::json::{Members, items, members};

impl<'r> Walk<'r> {
    /// Checks `json` against the variant that the caller meant, when several options apply to it.
    pub fn choose_variant(&mut self, node: &'r Node, json: &str, path: &Path<'_>) -> NewText {
        if self.mode.as_serde {
            let is_read = self.read_by_serde(node.options.iter(), node, json, path).is_some();
            self.tally.problems += usize::from(!is_read);
            return None;
        }
        let before = self.tally.problems;
        let (meant, new_text) = self.check_as_meant(node, json, path)?;
        if self.rules.origin != Origin::Derived || self.tally.problems > before {
            return new_text;
        }
        // Serde builds the first variant that it can read, so that variant's bounds must hold too.
        let json = new_text.as_deref().unwrap_or(json);
        let earlier = node.options.iter().take_while(|rule| !std::ptr::eq(*rule, meant));
        let Some(built) = self.read_by_serde(earlier, node, json, path) else {
            return new_text;
        };
        let newer_text = self.apply_variant(built, node, &fields_in(json, node), json, path);
        if self.tally.problems > before {
            let first = &built.expected;
            self.problem(path, format_args!("is read as the first variant of its shape, {first}"));
        }
        newer_text.or(new_text)
    }

    /// Checks `json` against the variant that fits best, and returns that variant, if one is close.
    fn check_as_meant(
        &mut self,
        node: &'r Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<(&'r Rule, NewText)> {
        let members = fields_in(json, node);
        let is_derived = self.rules.origin == Origin::Derived;
        let is_given = |field: &&Field| members.0.iter().any(|(key, _)| field.has_name(key));
        let known_keys = |rule: &Rule| rule.fields().iter().filter(is_given).count();
        let is_complete =
            |rule: &&Rule| rule.fields().iter().all(|field| !field.required || is_given(&field));
        let (mut candidates, incomplete): (Vec<_>, Vec<_>) = node
            .options
            .iter()
            .filter(|rule| rule.applies_to(json) && self.tags_match(rule, &members))
            .filter(|rule| !(is_derived && drops_keys(rule, node, &members)))
            .partition(is_complete);
        if candidates.is_empty() {
            let most = incomplete.iter().copied().map(known_keys).max();
            candidates.extend(incomplete.iter().filter(|rule| Some(known_keys(rule)) == most));
            if candidates.len() != 1 {
                self.report_no_variant(node, incomplete.is_empty(), json, path);
                return None;
            }
        }
        let apply = |walk: &mut Self, rule| walk.apply_variant(rule, node, &members, json, path);
        if let [only] = candidates[..] {
            return Some((only, apply(self, only)));
        }
        // A variant that fits as it is wins over one that fits after conversion.
        let modes: &[bool] = if self.mode.converts { &[false, true] } else { &[false] };
        let mut failures = Vec::new();
        for &converts in modes {
            for &rule in &candidates {
                let mode = Mode { converts, ..self.mode };
                let (new_text, tally) = self.trial(mode, &|walk| apply(walk, rule));
                if tally.problems == 0 {
                    self.tally.add(&tally);
                    return Some((rule, new_text));
                }
                failures.push((rule, tally));
            }
        }
        let (best, tally) = failures
            .into_iter()
            .min_by_key(|(rule, tally)| (Reverse(known_keys(rule)), tally.problems))?;
        if self.is_trial {
            self.tally.add(&tally);
            return None;
        }
        Some((best, apply(self, best)))
    }

    fn apply_variant(
        &mut self,
        rule: &'r Rule,
        node: &Node,
        members: &Members<'_>,
        json: &str,
        path: &Path<'_>,
    ) -> NewText {
        self.refuse_keys_of_others(rule, node, members, path);
        self.apply(rule, json, path)
    }

    /// Returns the first of `variants` that serde would build from `json`.
    fn read_by_serde(
        &mut self,
        variants: impl Iterator<Item = &'r Rule>,
        node: &Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<&'r Rule> {
        let mut applicable = variants.filter(|rule| rule.applies_to(json)).peekable();
        let members = applicable.peek().map(|_| fields_in(json, node))?;
        applicable.find(|rule| {
            self.tags_match(rule, &members)
                && self.serde_reads(&|walk| walk.apply(rule, json, path))
        })
    }

    /// Checks an array against a struct variant that comes before the list variant, since serde
    /// also reads a struct from an array of its fields.
    pub fn check_as_earlier_struct(&mut self, node: &'r Node, json: &str, path: &Path<'_>) {
        if self.rules.origin != Origin::Derived || self.mode.as_serde || !json.starts_with('[') {
            return;
        }
        let earlier = node.options.iter().take_while(|rule| !matches!(rule.kind, Kind::Array(_)));
        for fields in earlier.map(Rule::fields) {
            let given: Vec<_> = items(json).into_iter().flatten().take(fields.len() + 1).collect();
            let check_each = |walk: &mut Self| {
                for (index, (field, item)) in fields.iter().zip(&given).enumerate() {
                    walk.value(field.node, item, &path.index(index));
                }
                None
            };
            let rest = fields.get(given.len()..);
            if rest.is_some_and(|rest| rest.iter().all(|field| !field.required))
                && self.serde_reads(&check_each)
            {
                check_each(self);
                return;
            }
        }
    }

    fn serde_reads(&mut self, apply: &dyn Fn(&mut Self) -> NewText) -> bool {
        self.trial(Mode { as_serde: true, ..Mode::default() }, apply).1.problems == 0
    }

    /// Refuses the keys of other variants. Serde would drop them, and one may be a `dry_run`.
    fn refuse_keys_of_others(
        &mut self,
        rule: &Rule,
        node: &Node,
        members: &Members<'_>,
        path: &Path<'_>,
    ) {
        if self.rules.origin != Origin::Derived || !rule.ignores_other_keys() {
            return;
        }
        let given = members.0.iter().filter(|(_, value)| has_content(value));
        for (key, _) in given.filter(|(key, _)| !rule.has_field(key)) {
            if let Some(owner) = node.options.iter().find(|other| other.has_field(key)) {
                let variant = &owner.expected;
                self.problem(&path.key(key), format_args!("belongs to another variant, {variant}"));
            }
        }
    }

    /// Reports the possible variants, and the problems of the fields that all of them share.
    fn report_no_variant(&mut self, node: &'r Node, is_bad_tag: bool, json: &str, path: &Path<'_>) {
        let before = self.tally.problems;
        if let Some(shared) = &node.shared {
            self.object(shared, "an object", json, path);
        }
        // A bad tag was just reported as a shared field, and that message lists the variants.
        if !is_bad_tag || self.tally.problems == before {
            self.mismatch(path, Expected(node), json);
        }
    }

    fn tags_match(&self, rule: &Rule, members: &Members<'_>) -> bool {
        rule.fields().iter().filter(|field| field.is_tag && field.required).all(|tag| {
            members.get(&tag.name).is_some_and(|json| {
                self.rules.nodes[tag.node].options.iter().any(|rule| rule.applies_to(json))
            })
        })
    }

    fn trial(&mut self, mode: Mode<'r>, apply: &dyn Fn(&mut Self) -> NewText) -> (NewText, Tally) {
        let outer_mode = std::mem::replace(&mut self.mode, mode);
        let outer_tally = std::mem::take(&mut self.tally);
        let was_trial = std::mem::replace(&mut self.is_trial, true);
        let new_text = apply(self);
        let room_for_defaults = self.mode.room_for_defaults.or(outer_mode.room_for_defaults);
        self.mode = Mode { room_for_defaults, ..outer_mode };
        self.is_trial = was_trial;
        (new_text, std::mem::replace(&mut self.tally, outer_tally))
    }
}

/// Returns the members of `json` that are a field of some variant. The last duplicate wins.
fn fields_in<'a>(json: &'a str, node: &Node) -> Members<'a> {
    let mut fields = Members::default();
    for (key, value) in members(json).into_iter().flatten() {
        if node.options.iter().any(|rule| rule.has_field(&key)) {
            fields.0.retain(|(earlier, _)| *earlier != key);
            fields.0.push((key, value));
        }
    }
    fields
}

/// Returns true if `rule` has no tag, and would ignore given keys of a variant that has its other
/// given keys too. Such a fallback would accept, and so hide, any mistake in that variant.
fn drops_keys(rule: &Rule, node: &Node, members: &Members<'_>) -> bool {
    if !rule.ignores_other_keys() || rule.fields().iter().any(|field| field.is_tag) {
        return false;
    }
    let given = members.0.iter().filter(|(_, value)| has_content(value));
    let (known, ignored): (Vec<_>, Vec<_>) =
        given.map(|(key, _)| key).partition(|key| rule.has_field(key));
    node.options.iter().any(|other| {
        ignored.iter().any(|key| other.has_field(key))
            && known.iter().all(|key| other.has_field(key))
    })
}

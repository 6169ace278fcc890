//! Finds the variant of an enum that a value was meant for, so that problems are that variant's.

use std::cmp::Reverse;

use super::{
    check::{Check, Mended, Mode, Tally, says_something},
    path::Path,
    rules::{Field, Kind, Node, Origin, Rule},
    words::Expected,
};
use crate::util::json::{Members, items, members};

impl<'r> Check<'r> {
    /// Checks `json` against the one that it was meant for, of the several options that claim it.
    pub fn choose_variant(
        &mut self,
        node: &'r Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<Mended> {
        if self.mode.as_serde {
            let is_read = self.read_by_serde(node.options.iter(), node, json, path).is_some();
            self.tally.problems += usize::from(!is_read);
            return Some(None);
        }
        let before = self.tally.problems;
        let Some((meant, mended)) = self.check_as_meant(node, json, path) else {
            return Some(None);
        };
        if self.rules.origin != Origin::Derived || self.tally.problems > before {
            return Some(mended);
        }
        // Serde builds the first variant that it can read, whatever bounds that one has.
        let json = mended.as_deref().unwrap_or(json);
        let earlier = node.options.iter().take_while(|rule| !std::ptr::eq(*rule, meant));
        let Some(built) = self.read_by_serde(earlier, node, json, path) else {
            return Some(mended);
        };
        let mended_again = self.apply_variant(built, node, &fields_in(json, node), json, path);
        if self.tally.problems > before {
            let first = &built.expected;
            self.problem(path, format_args!("is read as the first variant of its shape, {first}"));
        }
        Some(mended_again.or(mended))
    }

    /// Gives the variant that fits best with the mended value, unless no variant is near.
    fn check_as_meant(
        &mut self,
        node: &'r Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<(&'r Rule, Mended)> {
        let members = fields_in(json, node);
        let is_derived = self.rules.origin == Origin::Derived;
        let is_given = |field: &&Field| members.0.iter().any(|(key, _)| field.is_called(key));
        let known_keys = |rule: &Rule| rule.fields().iter().filter(is_given).count();
        let is_complete =
            |rule: &&Rule| rule.fields().iter().all(|field| !field.required || is_given(&field));
        let (mut candidates, incomplete): (Vec<_>, Vec<_>) = node
            .options
            .iter()
            .filter(|rule| rule.claims(json) && self.tags_match(rule, &members))
            .filter(|rule| !(is_derived && drops_keys(rule, node, &members)))
            .partition(is_complete);
        if candidates.is_empty() {
            let most = incomplete.iter().copied().map(known_keys).max();
            candidates.extend(incomplete.iter().filter(|rule| Some(known_keys(rule)) == most));
            if candidates.len() != 1 {
                self.fits_no_variant(node, incomplete.is_empty(), json, path);
                return None;
            }
        }
        let apply = |check: &mut Self, rule| check.apply_variant(rule, node, &members, json, path);
        if let [only] = candidates[..] {
            return Some((only, apply(self, only)));
        }
        // A variant that fits as it is wins over one that fits after conversion.
        let modes: &[bool] = if self.mode.converts { &[false, true] } else { &[false] };
        let mut failures = Vec::new();
        for &converts in modes {
            for &rule in &candidates {
                let mode = Mode { converts, ..self.mode };
                let (mended, tally) = self.trial(mode, &|check| apply(check, rule));
                if tally.problems == 0 {
                    self.tally.add(&tally);
                    return Some((rule, mended));
                }
                failures.push((rule, tally));
            }
        }
        let (best, tally) = failures
            .into_iter()
            .min_by_key(|(rule, tally)| (Reverse(known_keys(rule)), tally.problems))?;
        if self.on_trial {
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
    ) -> Mended {
        self.refuse_keys_of_others(rule, node, members, path);
        self.apply(rule, json, path)
    }

    /// The first of `variants` that serde would build of `json`.
    fn read_by_serde(
        &mut self,
        variants: impl Iterator<Item = &'r Rule>,
        node: &Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<&'r Rule> {
        let mut claimants = variants.filter(|rule| rule.claims(json)).peekable();
        let members = claimants.peek().map(|_| fields_in(json, node))?;
        claimants.find(|rule| {
            self.tags_match(rule, &members)
                && self.serde_reads(&|check| check.apply(rule, json, path))
        })
    }

    /// Serde also reads a struct from an array of its fields, so a struct among the variants that
    /// come before the list has to allow the items too.
    pub fn check_as_earlier_struct(&mut self, node: &'r Node, json: &str, path: &Path<'_>) {
        if self.rules.origin != Origin::Derived || self.mode.as_serde || !json.starts_with('[') {
            return;
        }
        let earlier = node.options.iter().take_while(|rule| !matches!(rule.kind, Kind::Array(_)));
        for fields in earlier.map(Rule::fields) {
            let given: Vec<_> = items(json).into_iter().flatten().take(fields.len() + 1).collect();
            let check_each = |check: &mut Self| {
                for (index, (field, item)) in fields.iter().zip(&given).enumerate() {
                    check.value(field.node, item, &path.index(index));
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

    fn serde_reads(&mut self, apply: &dyn Fn(&mut Self) -> Mended) -> bool {
        self.trial(Mode { as_serde: true, ..Mode::default() }, apply).1.problems == 0
    }

    /// Serde would drop such a key, though the schema lists it, and it may be a `dry_run`.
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
        for (key, _) in
            members.0.iter().filter(|(key, value)| says_something(value) && !rule.knows(key))
        {
            if let Some(owner) = node.options.iter().find(|other| other.knows(key)) {
                self.problem(
                    &path.key(key),
                    format_args!("belongs to another variant, {}", owner.expected),
                );
            }
        }
    }

    /// Reports the choices, and what is wrong whichever of them was meant.
    fn fits_no_variant(&mut self, node: &'r Node, is_bad_tag: bool, json: &str, path: &Path<'_>) {
        let before = self.tally.problems;
        if let Some(shared) = &node.shared {
            self.object(shared, "an object", json, path);
        }
        // A tag is one of the shared fields, whose own problem lists the choices.
        if !is_bad_tag || self.tally.problems == before {
            self.mismatch(path, Expected(node), json);
        }
    }

    fn tags_match(&self, rule: &Rule, members: &Members<'_>) -> bool {
        rule.fields().iter().filter(|field| field.is_tag && field.required).all(|tag| {
            members.get(&tag.name).is_some_and(|json| {
                self.rules.nodes[tag.node].options.iter().any(|rule| rule.claims(json))
            })
        })
    }

    fn trial(&mut self, mode: Mode<'r>, apply: &dyn Fn(&mut Self) -> Mended) -> (Mended, Tally) {
        let outer_mode = std::mem::replace(&mut self.mode, mode);
        let outer_tally = std::mem::take(&mut self.tally);
        let was_on_trial = std::mem::replace(&mut self.on_trial, true);
        let mended = apply(self);
        let room_for_defaults = self.mode.room_for_defaults.or(outer_mode.room_for_defaults);
        self.mode = Mode { room_for_defaults, ..outer_mode };
        self.on_trial = was_on_trial;
        (mended, std::mem::replace(&mut self.tally, outer_tally))
    }
}

/// The members of `json` that are a field of some variant, each name once.
fn fields_in<'a>(json: &'a str, node: &Node) -> Members<'a> {
    let mut fields = Members::default();
    for (key, value) in members(json).into_iter().flatten() {
        if node.options.iter().any(|rule| rule.knows(&key)) {
            fields.0.retain(|(earlier, _)| *earlier != key);
            fields.0.push((key, value));
        }
    }
    fields
}

/// Whether `rule` has no tag, and would ignore keys of a variant that knows all of its keys too.
/// Such a fallback fits any mistake in the other variant, and would hide it.
fn drops_keys(rule: &Rule, node: &Node, members: &Members<'_>) -> bool {
    if !rule.ignores_other_keys() || rule.fields().iter().any(|field| field.is_tag) {
        return false;
    }
    let given = members.0.iter().filter(|(_, value)| says_something(value));
    let (known, ignored): (Vec<_>, Vec<_>) =
        given.map(|(key, _)| key).partition(|key| rule.knows(key));
    node.options.iter().any(|other| {
        ignored.iter().any(|key| other.knows(key)) && known.iter().all(|key| other.knows(key))
    })
}

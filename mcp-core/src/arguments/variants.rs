//! Finds the variant of an enum that a value was meant for, so that problems are that variant's.

use std::cmp::Reverse;

use super::{
    check::{Check, Mended, says_something},
    path::Path,
    rules::{Field, Node, Rule},
    words::Expected,
};
use crate::json::Members;

impl<'r> Check<'r> {
    /// Checks `json` against the one that it was meant for, of the several options that claim it.
    pub fn choose_variant(
        &mut self,
        node: &'r Node,
        json: &str,
        path: &Path<'_>,
    ) -> Option<Mended> {
        let members =
            json.starts_with('{').then(|| Members::parse(json)).flatten().unwrap_or_default();
        let is_given = |field: &&Field| members.0.iter().any(|(key, _)| field.is_called(key));
        let known_keys = |rule: &Rule| rule.fields().iter().filter(is_given).count();
        let is_complete =
            |rule: &&Rule| rule.fields().iter().all(|field| !field.required || is_given(&field));
        let (mut candidates, incomplete): (Vec<_>, Vec<_>) = node
            .options
            .iter()
            .filter(|rule| rule.claims(json) && self.tags_match(rule, &members))
            .filter(|rule| !(self.is_derived && drops_keys(rule, node, &members)))
            .partition(is_complete);
        if candidates.is_empty() {
            let most = incomplete.iter().copied().map(known_keys).max();
            candidates.extend(incomplete.iter().filter(|rule| Some(known_keys(rule)) == most));
            if candidates.len() != 1 {
                self.fits_no_variant(node, incomplete.is_empty(), json, path);
                return Some(None);
            }
        }
        let apply = |check: &mut Self, rule| {
            check.refuse_keys_of_others(rule, node, &members, path);
            check.apply(rule, json, path)
        };
        if let [only] = candidates[..] {
            return Some(apply(self, only));
        }
        // A variant that fits as it is wins over one that fits after conversion.
        let modes: &[bool] = if self.forgiving { &[false, true] } else { &[false] };
        let mut failures = Vec::new();
        for &forgiving in modes {
            for &rule in &candidates {
                match self.trial(forgiving, &|check| apply(check, rule)) {
                    (mended, 0) => return Some(mended),
                    (_, problems) => failures.push((rule, problems)),
                }
            }
        }
        let (best, problems) = failures
            .into_iter()
            .min_by_key(|(rule, problems)| (Reverse(known_keys(rule)), *problems))?;
        if self.on_trial {
            self.count += problems;
            return Some(None);
        }
        Some(apply(self, best))
    }

    /// Serde would drop such a key, though the schema lists it, and it may be a `dry_run`.
    fn refuse_keys_of_others(
        &mut self,
        rule: &Rule,
        node: &Node,
        members: &Members<'_>,
        path: &Path<'_>,
    ) {
        if !self.is_derived || !rule.ignores_other_keys() {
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
    fn fits_no_variant(&mut self, node: &Node, is_bad_tag: bool, json: &str, path: &Path<'_>) {
        let before = self.count;
        if let Some(shared) = &node.shared {
            self.object(shared, "an object", json, path);
        }
        // A tag is one of the shared fields, whose own problem lists the choices.
        if !is_bad_tag || self.count == before {
            self.mismatch(path, Expected(node), json);
        }
    }

    fn tags_match(&self, rule: &Rule, members: &Members<'_>) -> bool {
        rule.fields().iter().filter(|field| field.is_tag && field.required).all(|tag| {
            members.get(&tag.name).is_some_and(|json| {
                self.nodes[tag.node].options.iter().any(|rule| rule.claims(json))
            })
        })
    }

    fn trial(&mut self, forgiving: bool, apply: &dyn Fn(&mut Self) -> Mended) -> (Mended, usize) {
        let before = (self.count, self.on_trial, self.forgiving);
        (self.count, self.on_trial, self.forgiving) = (0, true, forgiving);
        let outcome = (apply(self), self.count);
        (self.count, self.on_trial, self.forgiving) = before;
        outcome
    }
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

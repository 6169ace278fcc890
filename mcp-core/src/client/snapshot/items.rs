//! Compares the tools, prompts and resources of two snapshots.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Difference, Stored,
    subset::{Narrower, gaps},
    wording::{Gap, annotation_changes, changed},
};

/// The differences of one item.
struct Report<'a> {
    subject: String,
    all: &'a mut Vec<Difference>,
}

/// Compares the members that are particular to a kind of item, and returns their names.
type CompareItem = fn(&Value, &Value, &mut Report) -> &'static [&'static str];

pub(super) fn compare(old: &Stored, new: &Stored) -> Vec<Difference> {
    let mut all = Vec::new();
    if old.instructions != new.instructions {
        let [old, new] = [old, new].map(|it| Value::from(it.instructions.clone()));
        Report { subject: "the server".to_owned(), all: &mut all }
            .add(false, changed("instructions", &old, &new));
    }
    let lists: [(_, _, _, _, CompareItem); 4] = [
        ("tool", "name", &old.tools, &new.tools, tool),
        ("prompt", "name", &old.prompts, &new.prompts, prompt),
        ("resource", "uri", &old.resources, &new.resources, resource),
        ("template", "uriTemplate", &old.resource_templates, &new.resource_templates, resource),
    ];
    for (kind, key, old, new, compare_item) in lists {
        for (name, pair) in paired(old, new, key) {
            let mut report = Report { subject: format!("{kind} `{name}`"), all: &mut all };
            match pair {
                [Some(old), Some(new)] if old == new => {}
                [Some(old), Some(new)] => {
                    let compared = compare_item(old, new, &mut report);
                    report.other_members("", old, new, compared);
                }
                [Some(_), None] => report.add(true, "it was removed".to_owned()),
                _ => report.add(false, "it is new".to_owned()),
            }
        }
    }
    all
}

/// Returns the old and the new item for each value of `key`.
fn paired<'a>(
    old: &'a [Value],
    new: &'a [Value],
    key: &str,
) -> BTreeMap<&'a str, [Option<&'a Value>; 2]> {
    let mut pairs = BTreeMap::<_, [_; 2]>::new();
    for (side, items) in [old, new].into_iter().enumerate() {
        for item in items {
            pairs.entry(item[key].as_str().unwrap_or_default()).or_default()[side] = Some(item);
        }
    }
    pairs
}

impl Report<'_> {
    fn add(&mut self, is_breaking: bool, change: String) {
        self.all.push(Difference { subject: self.subject.clone(), change, is_breaking });
    }

    /// Reports each member that differs, but for those that have been `compared`.
    fn other_members(&mut self, prefix: &str, old: &Value, new: &Value, compared: &[&str]) {
        let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        for key in BTreeSet::from_iter(keys) {
            if !compared.contains(&key.as_str()) && old[key] != new[key] {
                self.add(false, format!("{prefix}{}", changed(key, &old[key], &new[key])));
            }
        }
    }

    /// `must_fit` is the schema whose values the other has to allow: the old input, or the new
    /// output. What is found only the other way round harms no caller.
    fn schema(&mut self, noun: &str, old: &Value, new: &Value, must_fit: Narrower) {
        if old == new {
            return;
        }
        let breaking = gaps(old, new, must_fit);
        let mut harmless = annotation_changes(old, new);
        harmless.extend(gaps(old, new, must_fit.other()).into_iter().filter(Gap::is_certain));
        let mut seen = BTreeSet::new();
        for (gaps, is_breaking) in [(breaking, true), (harmless, false)] {
            for gap in gaps {
                if seen.insert(gap.identity()) {
                    self.add(is_breaking, gap.describe(noun));
                }
            }
        }
        if seen.is_empty() {
            self.add(false, format!("the {noun} schema is written differently"));
        }
    }
}

fn tool(old: &Value, new: &Value, report: &mut Report) -> &'static [&'static str] {
    report.schema("input", &old["inputSchema"], &new["inputSchema"], Narrower::Old);
    match (&old["outputSchema"], &new["outputSchema"]) {
        (Value::Null, Value::Null) => {}
        (Value::Null, _) => report.add(false, "it now has an output schema".to_owned()),
        (_, Value::Null) => report.add(true, "it no longer has an output schema".to_owned()),
        (old, new) => report.schema("output", old, new, Narrower::New),
    }

    let (old, new) = (&old["annotations"], &new["annotations"]);
    let is_read_only = |hints: &Value| hints["readOnlyHint"] == true;
    // Each promise holds only if it is stated. A read-only tool makes the other two as well.
    for (hint, value, promise) in [
        ("readOnlyHint", true, "read-only"),
        ("destructiveHint", false, "free of destructive updates"),
        ("idempotentHint", true, "idempotent"),
    ] {
        let is_implied = hint != "readOnlyHint" && (is_read_only(old) || is_read_only(new));
        match (old[hint] == value, new[hint] == value) {
            (true, false) if !is_implied => report.add(true, format!("it is no longer {promise}")),
            (false, true) if !is_implied => report.add(false, format!("it is now {promise}")),
            _ => {}
        }
    }
    report.other_members("", old, new, &["readOnlyHint", "destructiveHint", "idempotentHint"]);
    &["inputSchema", "outputSchema", "annotations"]
}

fn prompt(old: &Value, new: &Value, report: &mut Report) -> &'static [&'static str] {
    let [old, new] = [old, new].map(|it| it["arguments"].as_array().map_or(&[][..], |all| all));
    let is_required = |argument: &Value| argument["required"] == true;
    for (name, pair) in paired(old, new, "name") {
        let start = format!("the argument `{name}`");
        match pair {
            [Some(old), Some(new)] => {
                match (is_required(old), is_required(new)) {
                    (false, true) => report.add(true, format!("{start} is now required")),
                    (true, false) => report.add(false, format!("{start} is no longer required")),
                    _ => {}
                }
                report.other_members(&format!("{start}: "), old, new, &["required"]);
            }
            [None, Some(new)] if is_required(new) => {
                report.add(true, format!("{start} is new, and required"))
            }
            [None, _] => report.add(false, format!("{start} is new")),
            [Some(_), None] => report.add(true, format!("{start} was removed")),
        }
    }
    &["arguments"]
}

fn resource(old: &Value, new: &Value, report: &mut Report) -> &'static [&'static str] {
    let (old, new) = (&old["mimeType"], &new["mimeType"]);
    if old != new {
        report.add(!old.is_null(), changed("mimeType", old, new));
    }
    &["mimeType"]
}

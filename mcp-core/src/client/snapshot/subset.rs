//! Finds where one schema allows values that another does not.

use std::{cmp::Ordering, collections::HashMap, ptr};

use serde_json::Value;

use super::{
    shapes::{Shape, is_of, is_same, shapes},
    wording::{Gap, NEW, NEW_AND_REQUIRED, REMOVED, keyword_gap, quote},
};

const MOST_GAPS: usize = 100;
const MOST_STEPS: usize = 200_000;
const DEEPEST: usize = 100;

/// Each bound with the types that it applies to, its exclusive twin, and how a tighter one compares.
const BOUNDS: [(&[&str], &str, Option<&str>, Ordering); 8] = [
    (&["number", "integer"], "minimum", Some("exclusiveMinimum"), Ordering::Greater),
    (&["number", "integer"], "maximum", Some("exclusiveMaximum"), Ordering::Less),
    (&["string"], "minLength", None, Ordering::Greater),
    (&["string"], "maxLength", None, Ordering::Less),
    (&["array"], "minItems", None, Ordering::Greater),
    (&["array"], "maxItems", None, Ordering::Less),
    (&["object"], "minProperties", None, Ordering::Greater),
    (&["object"], "maxProperties", None, Ordering::Less),
];

/// The keywords that are only compared for equality, with the types that they apply to.
const OPAQUE: [(&[&str], &[&str]); 5] = [
    (&["string"], &["pattern", "format"]),
    (&["number", "integer"], &["multipleOf"]),
    (&["array"], &["uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"]),
    (
        &["object"],
        &[
            "patternProperties",
            "propertyNames",
            "dependentRequired",
            "dependentSchemas",
            "dependencies",
            "unevaluatedProperties",
        ],
    ),
    (
        &["object", "array", "string", "number", "integer", "boolean", "null"],
        &["not", "if", "then", "else", "$dynamicRef"],
    ),
];

/// Which schema is expected to be the narrower one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Narrower {
    Old,
    New,
}

impl Narrower {
    pub fn other(self) -> Self {
        if self == Self::Old { Self::New } else { Self::Old }
    }

    /// Turns old and new into narrower and wider, or the other way round.
    fn order<T>(self, one: T, other: T) -> (T, T) {
        if self == Self::Old { (one, other) } else { (other, one) }
    }
}

/// Returns where the `narrower` schema allows more than the other. A removed property is always a
/// gap: a caller may send it or read it.
pub(super) fn gaps(old: &Value, new: &Value, narrower: Narrower) -> Vec<Gap> {
    let (narrow, wide) = narrower.order(old, new);
    let mut comparison =
        Comparison { narrower, roots: (narrow, wide), known: HashMap::new(), steps: 0, depth: 0 };
    comparison.schemas(&[narrow], &[wide])
}

struct Comparison<'a> {
    narrower: Narrower,
    roots: (&'a Value, &'a Value),
    /// By the addresses of the schemas. A pair that is still being compared has no gaps, which
    /// ends a cycle of references.
    known: HashMap<[Vec<*const Value>; 2], Vec<Gap>>,
    steps: usize,
    depth: usize,
}

impl<'a> Comparison<'a> {
    fn schemas(&mut self, narrow: &[&'a Value], wide: &[&'a Value]) -> Vec<Gap> {
        let key = [narrow, wide].map(|all| all.iter().map(|it| ptr::from_ref(*it)).collect());
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        if wide.is_empty() || (narrow == wide && !narrow.iter().any(|it| has_local_reference(it))) {
            return Vec::new();
        }
        let (Ok(narrow), Ok(wide), ..DEEPEST) =
            (shapes(self.roots.0, narrow), shapes(self.roots.1, wide), self.depth)
        else {
            return vec![Gap::undecided()];
        };
        self.known.insert(key.clone(), Vec::new());
        self.depth += 1;
        let mut gaps: Vec<_> = narrow.iter().flat_map(|shape| self.closest(shape, &wide)).collect();
        self.depth -= 1;
        gaps.dedup_by_key(|gap| gap.identity());
        gaps.truncate(MOST_GAPS);
        self.known.insert(key, gaps.clone());
        gaps
    }

    /// Compares `narrow` with the alternative of `wide` that comes closest to it.
    fn closest(&mut self, narrow: &Shape<'a>, wide: &[Shape<'a>]) -> Vec<Gap> {
        let covers = |shape: &&Shape| {
            shape.kind == narrow.kind || (shape.kind, narrow.kind) == ("number", "integer")
        };
        let booleans = [&Value::Bool(true), &Value::Bool(false)];
        let values = match (&narrow.values, narrow.kind) {
            (Some(values), _) => Some(&values[..]),
            (None, "boolean") if wide.iter().any(|it| it.kind == "boolean") => Some(&booleans[..]),
            _ => None,
        };
        if let Some(values) = values {
            let is_lost = |value: &&&Value| !wide.iter().any(|shape| allows(shape, value, narrow));
            return values
                .iter()
                .filter(is_lost)
                .map(|value| Gap {
                    is_lost_constant: values.len() == 1,
                    ..self.lost(&quote(value))
                })
                .collect();
        }
        let mut best: Option<Vec<Gap>> = None;
        for shape in wide.iter().filter(covers) {
            self.steps += 1;
            let gaps = match &shape.values {
                _ if self.steps > MOST_STEPS => return vec![Gap::undecided()],
                Some(_) if narrow.kind != "null" => {
                    vec![self.lost(&format!("any {}", narrow.kind))]
                }
                _ => self.shapes(narrow, shape),
            };
            if gaps.is_empty() {
                return gaps;
            }
            // An alternative with another tag is another variant, however alike the rest is.
            let distance = |gaps: &[Gap]| (gaps.iter().any(|it| it.is_lost_constant), gaps.len());
            best = best.filter(|best| distance(best) <= distance(&gaps)).or(Some(gaps));
        }
        best.unwrap_or_else(|| {
            vec![self.lost(&match narrow.kind {
                "null" => "null".to_owned(),
                "number" if wide.iter().any(|it| it.kind == "integer") => "a fraction".to_owned(),
                kind @ ("object" | "array" | "integer") => format!("an {kind}"),
                kind => format!("a {kind}"),
            })]
        })
    }

    /// Tells of values that only the narrower schema allows.
    fn lost(&self, values: &str) -> Gap {
        Gap::new(match self.narrower {
            Narrower::Old => format!("can no longer be {values}"),
            Narrower::New => format!("can now be {values}"),
        })
    }

    fn keyword(&self, keyword: &str, narrow: Option<&Value>, wide: &Value) -> Gap {
        let (old, new) = self.narrower.order(narrow.unwrap_or(&Value::Null), wide);
        keyword_gap(keyword, old, new)
    }

    fn shapes(&mut self, narrow: &Shape<'a>, wide: &Shape<'a>) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (_, inclusive, exclusive, tighter) in
            BOUNDS.iter().filter(|it| it.0.contains(&narrow.kind))
        {
            for keyword in [Some(*inclusive), *exclusive].into_iter().flatten() {
                for bound in wide.all(keyword) {
                    let is_kept = |own: &str, may_equal: bool| {
                        let mut orders = narrow.all(own).into_iter().map(|it| order(it, bound));
                        orders.any(|it| {
                            it == Some(*tighter) || (may_equal && it == Some(Ordering::Equal))
                        })
                    };
                    // No length or count is below zero.
                    let is_void =
                        exclusive.is_none() && *tighter == Ordering::Greater && *bound == 0;
                    if !is_void
                        && !is_kept(inclusive, keyword == *inclusive)
                        && !exclusive.is_some_and(|exclusive| is_kept(exclusive, true))
                    {
                        gaps.push(self.keyword(keyword, narrow.all(keyword).pop(), bound));
                    }
                }
            }
        }
        for keyword in opaque_keywords(narrow.kind) {
            let own = narrow.all(keyword);
            let is_kept = |rule: &&Value| {
                (keyword == "uniqueItems" && **rule == false)
                    || own
                        .iter()
                        .any(|it| it == rule || (keyword == "multipleOf" && is_multiple(it, rule)))
            };
            let others = wide.all(keyword).into_iter().filter(|rule| !is_kept(rule));
            gaps.extend(others.map(|rule| self.keyword(keyword, own.last().copied(), rule)));
        }
        match narrow.kind {
            "object" => gaps.extend(self.properties(narrow, wide)),
            "array" => {
                let rest = narrow.tuple_length().max(wide.tuple_length());
                for index in 0..=rest {
                    let step = if index == rest { "[]".to_owned() } else { format!("[{index}]") };
                    let below = self.schemas(&narrow.item(index), &wide.item(index));
                    gaps.extend(below.into_iter().map(|gap| gap.below(&step)));
                }
            }
            _ => {}
        }
        gaps
    }

    fn properties(&mut self, narrow: &Shape<'a>, wide: &Shape<'a>) -> Vec<Gap> {
        let (old, new) = self.narrower.order(narrow, wide);
        let (old_names, new_names) = (old.property_names(), new.property_names());
        let newly_required = &wide.required() - &narrow.required();
        let is_closed = |schemas: &[&Value]| schemas.iter().any(|schema| **schema == false);
        let mut gaps = Vec::new();
        for name in &(&old_names | &new_names) | &newly_required {
            let (own, other) = (narrow.property(name), wide.property(name));
            let is_required = newly_required.contains(name);
            let found = match (old_names.contains(name), new_names.contains(name), self.narrower) {
                (true, false, _) => vec![Gap::new(REMOVED)],
                (false, true, Narrower::Old) if is_required => vec![Gap::new(NEW_AND_REQUIRED)],
                // No caller had a reason to send it.
                (false, true, Narrower::Old) if own.iter().all(|it| it.is_boolean()) => Vec::new(),
                (false, true, Narrower::New) if is_closed(&other) => vec![Gap::new(NEW)],
                (.., narrower) => {
                    let now = if narrower == Narrower::Old { "now" } else { "no longer" };
                    let required = is_required.then(|| Gap::new(format!("is {now} required")));
                    required.into_iter().chain(self.schemas(&own, &other)).collect()
                }
            };
            gaps.extend(found.into_iter().map(|gap| gap.below(&format!(".{name}"))));
        }
        let (own, other) = (narrow.all("additionalProperties"), wide.all("additionalProperties"));
        if is_closed(&other) && !is_closed(&own) {
            gaps.push(self.keyword("additionalProperties", own.last().copied(), &false.into()));
        } else {
            gaps.extend(self.schemas(&own, &other).into_iter().map(|gap| gap.below(".*")));
        }
        gaps
    }
}

fn opaque_keywords(kind: &str) -> impl Iterator<Item = &'static str> {
    OPAQUE.iter().filter(move |(kinds, _)| kinds.contains(&kind)).flat_map(|it| it.1).copied()
}

/// Returns true if `shape` is sure to allow a `value` that is listed by `source`.
fn allows(shape: &Shape, value: &Value, source: &Shape) -> bool {
    let size = match value {
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(members) => members.len().into(),
        _ => value.clone(),
    };
    let is_within = |(kinds, inclusive, exclusive, tighter): &(&[&str], _, Option<_>, Ordering)| {
        let orders = |keyword| shape.all(keyword).into_iter().map(|bound| order(&size, bound));
        !kinds.contains(&shape.kind)
            || (orders(*inclusive).all(|it| it != Some(tighter.reverse()))
                && exclusive.is_none_or(|keyword| orders(keyword).all(|it| it == Some(*tighter))))
    };
    let nested = ["properties", "required", "additionalProperties", "items", "prefixItems"];
    let nested = nested.into_iter().filter(|_| value.is_object() || value.is_array());
    let has_no_new = |keyword| shape.all(keyword).iter().all(|it| source.all(keyword).contains(it));
    is_of(value, shape.kind)
        && shape.values.as_ref().is_none_or(|all| all.iter().any(|it| is_same(it, value)))
        && BOUNDS.iter().all(is_within)
        && opaque_keywords(shape.kind).chain(nested).all(has_no_new)
}

fn order(one: &Value, other: &Value) -> Option<Ordering> {
    let whole = |value: &Value| value.as_number()?.as_i128();
    match (whole(one), whole(other)) {
        (Some(one), Some(other)) => Some(one.cmp(&other)),
        _ => one.as_f64()?.partial_cmp(&other.as_f64()?),
    }
}

fn is_multiple(step: &Value, of: &Value) -> bool {
    step.as_u64().zip(of.as_u64()).is_some_and(|(step, of)| of > 0 && step % of == 0)
}

/// Two equal schemas can differ in what they refer to.
fn has_local_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            schema["$ref"].as_str().is_some_and(|reference| reference.starts_with('#'))
                || members.values().any(has_local_reference)
        }
        Value::Array(items) => items.iter().any(has_local_reference),
        _ => false,
    }
}

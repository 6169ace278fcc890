//! The constraints on a single number or string.

use std::{
    cmp::Ordering,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::RangeInclusive,
};

use serde_json::Value;

use super::{number::Number, pattern::Pattern, rules::Origin};
use crate::{
    schema::{UNKNOWN_TO_SERDE, excluded_number, natural_range, text},
    util::{Object, json::unquote},
};

/// A bound, and how a value may compare with it.
type Bound = (Number, fn(Ordering) -> bool);

#[derive(Debug)]
pub(super) struct NumberRule {
    bounds: Vec<Bound>,
    step: Option<Number>,
    /// What the Rust type can hold, with the words for it.
    natural: Option<(Number, Number, String)>,
    /// The zero that a `NonZeroI32` refuses.
    excluded: Option<Number>,
}

impl NumberRule {
    pub fn new(schema: &Object) -> Self {
        let bound = |keyword, allows| Some((Number::of(schema.get(keyword)?)?, allows));
        let excluded = excluded_number(schema).and_then(Number::of);
        let bounds = [
            bound("minimum", Ordering::is_ge as fn(Ordering) -> bool),
            bound("maximum", Ordering::is_le),
            bound("exclusiveMinimum", Ordering::is_gt),
            bound("exclusiveMaximum", Ordering::is_lt),
            excluded.zip(Some(Ordering::is_ne as _)),
        ];
        let natural = |(min, max): (Value, Value)| {
            let words = format!("a value from {} to {}", min, max);
            Some((Number::of(&min)?, Number::of(&max)?, words))
        };
        Self {
            bounds: bounds.into_iter().flatten().collect(),
            step: schema.get("multipleOf").and_then(Number::of),
            natural: natural_range(schema).and_then(natural),
            excluded,
        }
    }

    /// Whether the Rust integer takes `json`, whatever bounds the schema adds.
    pub fn is_read_by_serde(&self, json: &str) -> bool {
        let Some(number @ Number::Whole(_)) = Number::parse(json) else { return false };
        let holds = |(min, max, _): &(Number, Number, _)| {
            number.compare(*min).is_ge() && number.compare(*max).is_le()
        };
        self.natural.as_ref().is_none_or(holds)
            && self.excluded.is_none_or(|excluded| number.compare(excluded).is_ne())
    }

    /// On failure, what was expected instead, where the schema's own words do not say it.
    pub fn check(&self, json: &str) -> Result<(), Option<&str>> {
        // A float takes any short run of digits, so that need not be read.
        let is_free = self.bounds.is_empty() && self.step.is_none() && self.natural.is_none();
        if is_free && json.len() < 32 && json.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(());
        }
        let number = Number::parse(json).ok_or(Some("a number that 64-bit floats can hold"))?;
        if !self.bounds.iter().all(|(bound, allows)| allows(number.compare(*bound)))
            || self.step.is_some_and(|step| !number.is_multiple_of(step))
        {
            return Err(None);
        }
        match &self.natural {
            Some((min, max, words))
                if number.compare(*min).is_lt() || number.compare(*max).is_gt() =>
            {
                Err(Some(words))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug)]
pub(super) struct StringRule {
    length: RangeInclusive<usize>,
    patterns: Vec<Pattern>,
    parses: Option<fn(&str) -> bool>,
    /// Its format has no blank value, though only the Rust type checks it.
    is_never_blank: bool,
    /// It stands for a type that refuses other strings itself, such as `Uuid` or `char`.
    is_typed: bool,
}

impl StringRule {
    pub fn new(schema: &Object, origin: Origin) -> Result<Self, String> {
        // To JSON Schema a format is only an annotation, so it must not cost a result.
        let format =
            text(schema, "format").filter(|_| origin != Origin::Output).unwrap_or_default();
        let length = size_range(schema, "minLength", "maxLength");
        let is_char = length == (1..=1) && !schema.contains_key(UNKNOWN_TO_SERDE);
        let mut patterns = Vec::new();
        for source in [text(schema, "pattern"), format_pattern(format)].into_iter().flatten() {
            patterns.push(Pattern::new(source)?);
        }
        Ok(Self {
            is_typed: is_char || !matches!(format, "" | "email"),
            length,
            patterns,
            parses: match format {
                "ip" => Some(|text| text.parse::<IpAddr>().is_ok()),
                "ipv4" => Some(|text| text.parse::<Ipv4Addr>().is_ok()),
                "ipv6" => Some(|text| text.parse::<Ipv6Addr>().is_ok()),
                _ => None,
            },
            is_never_blank: format
                .split('-')
                .any(|word| matches!(word, "date" | "time" | "duration" | "hostname")),
        })
    }

    /// Whether the Rust type takes `json`. Where that is not known, it may.
    pub fn is_read_by_serde(&self, json: &str) -> bool {
        !self.is_typed || self.allows(json)
    }

    pub fn allows_blank(&self, json: &str) -> bool {
        !self.is_never_blank && self.allows(json)
    }

    pub fn allows(&self, json: &str) -> bool {
        if self.length == (0..=usize::MAX) && self.patterns.is_empty() && self.parses.is_none() {
            return true;
        }
        unquote(json).is_some_and(|text| {
            self.length.contains(&text.chars().count())
                && self.patterns.iter().all(|pattern| pattern.is_match(&text))
                && self.parses.is_none_or(|parses| parses(&text))
        })
    }
}

/// The outline of a format. A Rust type such as `Uuid` or `Url` checks the rest itself.
fn format_pattern(format: &str) -> Option<&'static str> {
    Some(match format {
        "email" => r"^[^@\s]+@[^@\s]+$",
        "uri" => r"^[A-Za-z][A-Za-z0-9+.-]*:",
        "uuid" => r"^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$",
        "date" => r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$",
        "date-time" => {
            r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$"
        }
        _ => return None,
    })
}

pub(super) fn size_range(schema: &Object, min: &str, max: &str) -> RangeInclusive<usize> {
    let size = |keyword| usize::try_from(schema.get(keyword)?.as_u64()?).ok();
    size(min).unwrap_or(0)..=size(max).unwrap_or(usize::MAX)
}

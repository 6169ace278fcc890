//! Checks a number or a string against its constraints.

use std::{
    cmp::Ordering,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::RangeInclusive,
};

use serde_json::Value;

use super::{number::Number, rules::Origin};
use crate::{
    schema::{DIGITS, UNKNOWN_TO_SERDE, excluded_number, pattern::Pattern, rust_type_range, text},
    util::{Object, json::unquote},
};

/// A bound, and a test that says which results of comparing a value with it are allowed.
type Bound = (Number, fn(Ordering) -> bool);

#[derive(Debug)]
pub(super) struct NumberRule {
    bounds: Vec<Bound>,
    step: Option<Number>,
    /// The minimum and maximum of the Rust type, and that range in words.
    type_range: Option<(Number, Number, String)>,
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
        let type_range = |(min, max): (Value, Value)| {
            let words = format!("a value from {min} to {max}");
            Some((Number::of(&min)?, Number::of(&max)?, words))
        };
        Self {
            bounds: bounds.into_iter().flatten().collect(),
            step: schema.get("multipleOf").and_then(Number::of),
            type_range: rust_type_range(schema).and_then(type_range),
            excluded,
        }
    }

    /// Returns true if the Rust integer type can hold `json`, whatever bounds the schema adds.
    pub fn is_read_by_serde(&self, json: &str) -> bool {
        let Some(number @ Number::Integer(_)) = Number::parse(json) else { return false };
        self.check_type_range(number).is_ok()
            && self.excluded.is_none_or(|excluded| number.compare(excluded).is_ne())
    }

    /// Checks `json`. The error says what was expected: `expected`, or a limit of the Rust type.
    pub fn check<'a>(&'a self, json: &str, expected: &'a str) -> Result<(), &'a str> {
        let number = Number::parse(json).ok_or("a number that 64-bit floats can hold")?;
        if !self.bounds.iter().all(|(bound, allows)| allows(number.compare(*bound)))
            || self.step.is_some_and(|step| !number.is_multiple_of(step))
        {
            return Err(expected);
        }
        self.check_type_range(number)
    }

    fn check_type_range(&self, number: Number) -> Result<(), &str> {
        let Some((min, max, words)) = &self.type_range else { return Ok(()) };
        let fits = number.compare(*min).is_ge() && number.compare(*max).is_le();
        if fits { Ok(()) } else { Err(words) }
    }
}

#[derive(Debug)]
pub(super) struct StringRule {
    length: RangeInclusive<usize>,
    patterns: Vec<Pattern>,
    parses: Option<fn(&str) -> bool>,
    /// The format allows no blank value, though only the Rust type checks that format.
    is_never_blank: bool,
    /// The Rust type refuses invalid strings itself, as `Uuid` and `char` do.
    is_typed: bool,
    /// The string holds an integer.
    pub is_digits: bool,
}

impl StringRule {
    pub fn new(schema: &Object, origin: Origin) -> Result<Self, String> {
        // In JSON Schema `format` is only an annotation, so it must not make a result fail.
        let format =
            text(schema, "format").filter(|_| origin != Origin::Output).unwrap_or_default();
        let length = size_range(schema, "minLength", "maxLength");
        let is_char = length == (1..=1) && !schema.contains_key(UNKNOWN_TO_SERDE);
        let sources = [text(schema, "pattern"), format_pattern(format)].into_iter().flatten();
        Ok(Self {
            is_typed: is_char || !matches!(format, "" | "email"),
            is_digits: schema.contains_key(DIGITS),
            length,
            patterns: sources.map(Pattern::new).collect::<Result<_, _>>()?,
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

    /// Returns true if the Rust type accepts `json`, or if that is not known.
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
                && self.patterns.iter().all(|pattern| pattern.regex.is_match(&text))
                && self.parses.is_none_or(|parses| parses(&text))
        })
    }
}

/// Returns a rough pattern for a format. A Rust type such as `Uuid` or `Url` checks the rest.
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

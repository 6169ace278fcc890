//! Parses and compares JSON numbers, without rounding integers through a float.

use std::cmp::Ordering;

use serde_json::Value;

/// A JSON number. Integers that fit an `i128` are exact.
#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn parse(json: &str) -> Option<Self> {
        let float = || serde_json::from_str(json).ok().map(Self::Float);
        json.parse().ok().map(Self::Integer).or_else(float)
    }

    pub fn of(value: &Value) -> Option<Self> {
        let number = value.as_number()?;
        number.as_i128().map(Self::Integer).or(number.as_f64().map(Self::Float))
    }

    fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(&right),
            _ => self.float().partial_cmp(&other.float()).unwrap_or(Ordering::Equal),
        }
    }

    pub fn is_multiple_of(self, step: Self) -> bool {
        if let (Self::Integer(value), Self::Integer(step)) = (self, step) {
            return value.checked_rem(step) == Some(0);
        }
        // Allow for rounding: 0.3 is a multiple of 0.1, but not quite as floats.
        let steps = self.float() / step.float();
        (steps - steps.round()).abs() <= steps.abs() * 4.0 * f64::EPSILON
    }
}

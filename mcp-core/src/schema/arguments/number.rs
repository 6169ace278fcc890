//! JSON numbers as they are written, so that no digit is lost on the way through a float.

use std::cmp::Ordering;

use serde_json::Value;

/// A number that is exact while it is whole.
#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn parse(json: &str) -> Option<Self> {
        let real = || serde_json::from_str(json).ok().map(Self::Real);
        json.parse().ok().map(Self::Whole).or_else(real)
    }

    pub fn of(value: &Value) -> Option<Self> {
        let number = value.as_number()?;
        number.as_i128().map(Self::Whole).or(number.as_f64().map(Self::Real))
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.cmp(&right),
            _ => self.real().partial_cmp(&other.real()).unwrap_or(Ordering::Equal),
        }
    }

    pub fn is_multiple_of(self, step: Self) -> bool {
        if let (Self::Whole(value), Self::Whole(step)) = (self, step) {
            return value.checked_rem(step) == Some(0);
        }
        // 0.3 is a multiple of 0.1, though their floats say otherwise in the last place.
        let steps = self.real() / step.real();
        (steps - steps.round()).abs() <= steps.abs() * 4.0 * f64::EPSILON
    }
}

//! JSON numbers as they are written, so that no digit is lost on the way through a float.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::Value;

/// More digits than any Rust integer has.
const MOST_DIGITS: i64 = 64;

/// The plain digits of a JSON number that is whole, such as `5.0` or `1e3`.
pub(crate) fn as_integer(json: &str) -> Option<Cow<'_, str>> {
    let (sign, unsigned) = json.split_at(usize::from(json.starts_with('-')));
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    if json != "-0" && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(json.into());
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let without_zeros = digits.trim_end_matches('0');
    let significant = without_zeros.trim_start_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let shift = (digits.len() - without_zeros.len()) as i64 - fraction.len() as i64;
    let zeros = exponent
        .parse::<i64>()
        .ok()?
        .checked_add(shift)
        .filter(|zeros| (0..=MOST_DIGITS).contains(zeros))?;
    Some(format!("{sign}{significant}{}", "0".repeat(zeros as usize)).into())
}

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

    #[inline(never)]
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

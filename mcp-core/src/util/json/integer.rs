//! Reads a whole number from JSON text without going through a float, which would lose digits.

use std::borrow::Cow;

/// More digits than any Rust integer has.
const MAX_DIGITS: i64 = 64;

/// Returns a whole JSON number, such as `5.0` or `1e3`, in plain digits. Otherwise returns `None`.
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
        .filter(|zeros| (0..=MAX_DIGITS).contains(zeros))?;
    Some(format!("{sign}{significant}{}", "0".repeat(zeros as usize)).into())
}

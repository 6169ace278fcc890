//! Compares JSON values without building a tree of either.

use std::hash::{BuildHasher, RandomState};

use crate::util::json::{as_integer, items, members, unquote};

/// Hashes a value so that equal values agree, whatever their spacing, escapes and order of keys.
pub(super) fn fingerprint(json: &str, hasher: &RandomState) -> u64 {
    if let Some(members) = members(json) {
        let each = members.map(|(key, value)| hasher.hash_one((key, fingerprint(value, hasher))));
        each.fold(hasher.hash_one('{'), u64::wrapping_add)
    } else if let Some(items) = items(json) {
        let append = |earlier, item| hasher.hash_one((earlier, fingerprint(item, hasher)));
        items.fold(hasher.hash_one('['), append)
    } else if let Some(text) = unquote(json) {
        hasher.hash_one(('"', text))
    } else if let Some(digits) = as_integer(json) {
        hasher.hash_one(digits)
    } else if let Ok(float) = json.parse::<f64>() {
        hasher.hash_one(float.to_bits())
    } else {
        hasher.hash_one(json)
    }
}

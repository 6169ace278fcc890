//! Refuses a frame whose values would take far more memory than its text, before any is decoded.

use super::RpcError;
use crate::{
    protocol::Method,
    util::{
        Limits, at_limit,
        json::{count_values, items, member, unquote},
    },
};

pub(super) fn has_too_many_values(frame: &str, limits: &Limits) -> bool {
    if frame.len() <= limits.json_values {
        return false;
    }
    let deferred_values = || match items(frame) {
        Some(batch) => batch.filter_map(deferred_part).map(count_values).sum(),
        None => deferred_part(frame).map_or(0, count_values),
    };
    let excess = count_values(frame).saturating_sub(limits.json_values);
    excess > 0 && excess > deferred_values()
}

/// Returns the part of a message whose values are counted later, by the code that knows its type.
fn deferred_part(message: &str) -> Option<&str> {
    match member(message, "method").map(unquote) {
        None => member(message, "result"),
        Some(Some(method)) if Method::parse(&method).is_some_and(Method::has_arguments) => {
            member(member(message, "params")?, "arguments")
        }
        Some(_) => None,
    }
}

/// Reports that the `json_values` limit was reached, and returns the error that names it.
pub(crate) fn too_many_values(limits: &Limits) -> RpcError {
    at_limit("json_values");
    RpcError::invalid_request(format!(
        "The message has more than the limit of {} JSON values (`json_values`).",
        limits.json_values
    ))
}

/// Returns the error for a message that is over the size limit.
pub fn too_large(limits: &Limits) -> RpcError {
    RpcError::invalid_request(format!(
        "The message is larger than the limit of {} bytes (`message_bytes`).",
        limits.message_bytes
    ))
}

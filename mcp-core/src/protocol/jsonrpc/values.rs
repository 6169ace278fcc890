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
    let kept_as_text = || match items(frame) {
        Some(batch) => batch.filter_map(text_in).map(count_values).sum(),
        None => text_in(frame).map_or(0, count_values),
    };
    let over = count_values(frame).saturating_sub(limits.json_values);
    over > 0 && over > kept_as_text()
}

/// The part of a message that is counted later, by the code that knows its type.
fn text_in(message: &str) -> Option<&str> {
    match member(message, "method").map(unquote) {
        None => member(message, "result"),
        Some(Some(method)) if Method::parse(&method).is_some_and(Method::has_arguments) => {
            member(member(message, "params")?, "arguments")
        }
        Some(_) => None,
    }
}

/// Reports the limit, and names it.
pub(crate) fn too_many_values(limits: &Limits) -> RpcError {
    at_limit("json_values");
    RpcError::invalid_request(format!(
        "The message has more than the limit of {} JSON values (`json_values`).",
        limits.json_values
    ))
}

/// The error for a message that is over the size limit.
pub fn too_large(limits: &Limits) -> RpcError {
    RpcError::invalid_request(format!(
        "The message is larger than the limit of {} bytes (`message_bytes`).",
        limits.message_bytes
    ))
}

//! Refuses a result whose values would take far more memory than its text, before it is decoded.

use super::{ClientError, Result, listed::Listed};
use crate::{
    protocol::{Method, model::*},
    util::{
        Limits, RawJson, at_limit,
        json::{count_values, has_more_values, member},
    },
};

pub(super) fn check_values(method: &str, result: RawJson, limits: &Limits) -> Result<RawJson> {
    let (json, limit) = (result.as_str(), limits.json_values);
    if !has_more_values(json, limit)
        || count_values(json) - not_decoded_whole(method, json).map_or(0, count_values) <= limit
    {
        return Ok(result);
    }
    at_limit("json_values");
    Err(ClientError::invalid_response(format!(
        "the server's result has more than the limit of {limit} JSON values (`json_values`)"
    )))
}

/// Returns the part of a result that is not counted here, because it stays text or its items are
/// counted one by one.
fn not_decoded_whole<'a>(method: &str, result: &'a str) -> Option<&'a str> {
    if member(result, "resultType").is_some_and(|kind| kind != r#""complete""#) {
        return None;
    }
    match Method::parse(method) {
        Some(Method::CallTool) => member(result, "structuredContent"),
        Some(Method::GetTask) => member(member(result, "result")?, "structuredContent"),
        Some(ToolInfo::METHOD) => member(result, ToolInfo::MEMBER),
        Some(PromptInfo::METHOD) => member(result, PromptInfo::MEMBER),
        Some(ResourceInfo::METHOD) => member(result, ResourceInfo::MEMBER),
        Some(ResourceTemplateInfo::METHOD) => member(result, ResourceTemplateInfo::MEMBER),
        _ => None,
    }
}

//! Takes the skills whose files are not served out of the results of the skills extension.

use serde::Deserialize;
use serde_json::Value;

use super::filtered::ListedResources;
use crate::{
    protocol::{Reply, RpcError, model::EmptyResult},
    service::filter::ItemFilter,
    skills::{DIRECTORY, GET_SKILL, LIST_SKILLS, READ_DIRECTORY, SkillInfo},
};

pub(super) fn is_of_extension(method: &str) -> bool {
    matches!(method, LIST_SKILLS | GET_SKILL | READ_DIRECTORY)
}

/// Keeps of `reply` what a caller can read through `filter`. `uri` is that of the request.
pub(super) fn keep_readable(
    mut reply: Reply,
    method: &str,
    uri: &str,
    listed: &ListedResources,
    filter: &ItemFilter,
) -> Result<Reply, RpcError> {
    let Some(EmptyResult { extra: result, .. }) = reply.get_mut() else { return Ok(reply) };
    let is_readable = |entry: &Value| {
        SkillInfo::deserialize(entry)
            .is_ok_and(|skill| skill.is_readable(|uri| listed.allows(uri, filter)))
    };
    match method {
        LIST_SKILLS => {
            if let Some(Value::Array(skills)) = result.get_mut("skills") {
                skills.retain(is_readable);
            }
        }
        GET_SKILL if result.get("skill").is_some_and(is_readable) => {}
        GET_SKILL => return Err(SkillInfo::not_found(uri)),
        _ if !listed.allows_any_below(uri, filter) => return Err(SkillInfo::no_directory(uri)),
        _ => {
            if let Some(Value::Array(children)) = result.get_mut("resources") {
                children.retain(|child| match child["uri"].as_str() {
                    Some(uri) if child["mimeType"] == DIRECTORY => {
                        listed.allows_any_below(uri, filter)
                    }
                    uri => uri.is_some_and(|uri| listed.allows(uri, filter)),
                });
            }
        }
    }
    Ok(reply)
}

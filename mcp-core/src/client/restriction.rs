//! Restricts a client to the tools that its server's `mcpServers` entry allows. Every request
//! passes here, so the restriction holds for raw requests, hosts and proxies alike.

use super::{ClientError, Result, ToolFilter};
use crate::{
    protocol::{Method, Request},
    util::{
        RawJson, excerpt,
        json::{Rewrite, items, member, members, object, unquote},
    },
};

/// Refuses the call of a tool that is not allowed.
pub(super) fn restrict_call(filter: Option<&dyn ToolFilter>, request: &mut Request) -> Result<()> {
    let filter = filter.filter(|_| request.is(Method::CallTool));
    let Some(filter) = filter else { return Ok(()) };
    let name: String = request.params.require("name")?;
    if !filter.allows(&name) {
        let message = format!("the server's entry leaves out the tool `{}`", excerpt(&name));
        return Err(ClientError::Denied { message });
    }
    // If `name` occurs twice, the server must not read the one that was not checked.
    request.params.insert("name", RawJson::of(&name));
    Ok(())
}

/// Takes the tools that are not allowed out of the result of `tools/list`.
pub(super) fn restrict_list(
    filter: Option<&dyn ToolFilter>,
    request: &Request,
    result: RawJson,
) -> RawJson {
    let filter = filter.filter(|_| request.is(Method::ListTools));
    let Some(filter) = filter else { return result };
    let Some(tools) = member(result.as_str(), "tools").and_then(items) else { return result };
    let is_allowed =
        |tool: &&str| member(tool, "name").and_then(unquote).is_none_or(|it| filter.allows(&it));
    let mut allowed = Rewrite::new("[]");
    tools.filter(is_allowed).for_each(|tool| allowed.put(None, tool));
    let allowed = allowed.finish().unwrap_or_else(|| "[]".to_owned());
    let page: Vec<_> = members(result.as_str()).into_iter().flatten().collect();
    let page =
        page.iter().map(|(key, value)| (&**key, if key == "tools" { &*allowed } else { value }));
    RawJson(object(page).into())
}

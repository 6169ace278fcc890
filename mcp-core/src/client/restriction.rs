//! Keeps a client to the tools that its server's entry allows. Every request passes here, so it
//! holds for raw requests, hosts and proxies alike.

use super::{ClientError, Result, state::Inner};
use crate::{
    RawJson,
    json::{Members, items, object, unquote},
    jsonrpc::Request,
    text::excerpt,
};

impl Inner {
    /// Refuses the call of a tool that is not allowed.
    pub fn restrict_call(&self, request: &mut Request) -> Result<()> {
        let filter = self.target.tool_filter().filter(|_| request.method == "tools/call");
        let Some(filter) = filter else { return Ok(()) };
        let name: String = request.params.require("name")?;
        if !filter.allows(&name) {
            let message = format!("the server's entry leaves out the tool `{}`", excerpt(&name));
            return Err(ClientError::Denied { message });
        }
        // If the call has two names, the server must not read the one that was not checked.
        request.params.insert("name", RawJson::of(&name));
        Ok(())
    }

    /// Takes the tools that are not allowed out of the result of `tools/list`.
    pub fn restrict_list(&self, request: &Request, result: RawJson) -> RawJson {
        let filter = self.target.tool_filter().filter(|_| request.method == "tools/list");
        let Some(filter) = filter else { return result };
        let Some(page) = Members::parse(result.as_str()) else { return result };
        let Some(mut tools) = page.get("tools").and_then(items) else { return result };
        tools.retain(|tool| {
            let name = Members::parse(tool).and_then(|tool| unquote(tool.get("name")?));
            name.is_none_or(|name| filter.allows(&name))
        });
        let tools = format!("[{}]", tools.join(","));
        let members = page
            .0
            .iter()
            .map(|(key, value)| (&**key, if key == "tools" { &*tools } else { value }));
        RawJson(object(members).into())
    }
}

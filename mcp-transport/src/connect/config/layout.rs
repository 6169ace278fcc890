//! Finds the servers in each host's file layout, and applies the settings that cover all of them.

use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{
    Entry, ServersError, Supplied,
    inputs::{Ask, Inputs},
    keys::{Fault, Keys, Member, is_comment},
    reader::{self, Reader},
    source::Source,
    tools::ToolRules,
    variables::Variables,
};

const LIST_KEYS: [&str; 3] = ["mcpServers", "servers", "mcp.servers"];

/// Parses the file, and returns its enabled entries in order.
pub(super) fn entries(
    source: &Source,
    supplied: &Supplied,
    ask: Ask<'_>,
) -> Result<Vec<(String, Entry)>, ServersError> {
    let parsed = parse_to_ast(&source.text, &CollectOptions::default(), &ParseOptions::default());
    let parsed = parsed.map_err(|error| {
        let (line, column, cause) = (error.line_display(), error.column_display(), error.kind());
        let label = &source.label;
        ServersError(format!("{label}line {line}, column {column}: this is not JSON: {cause}"))
    })?;
    let whole_file = |fault| source.error(None, fault);
    let file = parsed.value.as_ref().and_then(Keys::of).map(File::new);
    let file = file.ok_or_else(no_servers).map_err(whole_file)?;
    let mut inputs = Inputs::new([Some(&file.root), file.mcp.as_ref()], &supplied.inputs, ask);
    let mut entries = Vec::new();
    for ListedServer { server, is_under_mcp } in file.servers().map_err(whole_file)? {
        entries.retain(|(earlier, _)| earlier != server.key);
        if !file.allows(server.key).map_err(whole_file)? {
            continue;
        }
        let variables = Variables::new(source, &mut inputs, is_under_mcp);
        let entry = ToolRules::of_file(&file.root, server.key)
            .and_then(|rules| Reader { source, supplied, variables }.entry(server.value, rules))
            .unwrap_or_else(|fault| Some(Entry::Broken(source.error(Some(server.key), fault))));
        entries.extend(entry.map(|entry| (server.key.to_owned(), entry)));
    }
    Ok(entries)
}

struct File<'a> {
    root: Keys<'a>,
    /// VS Code's `settings.json` and opencode have their servers here, and Gemini CLI its rules.
    mcp: Option<Keys<'a>>,
}

struct ListedServer<'a> {
    server: Member<'a>,
    is_under_mcp: bool,
}

impl<'a> File<'a> {
    fn new(root: Keys<'a>) -> Self {
        let mcp = root.get(&["mcp"]).filter(|mcp| !reader::is_server(mcp.value));
        Self { mcp: mcp.and_then(|mcp| Keys::of(mcp.value)), root }
    }

    fn servers(&self) -> Result<Vec<ListedServer<'a>>, Fault> {
        let mut in_root = nested_servers(&self.root)?;
        let in_mcp = match &self.mcp {
            Some(mcp) => nested_servers(mcp)?.or_else(|| direct_servers(mcp)),
            None => None,
        };
        if in_root.is_none() && in_mcp.is_none() {
            // A plugin's `.mcp.json` has nothing but its servers.
            in_root = Some(direct_servers(&self.root).ok_or_else(no_servers)?);
        }
        let listed = |servers: Option<Vec<Member<'a>>>, is_under_mcp| {
            servers.into_iter().flatten().map(move |server| ListedServer { server, is_under_mcp })
        };
        Ok(listed(in_root, false).chain(listed(in_mcp, true)).collect())
    }

    /// Returns true if the allow and exclude lists of Gemini CLI and Claude Code permit `server`.
    fn allows(&self, server: &str) -> Result<bool, Fault> {
        let lists = |in_root: &[&str], in_mcp: &str| {
            let mut lists = self.root.all(in_root);
            lists.extend(self.mcp.as_ref().and_then(|mcp| mcp.get(&[in_mcp])));
            // In opencode's file, such a key is a server's name.
            lists.retain(|list| list.value.as_object().is_none());
            let has_it = |list: Member<'_>| Ok(list.names("server")?.contains(&server));
            lists.into_iter().map(has_it).collect::<Result<Vec<_>, Fault>>()
        };
        let off = ["excludeMCPServers", "disabledMcpServers", "disabledMcpjsonServers"];
        Ok(!lists(&["allowMCPServers"], "allowed")?.contains(&false)
            && !lists(&off, "excluded")?.contains(&true))
    }
}

/// Returns the servers under the [`LIST_KEYS`] of `parent`, or `None` if it has no such key.
fn nested_servers<'a>(parent: &Keys<'a>) -> Result<Option<Vec<Member<'a>>>, Fault> {
    let mut servers = None::<Vec<_>>;
    for list in parent.all(&LIST_KEYS) {
        let list = Keys::of(list.value).ok_or_else(|| {
            Fault::at(list.value, "the servers must be an object, with their names as keys")
        })?;
        let is_server = |it: &Member<'_>| !is_comment(it.key) || it.value.as_object().is_some();
        servers.get_or_insert_default().extend(list.members().filter(is_server));
    }
    Ok(servers)
}

/// Returns the objects directly in `parent`, if at least one of them is clearly a server.
fn direct_servers<'a>(parent: &Keys<'a>) -> Option<Vec<Member<'a>>> {
    let objects: Vec<_> = parent.members().filter(|it| it.value.as_object().is_some()).collect();
    objects.iter().any(|object| reader::is_server(object.value)).then_some(objects)
}

fn no_servers() -> Fault {
    let cause =
        "there is no object `mcpServers` or `servers`, and no server with a `command` or a `url`";
    Fault { offset: 0, cause: cause.to_owned() }
}

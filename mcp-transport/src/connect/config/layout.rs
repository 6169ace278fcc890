//! Where in a file each host keeps its servers, and what the file says about all of them.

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

/// The entries that are turned on, in the file's order.
pub(super) fn entries(
    source: &Source,
    supplied: &Supplied,
    ask: Ask<'_>,
) -> Result<Vec<(String, Entry)>, ServersError> {
    let parsed = parse_to_ast(&source.text, &CollectOptions::default(), &ParseOptions::default());
    let parsed = parsed.map_err(|error| {
        let (line, column, cause) = (error.line_display(), error.column_display(), error.kind());
        ServersError(format!(
            "{}line {line}, column {column}: this is not JSON: {cause}",
            source.label
        ))
    })?;
    let whole_file = |fault| source.error(None, fault);
    let file = parsed.value.as_ref().and_then(Keys::of).map(File::new);
    let file = file.ok_or_else(no_servers).map_err(whole_file)?;
    let mut inputs = Inputs::new([Some(&file.root), file.mcp.as_ref()], &supplied.inputs, ask);
    let mut entries = Vec::new();
    for Listed { server, is_under_mcp } in file.servers().map_err(whole_file)? {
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

struct Listed<'a> {
    server: Member<'a>,
    is_under_mcp: bool,
}

impl<'a> File<'a> {
    fn new(root: Keys<'a>) -> Self {
        let mcp = root.get(&["mcp"]).filter(|mcp| !reader::is_server(mcp.value));
        Self { mcp: mcp.and_then(|mcp| Keys::of(mcp.value)), root }
    }

    fn servers(&self) -> Result<Vec<Listed<'a>>, Fault> {
        let mut found = None::<Vec<_>>;
        let mut add = |servers: Vec<Member<'a>>, is_under_mcp| {
            let listed = servers.into_iter().map(|server| Listed { server, is_under_mcp });
            found.get_or_insert_default().extend(listed);
        };
        if let Some(servers) = wrapped(&self.root)? {
            add(servers, false);
        }
        if let Some(mcp) = &self.mcp
            && let Some(servers) = wrapped(mcp)?.or_else(|| unwrapped(mcp))
        {
            add(servers, true);
        }
        // A plugin's `.mcp.json` has nothing but its servers.
        let bare = || {
            let servers = unwrapped(&self.root)?.into_iter();
            Some(servers.map(|server| Listed { server, is_under_mcp: false }).collect())
        };
        found.or_else(bare).ok_or_else(no_servers)
    }

    /// Whether the lists of Gemini CLI and Claude Code leave this server on.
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

/// The servers under `mcpServers` and the like, if `place` has such a key.
fn wrapped<'a>(place: &Keys<'a>) -> Result<Option<Vec<Member<'a>>>, Fault> {
    let mut servers = None::<Vec<_>>;
    for list in place.all(&LIST_KEYS) {
        let list = Keys::of(list.value).ok_or_else(|| {
            Fault::at(list.value, "the servers must be an object, with their names as keys")
        })?;
        let is_server = |it: &Member<'_>| !is_comment(it.key) || it.value.as_object().is_some();
        servers.get_or_insert_default().extend(list.members().filter(is_server));
    }
    Ok(servers)
}

/// The objects in `place`, if one of them is clearly a server.
fn unwrapped<'a>(place: &Keys<'a>) -> Option<Vec<Member<'a>>> {
    let objects: Vec<_> = place.members().filter(|it| it.value.as_object().is_some()).collect();
    objects.iter().any(|object| reader::is_server(object.value)).then_some(objects)
}

fn no_servers() -> Fault {
    let cause =
        "there is no object `mcpServers` or `servers`, and no server with a `command` or a `url`";
    Fault { offset: 0, cause: cause.to_owned() }
}

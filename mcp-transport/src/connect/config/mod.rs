//! The `mcpServers` files of Claude Desktop, Claude Code, Cursor and VS Code.

mod entry;
mod variables;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use jsonc_parser::{CollectOptions, ParseOptions, ast::Object, parse_to_ast};
use mcp_core::{
    BoxFuture, Runtime,
    client::{ClientError, Connect, Dial, Inbox, Link},
};

use self::entry::{Reader, member};
use super::{Http, Process};
use crate::TokioRuntime;

/// The servers of an `mcpServers` file, in its order and without those that are `disabled`.
///
/// A fault in one server's entry fails only that server, when a client connects to it.
///
/// ```no_run
/// # async fn example() -> mcp_core::Result<()> {
/// use mcp_core::client::{Client, Host};
/// use mcp_transport::connect::Servers;
///
/// let servers = Servers::read(".mcp.json")?;
/// let host = Host::builder(Client::builder("my-host", "1")).servers(servers).start();
/// for tool in host.tools().await {
///     println!("{}", tool.name);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Servers(Vec<(String, Entry)>);

/// One server of a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Entry {
    /// It has a `command`.
    Process(Process),
    /// It has a `url`.
    Http(Http),
    /// Its entry has a fault, which is what connecting to it gives.
    Broken(ServersError),
}

/// A fault in a file, with its line and server. It never repeats a value, which may be a key.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ServersError(String);

// The same as `Display`, because this is what `fn main() -> Result<..>` prints.
impl fmt::Debug for ServersError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Servers {
    /// Reads a file. `${workspaceFolder}` is the file's folder, or the one above `.vscode` or
    /// `.cursor`, and a relative `cwd` starts there.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and otherwise as [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ServersError> {
        let path = path.as_ref();
        let unreadable = |error| ServersError(format!("cannot read {}: {error}", path.display()));
        let (text, mut workspace) = (
            std::fs::read_to_string(path).map_err(unreadable)?,
            std::path::absolute(path).map_err(unreadable)?,
        );
        workspace.pop();
        if workspace.ends_with(".vscode") || workspace.ends_with(".cursor") {
            workspace.pop();
        }
        Self::from_text(&text, format!("{}, ", path.display()), workspace)
    }

    /// Reads a file's text. `${workspaceFolder}` is the current folder.
    ///
    /// # Errors
    ///
    /// If it is not JSON, or has no object `mcpServers` or `servers`. A fault in one server gives
    /// an [`Entry::Broken`] instead.
    pub fn parse(text: &str) -> Result<Self, ServersError> {
        Self::from_text(text, String::new(), PathBuf::from("."))
    }

    fn from_text(text: &str, file: String, workspace: PathBuf) -> Result<Self, ServersError> {
        let text = text.trim_start_matches('\u{feff}');
        let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
        let root = parsed
            .map_err(|error| {
                ServersError(format!(
                    "{file}line {}, column {}: this is not JSON: {}",
                    error.line_display(),
                    error.column_display(),
                    error.kind()
                ))
            })?
            .value;
        let reader = Reader { text, file, workspace };
        // VS Code's `settings.json` has them one level down.
        let root = root.as_ref().and_then(|root| root.as_object());
        let places = [root, root.and_then(|root: &Object<'_>| member(root, &["mcp"])?.as_object())];
        let lists: Vec<_> = places
            .into_iter()
            .flatten()
            .flat_map(|place| ["mcpServers", "servers"].map(|key| member(place, &[key])))
            .flatten()
            .collect();
        if lists.is_empty() {
            return Err(ServersError(format!(
                "{}line 1: there is no object `mcpServers` or `servers`",
                reader.file
            )));
        }
        let mut servers = Vec::new();
        for list in lists {
            let list = list.as_object().ok_or_else(|| {
                reader.fault(
                    None,
                    (list, "the servers must be an object, with their names as keys".to_owned()),
                )
            })?;
            for server in &list.properties {
                let name = server.name.as_str();
                let entry = reader
                    .entry(&server.value)
                    .unwrap_or_else(|fault| Some(Entry::Broken(reader.fault(Some(name), fault))));
                servers.retain(|(earlier, _)| earlier != name);
                servers.extend(entry.map(|entry| (name.to_owned(), entry)));
            }
        }
        Ok(Self(servers))
    }

    /// Gets tokens as `oauth` says for each server at a URL, unless its entry has an
    /// `Authorization` header. A registered client then needs its [`issuer`](super::OAuth::issuer),
    /// or every server could have its credentials sent anywhere.
    #[cfg(feature = "oauth")]
    #[must_use]
    pub fn oauth(self, oauth: super::OAuth) -> Self {
        let with_login = |(name, entry)| match entry {
            Entry::Http(_) if oauth.has_unbound_credentials() => {
                let fault = "a client with credentials needs an `issuer` to serve a whole file";
                (name, Entry::Broken(ServersError(fault.to_owned())))
            }
            Entry::Http(http) => (name, Entry::Http(http.oauth(oauth.clone()))),
            other => (name, other),
        };
        Self(self.0.into_iter().map(with_login).collect())
    }

    /// Each server's name and entry.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(name, entry)| (&**name, entry))
    }
}

impl IntoIterator for Servers {
    type Item = (String, Entry);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Connect for Entry {}

impl Dial for Entry {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(TokioRuntime::current())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        match self {
            Self::Process(process) => process.dial(inbox),
            Self::Http(http) => http.dial(inbox),
            Self::Broken(fault) => {
                Box::pin(async { Err(ClientError::invalid_input(fault.to_string())) })
            }
        }
    }
}

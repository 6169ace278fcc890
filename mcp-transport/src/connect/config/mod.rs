//! Reads the `mcpServers` files of Claude Desktop, Claude Code and its plugins, Cursor, VS Code,
//! Gemini CLI and opencode.

mod entry;
mod env_file;
mod inputs;
mod keys;
mod layout;
mod login;
mod reader;
mod source;
mod tools;
mod variables;

use std::{collections::BTreeMap, fmt, path::Path, sync::Arc};

#[cfg(feature = "oauth")]
pub(super) use self::login::LoginSettings;
use self::source::Source;
pub use self::{
    entry::{Entry, Restricted},
    inputs::Input,
};

/// The enabled servers of an `mcpServers` file, in the file's order.
///
/// An error in one server's entry fails only that server, when a client connects to it. An
/// unsupported key that restricts the server or authenticates to it is such an error.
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
#[derive(Clone)]
pub struct Servers {
    entries: Vec<(String, Entry)>,
    /// The file, which is parsed again when the program supplies inputs or a login.
    source: Arc<Source>,
    supplied: Supplied,
}

/// What the program adds to a file.
#[derive(Clone, Default)]
struct Supplied {
    /// The values of inputs, by id.
    inputs: BTreeMap<String, String>,
    #[cfg(feature = "oauth")]
    oauth: Option<super::OAuth>,
}

/// An error in a file, with its line and server. It never quotes a value, which may be a secret.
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
    /// Reads a file. `${workspaceFolder}` is the file's folder, or its parent if that folder
    /// belongs to a host, as `.vscode` does. A relative `cwd` or `envFile` starts there.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and otherwise as [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ServersError> {
        Self::new(Source::read(path.as_ref())?)
    }

    /// Parses a file's text. `${workspaceFolder}` is the current folder.
    ///
    /// # Errors
    ///
    /// If the text is not JSON, or has no servers in any place where hosts keep them. An error in
    /// one server's entry gives an [`Entry::Broken`] instead.
    pub fn parse(text: &str) -> Result<Self, ServersError> {
        Self::new(Source::from_text(text))
    }

    fn new(source: Source) -> Result<Self, ServersError> {
        let supplied = Supplied::default();
        let entries = layout::entries(&source, &supplied, &mut |_| None)?;
        Ok(Self { entries, source: Arc::new(source), supplied })
    }

    /// Calls `ask` for the value of each `${input:…}` that a server needs, once for each id.
    ///
    /// By default, or where `ask` returns `None`, an input comes from its
    /// [variable](Input::variable), or else from its `default` in the file.
    ///
    /// ```
    /// use mcp_transport::connect::{Entry, Servers};
    ///
    /// let text = r#"{"servers": {"a": {"command": "a", "env": {"KEY": "${input:key}"}}}}"#;
    /// let servers = Servers::parse(text)?.inputs(|input| (input.id == "key").then(|| "1".into()));
    /// assert!(matches!(servers.iter().next(), Some(("a", Entry::Process(_)))));
    /// # Ok::<(), mcp_core::Error>(())
    /// ```
    #[must_use]
    pub fn inputs(mut self, mut ask: impl FnMut(&Input) -> Option<String>) -> Self {
        let mut answers = BTreeMap::new();
        self.read_again(&mut |input| {
            answers.entry(input.id.clone()).or_insert_with(|| ask(input)).clone()
        });
        let given = answers.into_iter().filter_map(|(id, answer)| Some((id, answer?)));
        self.supplied.inputs.extend(given);
        self
    }

    /// Uses `oauth` to get tokens for each server at a URL, unless its entry has an `Authorization`
    /// header or `"oauth": false`. An entry's own client, scopes and redirect URI override those in
    /// `oauth`.
    ///
    /// A client with a secret or a key needs its [`issuer`](super::OAuth::issuer). Otherwise any
    /// server could direct the client's credentials to an issuer of its choice.
    #[cfg(feature = "oauth")]
    #[must_use]
    pub fn oauth(mut self, oauth: super::OAuth) -> Self {
        self.supplied.oauth = Some(oauth);
        self.read_again(&mut |_| None);
        self
    }

    fn read_again(&mut self, ask: inputs::Ask<'_>) {
        // Errors for the whole file do not depend on `supplied`, so `new` has ruled them out.
        if let Ok(entries) = layout::entries(&self.source, &self.supplied, ask) {
            self.entries = entries;
        }
    }

    /// Iterates over each server's name and entry.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(name, entry)| (&**name, entry))
    }
}

impl IntoIterator for Servers {
    type Item = (String, Entry);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

/// Shows neither the file's text nor its inputs, which hold secrets.
impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Servers").field(&self.entries).finish()
    }
}

//! Where each host keeps its servers, and what an entry looks like there.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::launch::Launch;
use crate::mistake;

/// The keys of a server at a URL, which a host would prefer to a command, or refuse beside one.
pub const REMOTE_KEYS: [&str; 9] = [
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "oauth",
    "bearer_token",
    "bearer_token_env_var",
    "http_headers",
    "env_http_headers",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Host {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Opencode,
}

/// What an entry gets. Its other members, such as a time-out, stay.
pub struct Entry {
    pub members: Map<String, Value>,
    /// The member that holds the variables.
    pub env_key: &'static str,
}

/// Returns the folder that `variable` names, or else the one at `in_home`.
fn folder(variable: &str, in_home: &str) -> Result<PathBuf> {
    match env::var_os(variable).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(folder.into()),
        None => Ok(home()?.join(in_home)),
    }
}

fn home() -> Result<PathBuf> {
    env::home_dir().context("there is no home folder; give `--file`")
}

/// opencode reads either name.
fn opencode_file(folder: PathBuf) -> PathBuf {
    let with_comments = folder.join("opencode.jsonc");
    if with_comments.exists() { with_comments } else { folder.join("opencode.json") }
}

impl Host {
    pub fn user_file(self) -> Result<PathBuf> {
        Ok(match self {
            Self::ClaudeDesktop => {
                let settings = match env::consts::OS {
                    "macos" => home()?.join("Library/Application Support"),
                    "windows" => folder("APPDATA", r"AppData\Roaming")?,
                    _ => folder("XDG_CONFIG_HOME", ".config")?,
                };
                settings.join("Claude").join("claude_desktop_config.json")
            }
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            Self::Cursor => home()?.join(".cursor").join("mcp.json"),
            Self::Vscode => self.project_file()?,
            Self::Codex => folder("CODEX_HOME", ".codex")?.join("config.toml"),
            Self::Gemini => folder("GEMINI_CLI_HOME", "")?.join(".gemini").join("settings.json"),
            Self::Opencode => opencode_file(folder("XDG_CONFIG_HOME", ".config")?.join("opencode")),
        })
    }

    pub fn project_file(self) -> Result<PathBuf> {
        Ok(match self {
            Self::ClaudeDesktop => return Err(mistake("Claude Desktop has no file for a project")),
            Self::ClaudeCode => ".mcp.json".into(),
            Self::Cursor => ".cursor/mcp.json".into(),
            Self::Vscode => ".vscode/mcp.json".into(),
            Self::Codex => ".codex/config.toml".into(),
            Self::Gemini => ".gemini/settings.json".into(),
            Self::Opencode => opencode_file(PathBuf::new()),
        })
    }

    /// Returns the key of the servers, or `None` if the file is TOML.
    pub fn json_list(self) -> Option<&'static str> {
        match self {
            Self::Codex => None,
            Self::Vscode => Some("servers"),
            Self::Opencode => Some("mcp"),
            _ => Some("mcpServers"),
        }
    }

    pub fn entry(self, Launch { program, args, .. }: &Launch) -> Entry {
        let (members, env_key) = match self {
            Self::Opencode => {
                let command = Vec::from_iter([program].into_iter().chain(args));
                (json!({ "type": "local", "command": command }), "environment")
            }
            Self::ClaudeCode | Self::Cursor | Self::Vscode => {
                (json!({ "type": "stdio", "command": program, "args": args }), "env")
            }
            _ => (json!({ "command": program, "args": args }), "env"),
        };
        Entry { members: members.as_object().cloned().unwrap_or_default(), env_key }
    }

    pub fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Quit Claude Desktop, and start it again.",
            Self::Cursor => "Cursor lists it under MCP in its settings.",
            Self::Vscode => "In VS Code, run \"MCP: List Servers\".",
            _ => "It takes effect when the host next starts.",
        }
    }
}

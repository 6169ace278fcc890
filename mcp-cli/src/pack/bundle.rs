//! The `.mcpb` format: a zip file with `manifest.json` and the server.

use std::io::{Cursor, Write};

use anyhow::Result;
use serde_json::{Map, Value, json};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{
    Variable,
    about::{About, Probe},
};

/// Claude Desktop is reported to unpack files without their execute bit
/// (modelcontextprotocol/mcpb#294), so on Unix a shell sets it first.
const START_SCRIPT: &str = r#"[ -x "$0" ] || chmod +x "$0"; exec "$0" "$@""#;

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
    /// A script with a `#!` line.
    Unix,
}

impl Platform {
    /// Recognizes an executable by its first bytes.
    pub fn of(binary: &[u8]) -> Option<Self> {
        match binary {
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Linux),
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some(Self::MacOs),
            [b'M', b'Z', ..] => Some(Self::Windows),
            [b'#', b'!', ..] => Some(Self::Unix),
            _ => None,
        }
    }

    /// Returns the manifest's names of the systems, which are Node's.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Linux => &["linux"],
            Self::MacOs => &["darwin"],
            Self::Windows => &["win32"],
            Self::Unix => &["darwin", "linux"],
        }
    }

    pub fn is_this_one(self) -> bool {
        match self {
            Self::Linux => cfg!(target_os = "linux"),
            Self::MacOs => cfg!(target_os = "macos"),
            Self::Windows => cfg!(windows),
            Self::Unix => cfg!(unix),
        }
    }
}

pub struct Bundle<'a> {
    pub about: &'a About,
    pub platform: Platform,
    pub args: &'a [String],
    pub variables: &'a [Variable],
    pub probe: &'a Probe,
}

impl Bundle<'_> {
    /// Returns the zip file. It has no dates, so the same input gives the same digest.
    pub fn archive(&self, binary: &[u8]) -> Result<Vec<u8>> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(zip::DateTime::default());
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("manifest.json", options.unix_permissions(0o644))?;
        writeln!(zip, "{:#}", self.manifest())?;
        zip.start_file(self.entry_point(), options.unix_permissions(0o755))?;
        zip.write_all(binary)?;
        Ok(zip.finish()?.into_inner())
    }

    fn entry_point(&self) -> String {
        let suffix = if self.platform == Platform::Windows { ".exe" } else { "" };
        format!("server/{}{suffix}", self.about.name)
    }

    fn manifest(&self) -> Value {
        let Self { about, probe, .. } = self;
        let tools = probe.tools.iter().map(|tool| {
            let summary = tool.description.as_ref().and_then(|text| text.trim().lines().next());
            without_empty(json!({ "name": tool.name, "description": summary }))
        });
        let settings = self.variables.iter().map(|Variable { name, is_secret }| {
            let setting = json!({
                "type": "string",
                "title": name,
                "description": format!("The server's variable {name}"),
                "required": true,
                "sensitive": is_secret,
            });
            (name.clone(), setting)
        });
        without_empty(json!({
            "manifest_version": "0.3",
            "name": about.name,
            "display_name": about.title,
            "version": about.version,
            "description": about.description,
            "author": { "name": about.author },
            "homepage": about.homepage,
            "repository": about.repository.as_ref().map(|url| json!({ "type": "git", "url": url })),
            "license": about.license,
            "keywords": about.keywords,
            "server": {
                "type": "binary",
                "entry_point": self.entry_point(),
                "mcp_config": self.launch(),
            },
            "tools": Value::from_iter(tools),
            "tools_generated": !probe.has_fixed_tools,
            "prompts_generated": probe.has_prompts,
            "user_config": Map::from_iter(settings),
            "compatibility": { "platforms": self.platform.names() },
        }))
    }

    fn launch(&self) -> Value {
        let program = format!("${{__dirname}}/{}", self.entry_point());
        let env = self
            .variables
            .iter()
            .map(|Variable { name, .. }| (name.clone(), json!(format!("${{user_config.{name}}}"))));
        let args =
            ["-c", START_SCRIPT, &program].into_iter().chain(self.args.iter().map(|it| &**it));
        let by_shell = json!({ "command": "/bin/sh", "args": Value::from_iter(args) });
        let unix = self.platform.names().iter().filter(|_| self.platform != Platform::Windows);
        without_empty(json!({
            "command": program,
            "args": self.args,
            "env": Map::from_iter(env),
            "platform_overrides": Map::from_iter(unix.map(|name| (name.to_string(), by_shell.clone()))),
        }))
    }
}

/// Removes the members that are null or empty. The schemas allow no null.
pub fn without_empty(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    object
}

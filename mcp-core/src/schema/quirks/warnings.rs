//! Warns an author about definitions that the specification allows, but that break some host.

use std::fmt;

use super::{ListedTool, Quirk, Remedy, table::QUIRKS};
use crate::{
    protocol::{
        Revision,
        model::{PromptInfo, ToolInfo},
    },
    util::{Object, distinct},
};

/// Something about a tool or a prompt that is known to break a host.
///
/// A server logs its warnings at registration, and [`Server::warnings`](crate::Server::warnings)
/// lists them. [`ToolInfo::warnings`] applies the same rules to a tool of any server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The name of the tool, or of the prompt.
    pub tool: String,
    /// True if the warning is about a prompt, and false if it is about a tool.
    pub is_prompt: bool,
    /// What is wrong, and which host it breaks.
    pub message: String,
    /// The hosts or model providers that the message names.
    pub host: &'static str,
    /// The host's version in which this was seen. `None` if it is known from public reports.
    pub host_version: Option<&'static str>,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_prompt { "prompt" } else { "tool" };
        write!(f, "{kind} `{}`: {}", self.tool, self.message)
    }
}

impl Quirk {
    fn warning(&self, name: &str, finding: &str) -> Warning {
        Warning {
            tool: name.to_owned(),
            is_prompt: matches!(self.remedy, Remedy::WarnOfPlaceholders),
            message: self.reason.replacen("{}", finding, 1),
            host: self.host,
            host_version: self.version,
        }
    }
}

impl ToolInfo {
    /// Returns the known ways in which this tool breaks hosts, when a server lists it on
    /// `revision`.
    ///
    /// ```
    /// use mcp_core::{Revision, model::ToolInfo, serde_json::json};
    ///
    /// let tool = ToolInfo::new("now", json!({ "type": "object" }));
    /// assert!(tool.warnings(Revision::LATEST)[0].message.contains("no `properties`"));
    /// ```
    pub fn warnings(&self, revision: Revision) -> Vec<Warning> {
        let listed = ListedTool::new(self, revision);
        let mut warnings = Vec::new();
        for quirk in QUIRKS {
            let findings = match quirk.remedy {
                Remedy::Warn(is_found) if is_found(&listed) => vec![String::new()],
                Remedy::WarnOfEach(find) => distinct(find(&listed)),
                _ => continue,
            };
            warnings.extend(findings.iter().map(|finding| quirk.warning(&self.name, finding)));
        }
        warnings
    }
}

impl PromptInfo {
    /// Returns the arguments with which opencode fetches this prompt: `$1`, `$2` and so on.
    /// opencode then replaces them with the user's words.
    pub fn placeholders(&self) -> Object {
        let numbered = self.arguments.iter().flatten().zip(1..);
        numbered
            .map(|(argument, number)| (argument.name.clone(), format!("${number}").into()))
            .collect()
    }

    /// Returns the warnings that apply if this prompt refuses its
    /// [`placeholders`](Self::placeholders). `prompts/list` does not show the types of arguments,
    /// so only a `prompts/get` can tell whether it does.
    pub fn placeholder_warnings(&self) -> Vec<Warning> {
        let quirks =
            QUIRKS.iter().filter(|quirk| matches!(quirk.remedy, Remedy::WarnOfPlaceholders));
        quirks.map(|quirk| quirk.warning(&self.name, "")).collect()
    }
}

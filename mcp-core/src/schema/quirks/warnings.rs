//! Tells an author what the specification allows, but some host cannot take.

use std::fmt;

use super::{Listed, Quirk, Remedy, table::QUIRKS};
use crate::{
    protocol::{
        Revision,
        model::{PromptInfo, ToolInfo},
    },
    util::{Object, distinct},
};

/// Something about a tool or a prompt that is known to break a host.
///
/// A server logs its own at registration, and [`Server::warnings`](crate::Server::warnings) lists
/// them. [`ToolInfo::warnings`] applies the same rules to a tool of any server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The name of the tool, or of the prompt.
    pub tool: String,
    /// Whether it is about a prompt.
    pub is_prompt: bool,
    /// What is wrong, and which host it breaks.
    pub message: String,
    /// The hosts, or the makers of models, that the message names.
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
    /// What is known to break a host in this tool, as any server has listed it on `revision`.
    ///
    /// ```
    /// use mcp_core::{Revision, model::ToolInfo, serde_json::json};
    ///
    /// let tool = ToolInfo::new("now", json!({ "type": "object" }));
    /// assert!(tool.warnings(Revision::LATEST)[0].message.contains("no `properties`"));
    /// ```
    pub fn warnings(&self, revision: Revision) -> Vec<Warning> {
        let listed = Listed::new(self, revision);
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
    /// The arguments with which opencode fetches this prompt: `$1`, `$2` and so on. It puts the
    /// user's words in their place afterwards.
    pub fn placeholders(&self) -> Object {
        let numbered = self.arguments.iter().flatten().zip(1..);
        numbered
            .map(|(argument, number)| (argument.name.clone(), format!("${number}").into()))
            .collect()
    }

    /// What breaks in hosts if this prompt refuses its [`placeholders`](Self::placeholders). A list
    /// does not show the types of a prompt's arguments, so only a request can tell whether it does.
    pub fn placeholder_warnings(&self) -> Vec<Warning> {
        let quirks =
            QUIRKS.iter().filter(|quirk| matches!(quirk.remedy, Remedy::WarnOfPlaceholders));
        quirks.map(|quirk| quirk.warning(&self.name, "")).collect()
    }
}

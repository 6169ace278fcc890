//! Why a server does not connect, and which of its tools and prompts will break which host.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use anyhow::{Result, bail};
use console::Style;
use mcp_core::{
    Revision,
    client::{Client, ClientError, Origin},
    jsonrpc::RpcError,
    model::{Implementation, PromptInfo, ToolInfo},
};
use mcp_transport::connect::Entry;
use serde::Serialize;
use serde_json::Value;

use super::{context_size::ContextSize, lists::List, session::explain_client_error};
use crate::terminal::{Terminal, print_finding, print_json};

/// The first line on a child's stdout that is no message.
#[derive(Clone, Default)]
pub struct Noise(Arc<OnceLock<String>>);

impl Noise {
    pub fn collector(&self, server: &Entry) -> impl Fn(&str, &Origin) + use<> {
        // Over HTTP an error holds what came in place of a message.
        let first = matches!(server, Entry::Process(_)).then(|| self.0.clone());
        move |noise, _| _ = first.as_ref().map(|first| first.get_or_init(|| noise.to_owned()))
    }
}

#[derive(Default, Serialize)]
struct Report {
    server: Option<Implementation>,
    revision: Option<&'static str>,
    tools: usize,
    context: ContextSize,
    /// What is wrong for every host.
    problems: Vec<String>,
    warnings: Vec<Warning>,
}

/// What breaks some hosts, and the tools or prompts that have it.
#[derive(Serialize)]
struct Warning {
    message: String,
    host: String,
    tools: Vec<String>,
    prompts: Vec<String>,
}

pub async fn examine(client: &Client, noise: &Noise, terminal: &Terminal) -> Result<()> {
    let mut report = Report::default();
    let failure = report.examine(client).await.err();
    report.problems.extend(noise.0.get().map(|noise| {
        format!("The server writes text that is no message to stdout, such as `{noise}`. Many hosts fail on that: print and log to stderr.")
    }));
    report.problems.extend(failure.map(|error| {
        let step = if report.revision.is_some() {
            "Its tools or prompts cannot be listed"
        } else {
            "It does not connect"
        };
        format!("{step}: {}{}", explain_client_error(&error), advice(&error))
    }));
    if terminal.wants_json {
        print_json(&report)?
    } else {
        report.print()?
    }
    match report.revision {
        _ if report.problems.is_empty() => Ok(()),
        None => bail!("no connection to the server"),
        Some(_) => bail!("the server has a problem"),
    }
}

fn advice(error: &ClientError) -> &'static str {
    match error {
        ClientError::Timeout { .. } => {
            ". A server must end each message with a newline and flush it, and must not wait for other input first."
        }
        ClientError::Connection(error) => match error.status {
            Some(403) => ". The server may allow only certain hosts or origins.",
            Some(404 | 405) => ". Check the URL's path, which is often /mcp or /sse.",
            Some(429) => ". The server limits how often it is called: try again later.",
            Some(502..=504) => ". A proxy answers, and the server behind it does not.",
            Some(500..) => ". The server has failed: see its log.",
            _ => "",
        },
        _ => "",
    }
}

impl Report {
    async fn examine(&mut self, client: &Client) -> Result<(), ClientError> {
        let server = client.server_info().await?;
        (self.server, self.revision) = (server.identity, Some(server.revision.as_str()));
        if server.capabilities.has(&["tools"]) {
            match List::Tools.whole(client).await?.remove("tools") {
                Some(Value::Array(tools)) => self.check(tools, server.revision),
                _ => {
                    return Err(ClientError::invalid_response("the result has no array `tools`"));
                }
            }
        }
        if server.capabilities.has(&["prompts"]) {
            for prompt in client.prompts().into_vec().await? {
                self.check_prompt(&prompt, client).await;
            }
        }
        Ok(())
    }

    /// Fetches a prompt that has arguments, as opencode does when it connects.
    async fn check_prompt(&mut self, prompt: &PromptInfo, client: &Client) {
        let placeholders = prompt.placeholders();
        if !placeholders.is_empty()
            && let Err(ClientError::Protocol(error)) =
                client.get_prompt(&prompt.name, placeholders).await
            && error.code == RpcError::INVALID_PARAMS
        {
            prompt.placeholder_warnings().into_iter().for_each(|warning| self.warn(warning));
        }
    }

    fn check(&mut self, tools: Vec<Value>, revision: Revision) {
        let mut names = HashSet::new();
        (self.tools, self.context) = (tools.len(), ContextSize::of(&tools));
        for tool in tools {
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            if !names.insert(name.clone()) {
                self.problems.push(format!("The tool `{name}` is listed twice."));
            }
            match serde_json::from_value::<ToolInfo>(tool) {
                Ok(tool) => {
                    tool.warnings(revision).into_iter().for_each(|warning| self.warn(warning))
                }
                Err(error) => {
                    self.problems.push(format!("The tool `{name}` is not valid: {error}."))
                }
            }
        }
    }

    fn warn(
        &mut self,
        mcp_core::Warning { tool, is_prompt, message, host, .. }: mcp_core::Warning,
    ) {
        let known = self.warnings.iter().position(|known| known.message == message);
        let index = known.unwrap_or_else(|| {
            let (tools, prompts) = Default::default();
            self.warnings.push(Warning { message, host: host.to_owned(), tools, prompts });
            self.warnings.len() - 1
        });
        let Warning { tools, prompts, .. } = &mut self.warnings[index];
        if is_prompt { prompts } else { tools }.push(tool);
    }

    fn print(&self) -> Result<()> {
        let ok = |text: &str| print_finding("ok", Style::new().green(), text);
        if let Some(revision) = self.revision {
            let name = self.server.as_ref().map_or("The server".to_owned(), |server| {
                format!("{} {}", server.name, server.version)
            });
            ok(&format!(
                "{} connects on revision {revision}. Tools: {}.",
                name.trim(),
                self.tools
            ))?;
        }
        self.context.print()?;
        for problem in &self.problems {
            print_finding("problem", Style::new().red(), problem)?;
        }
        for Warning { message, tools, prompts, .. } in &self.warnings {
            let prompts = prompts.iter().map(|name| format!("prompt {name}"));
            let names: Vec<String> = tools.iter().cloned().chain(prompts).collect();
            print_finding("warning", Style::new().yellow(), &format!("{}:", names.join(", ")))?;
            print_finding("", Style::new(), &format!("{message}."))?;
        }
        if self.problems.is_empty() && self.warnings.is_empty() {
            ok("Nothing is known to break a host.")?;
        }
        Ok(())
    }
}

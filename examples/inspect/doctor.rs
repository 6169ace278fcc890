//! Why a server does not connect, and which of its tools and prompts will break which host.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use mcp_core::{
    Error, RawJson, Result, Revision,
    client::{Client, ClientError, Origin},
    data,
    jsonrpc::RpcError,
    model::{Implementation, PromptInfo, ToolInfo},
    serde::Serialize,
    serde_json::{self, Value},
};

use mcp_transport::connect::Entry;

use crate::{
    explain,
    lists::List,
    terminal::{line, print, print_json},
};

/// The first line on a child's stdout that is no message.
#[derive(Default)]
pub struct Noise(Arc<OnceLock<String>>);

impl Noise {
    pub fn collector(&self, server: &Entry) -> impl Fn(&str, &Origin) + use<> {
        // Over HTTP an error holds what came in place of a message.
        let first = matches!(server, Entry::Process(_)).then(|| self.0.clone());
        move |noise, _| _ = first.as_ref().map(|first| first.get_or_init(|| noise.to_owned()))
    }
}

#[derive(Default, Serialize)]
#[serde(crate = "mcp_core::serde")]
struct Report {
    server: Option<Implementation>,
    revision: Option<&'static str>,
    tools: usize,
    /// What is wrong for every host.
    problems: Vec<String>,
    warnings: Vec<Warning>,
}

/// What breaks some hosts, and the tools or prompts that have it.
#[data]
struct Warning {
    message: String,
    host: String,
    tools: Vec<String>,
    prompts: Vec<String>,
}

pub async fn examine(client: &Client, noise: &Noise, as_json: bool) -> Result<()> {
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
        format!("{step}: {}{}", explain(&error), advice(&error))
    }));
    if as_json {
        print_json(&RawJson::new(&report)?)?
    } else {
        print(&report.text())?
    }
    match report.revision {
        _ if report.problems.is_empty() => Ok(()),
        None => Err(Error::new("no connection to the server")),
        Some(_) => Err(Error::new("the server has a problem")),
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
        self.tools = tools.len();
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

    fn text(&self) -> String {
        let mut lines = Vec::new();
        if let Some(revision) = self.revision {
            let name = self.server.as_ref().map_or("The server".to_owned(), |server| {
                format!("{} {}", server.name, server.version)
            });
            lines.push(format!(
                "ok       {} connects on revision {revision}. Tools: {}.",
                name.trim(),
                self.tools
            ));
        }
        lines.extend(self.problems.iter().map(|problem| format!("problem  {problem}")));
        for Warning { message, tools, prompts, .. } in &self.warnings {
            let prompts = prompts.iter().map(|name| format!("prompt {name}"));
            let names: Vec<String> = tools.iter().cloned().chain(prompts).collect();
            lines.extend([
                format!("warning  {}:", names.join(", ")),
                format!("         {message}."),
            ]);
        }
        if self.problems.is_empty() && self.warnings.is_empty() {
            lines.push("ok       Nothing is known to break a host.".to_owned());
        }
        lines.iter().map(|text| line(text) + "\n").collect()
    }
}

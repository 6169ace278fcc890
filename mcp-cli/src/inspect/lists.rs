//! What a server offers, as tables or as the server sent it.

use std::collections::HashSet;

use anyhow::Result;
use clap::ValueEnum;
use mcp_core::{
    Object,
    client::{Client, ClientError, Items},
    model::{ListParams, PromptInfo, ToolInfo},
    serde_json::Value,
};

use crate::terminal::{Terminal, line, print, print_json, table};

const MOST_PAGES: usize = 10_000;

#[derive(Clone, Copy, ValueEnum)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl List {
    /// Its capability, its method, and the member of the result that holds it.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::Tools => ["tools", "tools/list", "tools"],
            Self::Resources => ["resources", "resources/list", "resources"],
            Self::Templates => ["resources", "resources/templates/list", "resourceTemplates"],
            Self::Prompts => ["prompts", "prompts/list", "prompts"],
        }
    }

    /// The first page's result, with the items of all pages, whether they are valid or not.
    pub async fn whole(self, client: &Client) -> Result<Object, ClientError> {
        let [_, method, member] = self.names();
        let mut whole: Object = client.request(method, ()).await?;
        let (mut next, mut seen) = (whole.remove("nextCursor"), HashSet::new());
        while let Some(Value::String(cursor)) = next
            && seen.insert(cursor.clone())
        {
            if seen.len() > MOST_PAGES {
                return Err(ClientError::invalid_response(format!(
                    "the list has more than {MOST_PAGES} pages"
                )));
            }
            let mut page: Object =
                client.request(method, ListParams::new().with_cursor(cursor)).await?;
            if let (Some(Value::Array(all)), Some(Value::Array(more))) =
                (whole.get_mut(member), page.remove(member))
            {
                all.extend(more);
            }
            next = page.remove("nextCursor");
        }
        Ok(whole)
    }

    /// `None` if it is empty.
    async fn table(
        self,
        client: &Client,
        terminal: &Terminal,
    ) -> Result<Option<String>, ClientError> {
        let (heads, rows): (_, Vec<_>) = match self {
            Self::Tools => (
                ["TOOL", "ARGUMENTS"],
                readable(client.tools(), terminal).await?.into_iter().map(tool_row).collect(),
            ),
            Self::Prompts => (
                ["PROMPT", "ARGUMENTS"],
                readable(client.prompts(), terminal).await?.into_iter().map(prompt_row).collect(),
            ),
            Self::Resources => {
                let all = readable(client.resources(), terminal).await?.into_iter();
                let rows = all.map(|item| {
                    [item.uri, item.mime_type.unwrap_or_default(), summary(item.description)]
                });
                (["RESOURCE", "TYPE"], rows.collect())
            }
            Self::Templates => {
                let all = readable(client.resource_templates(), terminal).await?.into_iter();
                let rows = all.map(|item| {
                    [
                        item.uri_template,
                        item.mime_type.unwrap_or_default(),
                        summary(item.description),
                    ]
                });
                (["TEMPLATE", "TYPE"], rows.collect())
            }
        };
        Ok((!rows.is_empty()).then(|| table([heads[0], heads[1], "DESCRIPTION"], rows)))
    }
}

/// The items that can be read. Each of the others gets a line on stderr.
async fn readable<T>(mut items: Items<T>, terminal: &Terminal) -> Result<Vec<T>, ClientError> {
    let (mut read, mut flaws) = (Vec::new(), Vec::new());
    while let Some(item) = items.next().await {
        match item {
            Ok(item) => read.push(item),
            Err(flaw @ ClientError::InvalidResponse { .. }) => flaws.push(flaw),
            Err(error) => return Err(error),
        }
    }
    // An empty table would hide that nothing could be read.
    let failure = if read.is_empty() { flaws.pop() } else { None };
    for flaw in flaws {
        terminal.note(&line(&format!("Left out: {flaw}")));
    }
    failure.map_or(Ok(read), Err)
}

pub async fn show(client: &Client, only: Option<List>, terminal: &Terminal) -> Result<()> {
    if !terminal.wants_json {
        return print_tables(client, only, terminal).await;
    }
    let list = only.unwrap_or(List::Tools);
    print_json(&without_repeats(list, list.whole(client).await?))
}

/// A server whose cursor does not advance sends a page twice.
fn without_repeats(list: List, mut whole: Object) -> Object {
    let [.., member] = list.names();
    if let Some(Value::Array(items)) = whole.get_mut(member) {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(item.to_string()));
    }
    whole
}

/// Prints the table of one list, or those of all that the server has. A list that fails does not
/// keep the others back.
async fn print_tables(client: &Client, only: Option<List>, terminal: &Terminal) -> Result<()> {
    let offers = client.server_info().await?.capabilities;
    let (mut tables, mut failure) = (Vec::new(), None);
    for list in only.as_ref().map_or(List::value_variants(), std::slice::from_ref) {
        if offers.has(&list.names()[..1]) {
            match list.table(client, terminal).await {
                Ok(table) => tables.extend(table),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
    }
    if !tables.is_empty() {
        print(&tables.join("\n"))?;
    } else if failure.is_none() {
        print("Nothing is listed.")?;
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

fn tool_row(tool: ToolInfo) -> [String; 3] {
    let required = tool.input_schema["required"].as_array();
    let is_required = |name: &String| required.is_some_and(|all| all.iter().any(|one| one == name));
    let names = tool.input_schema["properties"].as_object().into_iter().flat_map(Object::keys);
    [tool.name, signature(names.map(|name| (name, is_required(name)))), summary(tool.description)]
}

fn prompt_row(prompt: PromptInfo) -> [String; 3] {
    let arguments = prompt
        .arguments
        .iter()
        .flatten()
        .map(|argument| (&argument.name, argument.required == Some(true)));
    [prompt.name, signature(arguments), summary(prompt.description)]
}

/// `a, b, c?`, where `c` is optional.
fn signature<'a>(arguments: impl Iterator<Item = (&'a String, bool)>) -> String {
    let names = arguments
        .map(|(name, is_required)| format!("{name}{}", if is_required { "" } else { "?" }));
    names.collect::<Vec<_>>().join(", ")
}

fn summary(description: Option<String>) -> String {
    description.unwrap_or_default().trim().lines().next().unwrap_or_default().to_owned()
}

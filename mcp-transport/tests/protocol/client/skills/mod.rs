//! The skills extension: folders, servers, the client's checks, and proxies.

mod folders;
mod proxies;
mod reading;
mod serving;

use mcp_core::{ServerBuilder, client::Client, prelude::*, skills::Skills};
use serde_json::{Value, json};

use super::{reach::*, scripted::*};

const PDF: &str = "skill://pdf/SKILL.md";

fn skill_md(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\nDo it.\n")
}

/// The skill at `path`, with more files.
fn skill(path: &str, files: &[(&str, &[u8])]) -> Skills {
    let own = skill_md(path.rsplit('/').next().unwrap());
    let files = files.iter().copied().chain([("SKILL.md", own.as_bytes())]);
    Skills::from_files(files.map(|(name, bytes)| (format!("{path}/{name}"), bytes.to_vec())))
        .unwrap()
}

fn server(skills: impl Into<Router>) -> ServerBuilder {
    Server::builder("library", "1").merge(skills)
}

async fn connect(service: impl mcp_core::IntoService) -> Client {
    open(plain(), service, (Way::Memory, NEW)).await
}

async fn listed(client: &Client) -> Vec<String> {
    client.skills().await.unwrap().iter().map(|skill| skill.info().uri.clone()).collect()
}

async fn children(client: &Client, directory: &str) -> Vec<String> {
    client.read_directory(directory).await.unwrap().into_iter().map(|child| child.uri).collect()
}

/// The entry of the skill at `uri`, whose only file holds `text`.
fn entry(uri: &str, text: &str) -> Value {
    let described = skill("any", &[("file", text.as_bytes())]);
    let mut file = json!(described.entries()[0].files()[1]);
    file["uri"] = uri.into();
    let frontmatter = json!({ "name": "pdf", "description": "About pdf." });
    json!({ "uri": uri, "frontmatter": frontmatter, "resources": [file] })
}

/// A server without `directoryRead` that lists `entries`, and has `text` at every URI.
fn foreign(entries: Value, text: &str) -> (impl mcp_core::client::Connect + use<>, Seen) {
    let text = text.to_owned();
    scripted(move |method, request, _| {
        let answer = match method {
            "server/discover" => json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": { "resources": {}, "extensions": { "io.modelcontextprotocol/skills": {} } },
            }),
            "skills/list" => json!({ "skills": entries }),
            "skills/get" => json!({ "skill": entries[0] }),
            "resources/read" => {
                json!({ "contents": [{ "uri": request["params"]["uri"], "text": text }] })
            }
            _ => return None,
        };
        Some(vec![result(request, answer)])
    })
}

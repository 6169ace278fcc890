//! How long `search_tools` takes among 10,000 tools, from a client's call to its result.

use std::time::Instant;

use bench_inside::median;
use mcp_core::{Selection, ServerBuilder, ToolSpec, prelude::*, serde_json::json};
use mcp_transport::testing;

const SEARCHES: usize = 101;
const VERBS: [&str; 10] =
    ["get", "list", "create", "update", "delete", "search", "archive", "export", "assign", "merge"];
const NOUNS: [&str; 40] = [
    "issue",
    "comment",
    "label",
    "milestone",
    "project",
    "user",
    "team",
    "invoice",
    "payment",
    "customer",
    "order",
    "product",
    "shipment",
    "ticket",
    "release",
    "branch",
    "commit",
    "review",
    "secret",
    "webhook",
    "report",
    "dashboard",
    "alert",
    "incident",
    "document",
    "folder",
    "event",
    "calendar",
    "contact",
    "campaign",
    "message",
    "channel",
    "pipeline",
    "job",
    "artifact",
    "policy",
    "role",
    "token",
    "device",
    "license",
];
const QUERIES: [(&str, &str); 3] = [
    ("A tool's name", "update_order_invoice"),
    ("A sentence", "I want to merge the open incidents of a customer"),
    ("Words that every tool has", "returns changed fields workspace"),
];

fn server() -> ServerBuilder {
    let pairs = NOUNS[..25].iter().flat_map(|owner| NOUNS.iter().map(move |noun| (owner, noun)));
    let tools = pairs.flat_map(|(owner, noun)| {
        VERBS.iter().map(move |verb| {
            let description = format!(
                "Lets you {verb} the {noun}s of one {owner} in the workspace, and returns each {noun} \
                 with its changed fields. The {owner} is named by its id."
            );
            let schema = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
            let spec = ToolSpec::new(format!("{verb}_{owner}_{noun}")).description(description);
            spec.tag(*owner).input_schema(schema).handle(|_, _| async { Ok("Done.") })
        })
    });
    tools.fold(Server::builder("large", "1"), ServerBuilder::with_tool)
}

#[tokio::main]
async fn main() -> Result<()> {
    let for_admins = ToolSpec::new("audit").visible_if(|cx| cx.caller().key() == Some("admin"));
    let by_caller = server().with_tool(for_admins.handle(|_, _| async { Ok("Done.") }));
    println!("| List | Query | Time (ms) |\n|---|---|--:|");
    for (list, server) in [("The same for all", server()), ("Depends on the caller", by_caller)] {
        let client = testing::client(Selection::new().tool_search(true).apply(server)?).await?;
        let search = async |query: &str| -> Result<f64> {
            let started = Instant::now();
            let found = client.call_tool("search_tools", json!({ "query": query })).await?;
            assert_eq!(found.text().matches("inputSchema").count(), 5);
            Ok(started.elapsed().as_secs_f64() * 1e3)
        };
        println!("| {list} | The first, which builds the index | {:.0} |", search("issue").await?);
        for (kind, query) in QUERIES {
            let mut times = Vec::new();
            for _ in 0..SEARCHES {
                times.push(search(query).await?);
            }
            println!("| {list} | {kind} | {:.1} |", median(times));
        }
    }
    Ok(())
}

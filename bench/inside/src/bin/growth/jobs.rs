//! The jobs whose growth is measured.

use std::time::{Duration, Instant};

use mcp_core::{
    ResourceSpec, ToolSpec,
    prelude::*,
    serde_json::{self, Value},
};
use mcp_transport::Driver;

use crate::peer::Peer;

#[data]
struct Addends {
    a: f64,
    b: f64,
}

#[tool]
async fn echo(text: String) -> String {
    text
}

#[tool]
async fn sum(numbers: Vec<u32>) -> u32 {
    numbers.iter().sum()
}

#[tool(task, read_only)]
async fn wait() {
    std::future::pending().await
}

fn start() -> Result<(Catalog, Driver, Peer)> {
    let server = Server::builder("growth", "1").live([List::Tools, List::Resources]);
    let server = server.tool::<echo>().tool::<sum>().tool::<wait>().build()?;
    let (catalog, driver) = (server.catalog(), Driver::new(server)?);
    let peer = Peer::connect(&driver);
    Ok((catalog, driver, peer))
}

fn add_tools(catalog: &Catalog, count: usize) -> Result<()> {
    for index in 1..=count {
        let spec = ToolSpec::new(format!("add_{index}")).input::<Addends>();
        let tool = spec
            .handle(|arguments, _| async move { arguments.parse().map(|Addends { a, b }| a + b) });
        catalog.add(Router::new().with_tool(tool))?;
    }
    Ok(())
}

pub async fn tools(count: usize) -> Result<Duration> {
    let ((catalog, _, peer), started) = (start()?, Instant::now());
    add_tools(&catalog, count)?;
    peer.ask("tools/list", r#""cursor":null"#, &format!("add_{count}")).await?;
    Ok(started.elapsed())
}

pub async fn calls(tools: usize) -> Result<Duration> {
    let (catalog, _, peer) = start()?;
    add_tools(&catalog, tools)?;
    let (call, started) =
        (format!(r#""name":"add_{tools}","arguments":{{"a":19,"b":23}}"#), Instant::now());
    for _ in 0..10_000 {
        peer.ask("tools/call", &call, r#""42""#).await?;
    }
    Ok(started.elapsed())
}

pub async fn templates(count: usize) -> Result<Duration> {
    let ((catalog, _, peer), started) = (start()?, Instant::now());
    for index in 1..=count {
        // With one prefix, each template has to be tried.
        let spec = ResourceSpec::new(format!("note://{{id}}/part{index}"), "part");
        catalog.add(Router::new().with_resource(spec.handle(|_, _| async { Ok("Found.") })))?;
    }
    for _ in 0..100 {
        peer.ask("resources/read", &format!(r#""uri":"note://7/part{count}""#), "Found.").await?;
    }
    Ok(started.elapsed())
}

pub async fn message(mebibytes: usize) -> Result<Duration> {
    let call =
        format!(r#""name":"echo","arguments":{{"text":"{}end"}}"#, "x".repeat(mebibytes << 20));
    let ((.., peer), started) = (start()?, Instant::now());
    peer.ask("tools/call", &call, "xend").await?;
    Ok(started.elapsed())
}

pub async fn faults(count: usize) -> Result<Duration> {
    let call =
        format!(r#""name":"sum","arguments":{{"numbers":[{}]}}"#, vec![r#""no""#; count].join(","));
    let ((.., peer), started) = (start()?, Instant::now());
    peer.ask("tools/call", &call, "numbers[0]").await?;
    Ok(started.elapsed())
}

pub async fn listeners(count: usize) -> Result<Duration> {
    let ((catalog, driver, _), started) = (start()?, Instant::now());
    let peers: Vec<_> = (0..count).map(|_| Peer::connect(&driver)).collect();
    for peer in &peers {
        let filter = r#""notifications":{"toolsListChanged":true}"#;
        peer.ask("subscriptions/listen", filter, "acknowledged").await?;
    }
    catalog.list_changed(List::Tools);
    for peer in &peers {
        peer.expect("list_changed").await?;
    }
    Ok(started.elapsed())
}

pub async fn tasks(count: usize) -> Result<Duration> {
    let ((.., peer), started, mut tasks) = (start()?, Instant::now(), Vec::new());
    for _ in 0..count {
        let reply: Value =
            serde_json::from_str(&peer.ask("tools/call", r#""name":"wait""#, "taskId").await?)?;
        tasks.push(format!(r#""taskId":{}"#, reply["result"]["taskId"]));
    }
    for task in &tasks {
        peer.ask("tasks/get", task, "working").await?;
        peer.ask("tasks/cancel", task, "complete").await?;
    }
    Ok(started.elapsed())
}

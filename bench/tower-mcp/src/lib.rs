//! What both `tower-mcp` servers share: two tools, and the crate's fastest settings.

use bench_support::{Addends, Echo, Result, http_address, serve_http};
use tower_mcp::{
    CallToolResult, HttpTransport, McpRouter, StdioPipes, StdioTransport, Tool, ToolBuilder,
};

pub fn add_tool(name: impl Into<String>) -> Tool {
    ToolBuilder::new(name)
        .description("Add two numbers.")
        .handler(|Addends { a, b }| async move { Ok(CallToolResult::text((a + b).to_string())) })
        .build()
}

pub fn echo_tool() -> Tool {
    ToolBuilder::new("echo")
        .description("Return the text unchanged.")
        .handler(|Echo { text }| async move { Ok(CallToolResult::text(text)) })
        .build()
}

pub async fn serve(tools: impl IntoIterator<Item = Tool>) -> Result {
    let router = McpRouter::new().server_info("bench", "1.0.0");
    let router = tools.into_iter().fold(router, McpRouter::tool);
    match http_address()? {
        Some(address) => {
            serve_http(address, HttpTransport::new(router).into_router_at("/mcp")).await
        }
        // `Shared` keeps sockets, and not only pipes, off tokio's blocking pool.
        None => Ok(StdioTransport::new(router).pipes(StdioPipes::Shared).run().await?),
    }
}

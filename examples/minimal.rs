//! The smallest useful server.

use mcp_core::prelude::*;

/// Adds two numbers.
#[tool]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

/// Returns the text that it is given.
#[tool]
async fn echo(text: String) -> String {
    text
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::builder("minimal", "0.1.0");
    mcp_transport::run(server.tool::<add>().tool::<echo>()).await?;
    Ok(())
}

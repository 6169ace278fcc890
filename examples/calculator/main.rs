//! A calculator: two tools, a resource and a prompt.

mod expression;

use std::time::SystemTime;

use mcp_core::prelude::*;
use mcp_transport::http::Config;

/// Evaluates an arithmetic expression.
#[tool(title = "Calculate", read_only, open_world = false)]
struct Calculate {
    /// Numbers with `+`, `-`, `*`, `/` and parentheses, such as `(15 - 3) * 4` or `1.5e3 / -2`.
    expression: String,
}

impl Calculate {
    async fn run(self) -> Result<f64> {
        expression::evaluate(&self.expression, None).map_err(|fault| Error::new(fault.to_string()))
    }
}

/// Adds two numbers.
#[tool(read_only, open_world = false)]
async fn add(a: f64, b: f64) -> Result<f64> {
    let sum = a + b;
    if !sum.is_finite() {
        return Err(Error::new("Overflow: the sum is too large for a 64-bit float."));
    }
    Ok(sum)
}

/// The server's current time, in UTC, as RFC 3339.
#[resource("dynamic://server/current_time", mime_type = "text/plain")]
async fn current_time() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// Works through a word problem with the calculator.
#[prompt]
async fn solve(
    /// The problem, in plain words.
    problem: String,
) -> String {
    format!(
        "Solve this step by step, and use the `calculate` tool for all arithmetic:\n\n{problem}"
    )
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::builder("calculator", env!("CARGO_PKG_VERSION"))
        .instructions("Use `calculate` for any arithmetic, instead of working it out yourself.")
        .tool::<Calculate>()
        .tool::<add>()
        .resource::<current_time>()
        .prompt::<solve>();
    Ok(mcp_transport::run(server).http(Config::new().paths(["/mcp", "/jsonrpc"])).await?)
}

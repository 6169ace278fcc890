//! The wide server, with Tenon.

use bench_support::{Addends, Adder, Order, Quote, filler_names};
use mcp_core::model::CallToolResult;
use mcp_core::prelude::*;
use mcp_core::{Arguments, IntoToolResult, Tool, ToolSpec, async_trait};

struct Wide(Adder);

#[server]
impl Wide {
    /// Add two numbers.
    #[tool]
    async fn add_awaited(&self, a: f64, b: f64) -> f64 {
        self.0.add(a, b).await
    }

    /// Add two numbers.
    #[tool]
    fn add_blocking(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    /// Return the text unchanged.
    #[tool]
    async fn echo(&self, text: String) -> String {
        text
    }

    /// Price an order.
    #[tool]
    async fn price_order(&self, order: Order) -> Json<Quote> {
        Json(order.price())
    }
}

struct Filler(String);

#[async_trait]
impl Tool for Filler {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(&self.0).description("Add two numbers.").input::<Addends>()
    }

    async fn call(&self, arguments: Arguments, _: &Context) -> Result<CallToolResult> {
        let Addends { a, b } = arguments.parse()?;
        (a + b).into_tool_result()
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Wide(Adder::spawn()).into_builder();
    let server = filler_names().fold(server, |server, name| server.with_tool(Filler(name)));
    Ok(mcp_transport::run(server).await?)
}

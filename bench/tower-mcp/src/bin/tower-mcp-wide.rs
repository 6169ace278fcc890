//! The wide server, written with `tower-mcp`.

use bench_support::{Addends, Adder, OrderArgument, Quote, Result, block_on, filler_names};
use bench_tower_mcp::{add_tool, echo_tool, serve};
use tower_mcp::{CallToolResult, Tool, ToolBuilder};

fn add_awaited(adder: Adder) -> Tool {
    ToolBuilder::new("add_awaited")
        .description("Add two numbers.")
        .handler(move |Addends { a, b }| {
            let adder = adder.clone();
            async move { Ok(CallToolResult::text(adder.add(a, b).await.to_string())) }
        })
        .build()
}

/// Handlers must be async, so a plain `fn` goes to tokio's blocking pool.
fn add_blocking() -> Tool {
    ToolBuilder::new("add_blocking")
        .description("Add two numbers.")
        .handler(|Addends { a, b }| async move {
            let sum = tokio::task::spawn_blocking(move || (a + b).to_string());
            Ok(CallToolResult::text(sum.await.expect("adding cannot panic")))
        })
        .build()
}

fn price_order() -> Tool {
    ToolBuilder::new("price_order")
        .description("Price an order.")
        .output_schema_for::<Quote>()
        .handler(|OrderArgument { order }| async move {
            match order.check() {
                Ok(()) => CallToolResult::from_serialize(&order.price()),
                Err(fault) => Ok(CallToolResult::error(fault)),
            }
        })
        .build()
}

fn main() -> Result {
    block_on(async {
        let measured = [add_awaited(Adder::spawn()), add_blocking(), echo_tool(), price_order()];
        serve(measured.into_iter().chain(filler_names().map(add_tool))).await
    })
}

//! The wide server, written with `rmcp`.

use std::sync::Arc;

use bench_support::{Addends, Adder, Echo, OrderArgument, Quote, block_on, filler_names};
use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};

#[derive(Clone)]
struct Wide {
    router: Arc<ToolRouter<Self>>,
    adder: Adder,
}

#[tool_router]
impl Wide {
    /// Add two numbers.
    #[tool]
    async fn add_awaited(&self, Parameters(Addends { a, b }): Parameters<Addends>) -> String {
        self.adder.add(a, b).await.to_string()
    }

    // rmcp would run a plain `fn` on an async worker, where it must not block.
    /// Add two numbers.
    #[tool]
    async fn add_blocking(&self, Parameters(Addends { a, b }): Parameters<Addends>) -> String {
        let sum = tokio::task::spawn_blocking(move || (a + b).to_string());
        sum.await.expect("adding cannot panic")
    }

    /// Return the text unchanged.
    #[tool]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }

    /// Price an order.
    #[tool]
    fn price_order(
        &self,
        Parameters(OrderArgument { order }): Parameters<OrderArgument>,
    ) -> Result<Json<Quote>, String> {
        order.check()?;
        Ok(Json(order.price()))
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Wide {}

fn add(Parameters(Addends { a, b }): Parameters<Addends>) -> String {
    (a + b).to_string()
}

fn main() -> bench_support::Result {
    let mut router = Wide::tool_router();
    for name in filler_names() {
        let mut filler = Wide::add_awaited_tool_attr();
        filler.name = name.into();
        router.add_route(ToolRoute::new(filler, add));
    }
    block_on(async {
        let (router, adder) = (Arc::new(router), Adder::spawn());
        bench_rmcp::serve(Wide { router, adder }).await
    })
}

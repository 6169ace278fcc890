//! Calls `add` with Tenon's client.

use bench_support::{Calling, Result, block_on};
use mcp_core::{client::Client, serde_json::json};
use mcp_transport::connect::{Http, Process};

fn main() -> Result {
    let calling = Calling::from_arguments()?;
    block_on(async {
        let builder = Client::builder("bench", "1").revision(calling.revision.parse()?);
        let client = match calling.target.starts_with("http://") {
            true => builder.connect(Http::new(&calling.target)).await?,
            false => builder.connect(Process::new(&calling.target)).await?,
        };
        let add_one = move |number| {
            let call = client.call_tool("add", json!({ "a": number, "b": 1 }));
            async { call.await.expect("the call succeeds").text() }
        };
        calling.measure(add_one).await
    })
}

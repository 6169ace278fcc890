//! A client that starts a server, lists its tools and calls `add`.
//!
//! ```sh
//! cargo build --example calculator
//! cargo run --example client --features connect -- target/debug/examples/calculator
//! ```

use mcp_core::{Result, client::Client, serde_json::json};
use mcp_transport::connect::Process;

#[tokio::main]
async fn main() -> Result<()> {
    let mut command = std::env::args_os().skip(1);
    let program = command.next().ok_or("Give the command that starts a server.")?;
    let server = Process::new(program).args(command);

    let client = Client::builder("client", "0.1.0").connect(server).await?;
    for tool in client.tools().into_vec().await? {
        println!("The server has the tool {:?}.", tool.name);
    }
    let sum: f64 = client.call_tool("add", json!({ "a": 1, "b": 2 })).decode().await?;
    println!("1 + 2 = {sum}");
    client.close().await;
    Ok(())
}

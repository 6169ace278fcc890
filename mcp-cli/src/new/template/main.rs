use mcp_core::{ServerBuilder, prelude::*};

/// Adds two numbers.
#[tool(read_only)]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

fn server() -> ServerBuilder {
    Server::builder(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")).tool::<add>()
}

#[tokio::main]
async fn main() -> Result<()> {
    mcp_transport::run(server()).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use mcp_core::serde_json::json;

    use super::*;

    #[tokio::test]
    async fn it_adds() -> Result<()> {
        let client = mcp_transport::testing::client(server()).await?;
        let sum = client.call_tool("add", json!({ "a": 1, "b": 2 })).await?;
        assert_eq!(sum.text(), "3");
        Ok(())
    }
}

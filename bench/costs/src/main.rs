//! The minimal server's `add`, with metrics and authorization that the environment turns on.

mod issuer;

use std::env;

use mcp_core::prelude::*;
use mcp_transport::http::{Auth, Config, Jwt, Metrics};

/// Adds two numbers.
#[tool]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = match &*env::var("BENCH_WITH")? {
        "issuer" => return issuer::print_keys_and_tokens(),
        "nothing" => Config::new(),
        "metrics" => Config::new().metrics(Metrics::new()),
        "api-key" => Config::new().auth(Auth::new().api_key(env::var("BENCH_API_KEY")?)),
        "jwt" => {
            let jwt = Jwt::new(issuer::NAME, issuer::AUDIENCE).keys(env::var("BENCH_KEY_SET")?);
            Config::new().auth(Auth::new().jwt(jwt))
        }
        other => return Err(format!("BENCH_WITH cannot be {other:?}").into()),
    };
    Ok(mcp_transport::run(Server::builder("costs", "0.1.0").tool::<add>()).http(config).await?)
}

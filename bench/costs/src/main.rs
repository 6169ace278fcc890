//! The minimal server's `add`, with metrics, authorization and Redis that the environment turns on.

mod issuer;

use std::env;

use mcp_core::prelude::*;
use mcp_transport::http::{Auth, Config, Jwt, Metrics};

/// Adds two numbers.
#[tool]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

/// Tells listeners that the tools have changed.
#[tool]
async fn touch(catalog: &Catalog) {
    catalog.list_changed(List::Tools);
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
    let server =
        Server::builder("costs", "0.1.0").live([List::Tools]).tool::<add>().tool::<touch>();
    Ok(mcp_transport::run(server).http(config).await?)
}

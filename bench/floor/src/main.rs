//! The least that a server can do: parse, add and serialize. It bounds what a library can
//! reach, and shows what the driver can measure. It is not a usable MCP server.

mod answer;
mod http;
mod stdio;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => stdio::serve(),
        [flag, address] if flag == "--http" => http::serve(address),
        _ => Err("give no arguments for stdio, or --http ADDR".into()),
    }
}

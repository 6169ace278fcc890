//! Any lines as the headers of a stateless call.
#![no_main]

use std::sync::LazyLock;

use mcp_core::{prelude::*, serde_json::json};
use mcp_transport::http::Endpoint;

#[tool]
async fn route(
    #[arg(header = "Region")] region: String,
    #[arg(header = "Zone")] zone: u8,
) -> String {
    format!("{region}{zone}")
}

static SITE: LazyLock<Endpoint> =
    LazyLock::new(|| tenon_fuzz::endpoint(Server::builder("fuzz", "1").tool::<route>()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split(|byte| *byte == b'\n');
    let headers: Vec<_> = lines
        .filter_map(|line| {
            let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
            Some((name, &value[1..]))
        })
        .collect();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params =
        json!({ "name": "route", "arguments": { "region": "eu", "zone": "7" }, "_meta": meta });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let Some((status, _)) = tenon_fuzz::post(&SITE, headers.iter().copied(), &call) else { return };

    if status == 200 {
        let values = |wanted: &str| -> Vec<_> {
            let named =
                headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes()));
            named.map(|(_, value)| String::from_utf8_lossy(value)).collect()
        };
        assert!(values("origin").is_empty());
        assert_eq!(values("mcp-protocol-version"), ["2026-07-28"]);
        assert_eq!(values("mcp-method"), ["tools/call"]);
        assert!(
            matches!(&values("mcp-name")[..], [only] if ["route", "=?base64?cm91dGU=?="].contains(&&**only))
        );
        assert!(
            matches!(&values("mcp-param-region")[..], [only] if ["eu", "=?base64?ZXU=?="].contains(&&**only))
        );
        assert_eq!(values("mcp-param-zone").len(), 1);
    }
});

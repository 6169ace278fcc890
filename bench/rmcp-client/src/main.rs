//! Calls `add` with rmcp's client.

use bench_support::{Calling, Result, block_on};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Map, Value};

fn main() -> Result {
    let calling = Calling::from_arguments()?;
    block_on(async {
        let lifecycle = match &*calling.revision {
            "2026-07-28" => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
            _ => ClientLifecycleMode::Initialize,
        };
        let client = if calling.target.starts_with("http://") {
            // rmcp's own HTTP client would open a connection for each request.
            let config = StreamableHttpClientTransportConfig::with_uri(&*calling.target)
                .max_concurrent_requests(64);
            let transport =
                StreamableHttpClientTransport::with_client(reqwest::Client::new(), config);
            ().serve_with_lifecycle(transport, lifecycle).await?
        } else {
            let transport = TokioChildProcess::new(tokio::process::Command::new(&calling.target))?;
            ().serve_with_lifecycle(transport, lifecycle).await?
        };
        let peer = client.peer().clone();
        let add_one = move |number: u32| {
            let arguments =
                Map::from_iter([("a".into(), number.into()), ("b".into(), Value::from(1))]);
            let (peer, call) =
                (peer.clone(), CallToolRequestParams::new("add").with_arguments(arguments));
            async move {
                let result = peer.call_tool(call).await.expect("the call succeeds");
                result.content[0].as_text().expect("the result is text").text.clone()
            }
        };
        calling.measure(add_one).await
    })
}

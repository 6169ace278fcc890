//! The page at `/metrics`.

use mcp_core::serde_json::json;

use super::{folder, notes_in};
use crate::{
    host::Host,
    web::{Client, listen, message, tool},
};

/// The page before any request, and after good, bad and odd ones.
fn pages() -> [String; 2] {
    let (_server, address) = listen(notes_in(&folder()).args(["--http", "0"]));
    let mut client = Client::connect(address);
    let before = client.ask("GET /metrics", &[], "").body;
    client.post(&[], &tool("create", json!({ "title": "Milk", "body": "Buy some." })));
    client.post(&[], &tool("create", json!({})));
    client.post(&[], &tool("odd\"\n", json!({})));
    client.post(&[], &message("odd\"\n", json!({})));
    client.ask("POST /mcp", &[], "odd");
    [before, client.ask("GET /metrics", &[], "").body]
}

#[test]
fn every_series_is_described_from_the_start_and_calls_fill_buckets() {
    let [before, after] = pages();
    for (name, kind) in [
        ("operation_duration_seconds", "histogram"),
        ("active_operations", "gauge"),
        ("active_sessions", "gauge"),
        ("limit_refusals_total", "counter"),
        ("http_refusals_total", "counter"),
    ] {
        assert!(before.contains(&format!("# HELP mcp_server_{name} ")), "{before}");
        assert!(before.contains(&format!("# TYPE mcp_server_{name} {kind}\n")), "{before}");
    }
    assert!(
        before.lines().all(|line| !line.starts_with("mcp") || line.ends_with(" 0")),
        "{before}"
    );
    let bucket =
        r#"seconds_bucket{mcp_method_name="tools/call",gen_ai_tool_name="create",le="300"} 1"#;
    assert!(after.contains(bucket) && !after.contains("odd"), "{after}");
}

#[test]
fn the_page_needs_the_api_key_if_there_is_one() {
    let folder = folder();
    let (_server, address) = listen(notes_in(&folder).env("API_KEY", "key").args(["--http", "0"]));
    let get = |headers: &[&str]| Client::connect(address).ask("GET /metrics", headers, "");
    for refused in [get(&[]), get(&["Authorization: Bearer other"])] {
        assert_eq!((refused.status, refused.body.contains("mcp_server")), (401, false));
    }
    let page = get(&["Authorization: Bearer key"]).body;
    assert!(page.contains(r#"refusals_total{http_response_status_code="401"} 2"#), "{page}");
}

#[test]
#[ignore = "needs `promtool`"]
fn promtool_accepts_the_page() {
    let check = |page: &str| {
        let (mut command, pipe) =
            (std::process::Command::new("promtool"), std::process::Stdio::piped);
        let mut promtool =
            Host::start(command.args(["check", "metrics"]).stdin(pipe()).stderr(pipe()));
        promtool.send(page);
        promtool.child.stdin = None;
        (promtool.exit_code(), promtool.stderr.rest())
    };
    for page in pages() {
        assert_eq!(check(&page), (Some(0), Vec::new()));
        assert_ne!(check(&page.replace("# HELP", "# was")).0, Some(0));
    }
}

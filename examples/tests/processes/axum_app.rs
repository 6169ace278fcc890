//! The `axum-app` example.

use mcp_core::serde_json::json;
use rustix::process::Signal;

use crate::{
    host::example,
    web::{Client, listen, message, tool},
};

#[test]
#[cfg_attr(not(feature = "axum"), ignore = "needs `--features axum`")]
fn it_serves_tools_under_the_applications_layer_and_ends_with_streams_open() {
    let (mut host, address) = listen(example("axum-app").arg("127.0.0.1:0"));
    let ask = |target, headers: &[&str], body| Client::connect(address).ask(target, headers, body);
    let (ada, whoami) = ("X-User: ada", &*tool("whoami", json!({})).to_string());
    assert_eq!(ask("GET /", &[], "").body, "The application's own page.\n");
    assert_eq!(ask("POST /api/mcp", &[ada], whoami).text(), "ada at 127.0.0.1");
    assert_eq!(ask("POST /api/mcp", &[], whoami).status, 401);
    assert_eq!(ask("POST /api/mcp", &[ada, "Origin: https://app.example"], whoami).status, 403);

    let own = format!("http://{address}");
    let preflight = ask("OPTIONS /api/mcp", &[&format!("Origin: {own}")], "");
    assert_eq!(preflight.header("access-control-allow-origin"), Some(&*own));

    let initialize = message("initialize", json!({})).to_string();
    let started = ask("POST /api/mcp", &[ada], &initialize);
    let session = format!("Mcp-Session-Id: {}", started.header("mcp-session-id").unwrap());
    let streams = ["GET /api/mcp", "GET /api/sse"].map(|target| {
        let mut stream = Client::connect(address);
        assert_eq!(stream.ask(target, &[ada, &session], "").status, 200);
        stream
    });
    host.signal(Signal::INT);
    streams.into_iter().for_each(Client::wait_for_end);
    assert_eq!(host.exit_code(), Some(0));
}

#[test]
#[cfg_attr(not(feature = "axum"), ignore = "needs `--features axum`")]
fn it_ends_in_order_on_sigterm() {
    let (mut host, _) = listen(example("axum-app").arg("127.0.0.1:0"));
    host.signal(Signal::TERM);
    assert_eq!(host.exit_code(), Some(0));
}

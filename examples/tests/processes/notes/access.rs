//! `notes` behind a key or an issuer.

use std::net::SocketAddr;

use rustix::process::Signal;

use super::{issuer::Issuer, *};
use crate::web::{Client, Response, listen, tool};

const KEY: &str = "k3y-0f-n0tes";
const AUDIENCE: &str = "https://notes.example/mcp";

fn over_http(variables: &[(&str, &str)]) -> Command {
    let mut command = notes_in(&folder());
    command.args(["--http", "127.0.0.1:0"]).envs(variables.iter().copied());
    command
}

fn post(address: SocketAddr, token: &str, message: &Value) -> Response {
    Client::connect(address).post(&[&format!("Authorization: Bearer {token}")], message)
}

fn search() -> Value {
    tool("search", json!({}))
}

/// Stops a server, and gives the rest of its log.
fn log_of(host: Host) -> String {
    host.signal(Signal::TERM);
    host.stderr.rest().join("\n")
}

#[test]
fn with_a_key_every_route_but_health_needs_it() {
    let (_notes, address) = listen(&mut over_http(&[("API_KEY", KEY)]));
    for target in ["POST /mcp", "GET /sse", "GET /metrics"] {
        for headers in [&[][..], &["Authorization: Bearer wrong"]] {
            let refusal = Client::connect(address).ask(target, headers, "");
            assert_eq!(refusal.status, 401, "{target}");
            assert!(refusal.header("www-authenticate").unwrap().starts_with("Bearer "));
        }
    }
    assert_eq!(Client::connect(address).ask("GET /health", &[], "").status, 200);
    assert_eq!(post(address, KEY, &search()).text(), r#"{"notes":[]}"#);
    let key = format!("Authorization: Bearer {KEY}");
    let page = Client::connect(address).ask("GET /metrics", &[&key], "").body;
    assert!(page.contains("mcp_server_operation_duration"), "{page}");

    let mut on_stdio = Host::start(notes_in(&folder()).env("API_KEY", KEY));
    assert_eq!(on_stdio.found(""), json!([]));
}

#[test]
fn with_an_issuer_each_caller_has_their_own_notes() {
    let issuer = Issuer::start();
    let variables = [("API_KEY", KEY), ("OAUTH_ISSUER", &issuer.url), ("OAUTH_AUDIENCE", AUDIENCE)];
    let (_notes, address) = listen(&mut over_http(&variables));
    let path = "/.well-known/oauth-protected-resource/mcp";
    let refusal = post(address, &issuer.token("ada", "https://other.example"), &search());
    assert_eq!(refusal.status, 401);
    assert!(refusal.header("www-authenticate").unwrap().contains(&format!("notes.example{path}")));
    let metadata = Client::connect(address).ask(&format!("GET {path}"), &[], "").json();
    assert_eq!(metadata["authorization_servers"], json!([issuer.url]));

    let ada = issuer.token("ada", AUDIENCE);
    post(address, &ada, &tool("create", json!({ "title": "Diary", "body": "Private" })));
    let complete = json!({
        "ref": { "type": "ref/resource", "uri": "note://{id}" },
        "argument": { "name": "id", "value": "" },
    });
    let ways_in = [
        (tool("search", json!({ "query": "private" })), "Diary"),
        (tool("read", json!({ "id": 1 })), "Diary"),
        (tool("export", json!({})), "Diary"),
        (message("resources/list", json!({})), "Diary"),
        (message("resources/read", json!({ "uri": "note://1" })), "Diary"),
        (message("completion/complete", complete), r#"["1"]"#),
    ];
    for stranger in [&issuer.token("bo", AUDIENCE), KEY] {
        for change in [
            tool("update", json!({ "id": 1, "title": "Mine" })),
            tool("delete", json!({ "id": 1 })),
        ] {
            assert!(post(address, stranger, &change).text().starts_with("There is no note 1."));
        }
        for (request, trace) in &ways_in {
            let sees = |token: &str| {
                let headers =
                    [&format!("Authorization: Bearer {token}"), "Accept: application/json"];
                Client::connect(address).post(&headers, request).body.contains(trace)
            };
            assert_eq!((sees(&ada), sees(stranger)), (true, false), "{request}");
        }
    }
}

#[test]
fn half_a_setting_does_not_leave_it_open() {
    for (variables, cause) in [
        (&[("API_KEY", "")][..], "API_KEY is set, but empty"),
        (&[("OAUTH_ISSUER", "https://login.example")], "needs OAUTH_AUDIENCE"),
        (&[("OAUTH_AUDIENCE", AUDIENCE)], "needs OAUTH_ISSUER"),
        (&[("OAUTH_ISSUER", "http://login.example"), ("OAUTH_AUDIENCE", AUDIENCE)], "needs https"),
    ] {
        let mut notes = Host::start(&mut over_http(variables));
        assert_eq!(notes.exit_code(), Some(1));
        let told = notes.stderr.rest().concat();
        assert!(told.contains(cause), "{told}");
    }
}

#[test]
fn mcp_api_key_is_taken_beside_the_programs_own() {
    let (_notes, address) = listen(&mut over_http(&[("API_KEY", KEY), ("MCP_API_KEY", "second")]));
    let statuses = [KEY, "second", "third"].map(|key| post(address, key, &search()).status);
    assert_eq!(statuses, [200, 200, 401]);
}

#[test]
fn no_token_appears_in_a_log_at_trace_level() {
    let issuer = Issuer::start();
    let (notes, address) = listen(&mut over_http(&[
        ("API_KEY", KEY),
        ("OAUTH_ISSUER", &issuer.url),
        ("OAUTH_AUDIENCE", AUDIENCE),
        ("MCP_LOG_LEVEL", "trace"),
        ("MCP_LOG_REQUESTS", "full"),
    ]));
    let (good, misdirected) = (issuer.token("ada", AUDIENCE), issuer.token("ada", "other"));
    let forged = format!("{}.{}", good.rsplit_once('.').unwrap().0, "A".repeat(86));
    let tokens =
        [(KEY, 200), (&good, 200), (&misdirected, 401), (&forged, 401), ("wr0ng-k3y", 401)];
    let mut logs = Vec::new();
    for (token, status) in tokens {
        let refusal_or_reply = post(address, token, &search());
        assert_eq!(refusal_or_reply.status, status);
        logs.push(refusal_or_reply.body);
        let header = format!("Authorization: Bearer {token}");
        for (target, headers) in [
            ("POST /mcp", &[&*header][..]),
            ("GET /sse", &[&header]),
            ("GET /metrics", &[&header]),
            ("POST /mcp", &[&header, &header]),
            ("POST /mcp", &[&header, "Origin: https://other.example"]),
            ("POST /mcp", &[&format!("Authorization: {token}")]),
            (&format!("POST /mcp?access_token={token}"), &[]),
        ] {
            logs.push(Client::connect(address).ask(target, headers, "{").body);
        }
        // A client and a proxy hold the token too.
        #[cfg(feature = "client")]
        {
            let server = json!({ "url": format!("http://{address}/mcp"), "headers": { "Authorization": "Bearer ${TOKEN}" } });
            let config = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("traced-gateway.json");
            fs::write(&config, json!({ "mcpServers": { "notes": server } }).to_string()).unwrap();
            let mut gateway = crate::host::tenon(&["gateway"]);
            gateway
                .args(["--log-level", "trace", "--log-requests", "full", "--config"])
                .arg(config)
                .env("TOKEN", token);
            let mut gateway = Host::start(&mut gateway);
            let reply = gateway.call("notes__search", json!({}));
            assert_eq!(reply["result"]["structuredContent"].is_object(), status == 200, "{reply}");
            logs.extend(gateway.finish());
        }
    }
    logs.push(log_of(notes));
    let log = logs.join("\n");
    assert!(log.contains("refused an HTTP request"), "{log}");
    for part in tokens.iter().flat_map(|(token, _)| token.split('.')) {
        assert!(!log.contains(part), "{part} is in {log}");
    }
}

//! `mcpServers` files. What a child gets of its entry is tested on real processes.

use mcp_core::client::Host;
use mcp_transport::connect::{Entry, Servers};

use super::{demo::*, reach::*};

fn kinds(text: &str) -> Vec<String> {
    let kind = |(name, entry): (&str, &Entry)| match entry {
        Entry::Process(_) => format!("{name} process"),
        Entry::Http(_) => format!("{name} http"),
        Entry::Broken(fault) => fault.to_string(),
        _ => unreachable!(),
    };
    Servers::parse(text)
        .map_or_else(|fault| vec![fault.to_string()], |all| all.iter().map(kind).collect())
}

#[test]
fn files_are_read_as_people_save_them() {
    for text in [
        r#"{"globalShortcut":"","mcpServers":{"a":{"command":"x","args":[]},"b":{"url":"http://localhost"}}}"#,
        "\u{feff}{\r\n// Mine\r\n\"mcpServers\": {\r\n\"a\": {\"command\": \"x\",}, /* \"c\": {}, */\r\n\"b\": {\"url\": \"http://localhost\"},},}\r\n",
        r#"{"inputs":[],"servers":{"a":{"type":"stdio","command":"x","env":null},"b":{"type":"http","url":"http://localhost"}}}"#,
        r#"{"mcp":{"servers":{"a":{"command":"x","autoApprove":[]},"b":{"transport":"streamable-http","url":"http://localhost"}}}}"#,
        r#"{"mcpServers":{"off":{"disabled":true},"a":{"command":"x","disabled":false},"b":{"type":"SSE","serverUrl":"http://localhost"}}}"#,
        r#"{"$schema":"x","a":{"command":"${CLAUDE_PLUGIN_ROOT}/x"},"b":{"type":"http","url":"http://localhost"}}"#,
        r#"{"mcp":{"a":{"type":"local","command":["x","y"],"environment":{}},"b":{"type":"remote","url":"http://localhost","oauth":false},"c":{"enabled":false}},"tools":{"write":false}}"#,
        r#"{"mcp":{"allowed":["a","b","c"],"excluded":["c"]},"mcpServers":{"a":{"command":"x","trust":true,"timeout":1},"b":{"httpUrl":"http://localhost"},"c":{"command":"x"},"d":{"command":"x"}}}"#,
        r#"{"mcpServers":{"//":"Mine","a":{"type":"local","command":"x","tools":["*"],"disabledTools":[],"sandboxEnabled":false,"alwaysAllow":["t"],"author":"me","_token":"old"},"b":{"url":"http://localhost","env":{"A":"${TENON_UNSET}"}}}}"#,
    ] {
        assert_eq!(kinds(text), ["a process", "b http"], "{text}");
    }
}

#[test]
fn a_fault_names_its_server_and_line_and_no_value() {
    for (entry, words) in [
        (r#""hunter2""#, "it must be an object"),
        (r#"{"args": ["hunter2"]}"#, "it has neither a `command` nor a `url`"),
        (r#"{"command": "x", "url": "hunter2"}"#, "it has both"),
        (r#"{"type": "hunter2", "command": "x"}"#, "its `type` is not"),
        (r#"{"type": "http", "command": "x"}"#, "it has no `url`"),
        (r#"{"url": "hunter2"}"#, "`url` is not one"),
        (r#"{"command": "x", "args": "--key hunter2"}"#, "`args` must be an array"),
        (r#"{"command": "x", "env": {"A": ["hunter2"]}}"#, "in `env`, a string is expected"),
        (r#"{"command": "x", "disabled": "hunter2"}"#, "`disabled` must be true or false"),
        (
            r#"{"command": "hunter2${env:TENON_UNSET}"}"#,
            "in `command`, the variable `TENON_UNSET` is not set",
        ),
        (
            r#"{"command": "${input:key}"}"#,
            "in `command`, the input `key` has no value: set the variable `MCP_INPUT_KEY`",
        ),
        (r#"{"command": "${command:pick}"}"#, "in `command`, only an editor can fill in"),
        (
            r#"{"command": "${TENON_UNSET:-${TENON_NEITHER}}"}"#,
            "in `command`, the variable `TENON_NEITHER`",
        ),
        (
            r#"{"command": "x", "env": {"A": "$TENON_UNSET"}}"#,
            "in `env`, the variable `TENON_UNSET`",
        ),
        (r#"{"command": "x", "envFile": "absent.env"}"#, "in `envFile`, cannot read"),
        (r#"{"command": []}"#, "`command` is empty"),
        (r#"{"command": "x", "excludeTools": "hunter2"}"#, "`excludeTools` must be an array"),
        (r#"{"command": "x", "sandboxEnabled": true}"#, "`sandboxEnabled` restricts the server"),
        (r#"{"command": "x", "disabledResources": ["a"]}"#, "`disabledResources` restricts"),
        (r#"{"command": "x", "oauth": {"clientId": "hunter2"}}"#, "`oauth` restricts"),
        (r#"{"url": "http://a", "headersHelper": "hunter2"}"#, "`headersHelper` restricts"),
        (r#"{"url": "http://a", "bearer_token_env_var": "A"}"#, "`bearer_token_env_var` restricts"),
        (r#"{"url": "http://a", "apiKey": "hunter2"}"#, "`apiKey` restricts"),
        (
            r#"{"url": "http://a", "authProviderType": "google_credentials"}"#,
            "`authProviderType` is",
        ),
        (r#"{"url": "http://a", "oauth": {"clientId": "hunter2"}}"#, "`oauth` asks for a login"),
        (
            r#"{"url": "http://a", "oauth": {"tokenUrl": "hunter2"}}"#,
            "`tokenUrl` in `oauth` is not",
        ),
    ] {
        let read = kinds(&format!(
            "{{\"servers\": {{\r\n\"good\": {{\"command\": \"x\"}},\r\n\"bad\": {entry}}}}}"
        ));
        assert_eq!(read[0], "good process");
        assert_has(&read[1], &format!("line 3, server `bad`: {words}"));
        assert!(!read[1].contains("hunter2"), "{read:?}");
    }
    for (text, words) in [
        ("{\n\"servers\": {\"a\": \"hunter2", "line 2, column"),
        ("{\n\"servers\": []}", "line 2: the servers must be an object"),
        ("", "line 1: there is no object `mcpServers` or `servers`"),
    ] {
        assert_has(&kinds(text)[0], words);
    }
    assert_has(Servers::read("absent.json").unwrap_err(), "cannot read absent.json");
}

#[tokio::test]
async fn a_url_gets_its_headers_with_their_variables_filled_in() {
    let (origin, package) = (serve(demo().0).await, env!("CARGO_PKG_NAME"));
    let headers = r#"{ "Authorization": "${CARGO_PKG_NAME} ${env:CARGO_PKG_NAME}", "Cookie": "${TENON_UNSET:-none}" }"#;
    let text = format!(
        r#"{{ "mcpServers": {{
            "new": {{ "url": "{origin}/mcp", "headers": {headers} }},
            "old": {{ "type": "sse", "url": "{origin}/sse", "headers": {headers} }},
        }} }}"#
    );
    let host = Host::builder(plain()).servers(Servers::parse(&text).unwrap()).start();
    for tool in ["new__who", "old__who"] {
        assert_eq!(
            said(host.call_tool(tool, ())).await,
            format!(r#"[null,"{package} {package}","none"]"#)
        );
    }
}

#[tokio::test]
async fn a_header_gets_each_hosts_variables_and_inputs() {
    let (origin, package) = (serve(demo().0).await, env!("CARGO_PKG_NAME"));
    for (written, expected) in [
        ("Bearer $CARGO_PKG_NAME", &*format!("Bearer {package}")),
        ("{env:CARGO_PKG_NAME}", package),
        ("${TENON_UNSET:-${TENON_NEITHER:-${CARGO_PKG_NAME}}}!", &format!("{package}!")),
        ("${CARGO_PKG_NAME:-${TENON_UNSET}}", package),
        ("pa$word$5${OWN}{", "pa$word$5own{"),
        ("${input:key} ${input:key} ${input:region}", "${typed} ${typed} north"),
    ] {
        let text = serde_json::json!({
            "inputs": [
                { "id": "key", "description": "Your key", "password": true },
                { "id": "region", "default": "north" },
            ],
            "servers": {
                "s": {
                    "url": format!("{origin}/mcp"),
                    "headers": { "Authorization": written },
                    "env": { "OWN": "own" },
                },
                "off": { "command": "${input:unused}", "disabled": true },
            },
        });
        let mut asked = Vec::new();
        let servers = Servers::parse(&text.to_string()).unwrap().inputs(|input| {
            asked.push(format!("{} {:?} {}", input.id, input.description, input.is_password));
            (input.id == "key").then(|| "${typed}".to_owned())
        });
        assert!(!format!("{servers:?}").contains("typed"));
        if written.contains("input") {
            assert_eq!(asked, [r#"key Some("Your key") true"#, "region None false"]);
        }
        let host = Host::builder(plain()).servers(servers).start();
        assert_eq!(
            said(host.call_tool("s__who", ())).await,
            format!(r#"[null,"{expected}",null]"#)
        );
    }
}

#[test]
fn bytes_or_an_env_file_that_cannot_be_read_fail_only_their_entry() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    write(".env", b"A=1\nB=\"hunter2\nC=\"3\"\n");
    write(
        "mcp.json",
        b"{ // caf\xe9\n\"good\": {\"command\": \"x\"},\n\"latin\": {\"command\": \"caf\xe9\"},\n\"open\": {\"command\": \"x\", \"envFile\": \".env\"}}",
    );
    let servers = format!("{:?}", Servers::read(folder.path().join("mcp.json")).unwrap());
    assert_has(&servers, r#"("good", Process("#);
    assert_has(&servers, "line 3, server `latin`: in `command`, some bytes are not UTF-8");
    assert_has(&servers, "line 4, server `open`: in `envFile`, line 2 of");
    assert!(!servers.contains("hunter2"), "{servers}");
}

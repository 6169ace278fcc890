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
            "in `command`, only an editor can fill in `${input:key}`",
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

//! From one request's bytes to its reply's.

use std::borrow::Cow;
use std::io::Write;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Result;

#[derive(Deserialize)]
struct Request<'a> {
    id: Option<u64>,
    method: &'a str,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params<'a> {
    name: &'a str,
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    a: f64,
    b: f64,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

const INITIALIZE: &str = concat!(
    r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}},"#,
    r#""serverInfo":{"name":"floor","version":"1"}"#
);

/// As long as a wide server's catalog, although only `add` and `echo` can be called.
static TOOLS: LazyLock<String> = LazyLock::new(|| {
    let tool = |name: &str, properties: Value| {
        let required: Vec<_> =
            properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": "Add two numbers.", "inputSchema": schema })
    };
    let addends = json!({ "a": { "type": "number" }, "b": { "type": "number" } });
    let mut tools = vec![
        tool("add_awaited", addends.clone()),
        tool("add_blocking", addends.clone()),
        tool("echo", json!({ "text": { "type": "string" } })),
        tool("price_order", json!({ "order": { "type": "object" } })),
    ];
    tools.extend((0..96).map(|n| tool(&format!("filler_{n:02}"), addends.clone())));
    Value::from(tools).to_string()
});

/// Appends the reply and a newline to `out`, or nothing for a notification.
pub fn answer(request: &[u8], out: &mut Vec<u8>) -> Result {
    let Request { id, method, params } = serde_json::from_str(str::from_utf8(request)?)?;
    let Some(id) = id else { return Ok(()) };
    let Arguments { a, b, text } = params.arguments;

    write!(out, r#"{{"jsonrpc":"2.0","id":{id},"result":{{"#)?;
    match (method, params.name) {
        ("initialize", _) => out.extend_from_slice(INITIALIZE.as_bytes()),
        ("tools/list", _) => write!(out, r#""tools":{}"#, *TOOLS)?,
        ("tools/call", "add") => write_text(out, &(a + b).to_string())?,
        ("tools/call", "echo") => write_text(out, &text)?,
        _ => return Err(format!("the floor cannot answer {method} {}", params.name).into()),
    }
    out.extend_from_slice(b",\"resultType\":\"complete\"}}\n");
    Ok(())
}

fn write_text(out: &mut Vec<u8>, text: &str) -> Result {
    out.extend_from_slice(br#""content":[{"type":"text","text":"#);
    serde_json::to_writer(&mut *out, text)?;
    out.extend_from_slice(b"}]");
    Ok(())
}

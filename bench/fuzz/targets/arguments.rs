//! Any JSON as a tool's arguments.
#![no_main]

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use mcp_core::{
    Arguments, Limits, Reply, ToolSpec,
    jsonrpc::{Message, Request, RpcError},
    middleware::Next,
    prelude::*,
    serde_json::Value,
};
use tenon_fuzz::{ask, text};

#[data]
struct Input {
    count: Option<u8>,
    big: Option<i64>,
    #[arg(min = 0.5, max = 10)]
    price: Option<f64>,
    #[serde(alias = "switch")]
    flag: Option<bool>,
    #[arg(max_length = 3)]
    word: Option<String>,
    pair: Option<(i8, String)>,
    set: Option<BTreeSet<u16>>,
    map: Option<BTreeMap<String, i16>>,
    shape: Option<Shape>,
    either: Option<Either>,
    next: Option<Box<Input>>,
}

#[data]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { radius: u8 },
    Dot,
}

#[data]
#[serde(untagged)]
enum Either {
    Id {
        #[arg(max = 10)]
        id: i32,
    },
    Noted {
        id: i32,
        why: Option<String>,
    },
    Name {
        name: String,
    },
    List(Vec<Either>),
    Number(u8),
}

/// The arguments as a layer has seen them.
struct Seen(Option<Value>);

async fn look(request: Request, mut cx: Context, next: Next) -> Result<Reply, RpcError> {
    cx.insert(Seen(request.params.get("arguments").ok().flatten()));
    next.run(request, cx).await
}

/// Returns what it gets, which therefore has to pass the check of results too.
#[tool]
async fn give_back(#[arg(flatten)] input: Input) -> Json<Input> {
    Json(input)
}

async fn mirror(arguments: Arguments, cx: Context) -> Result<String> {
    match arguments.parse::<Input>() {
        Ok(input) => assert!(!matches!(input.either, Some(Either::Id { id: 11.. }))),
        // The check leaves repeated keys and broken surrogates for the type to refuse.
        Err(error) => {
            let cause = error.to_string();
            let known = ["duplicate field", "surrogate", "hex escape"];
            assert!(known.iter().any(|known| cause.contains(known)), "{cause}");
        }
    }
    if let Some(Seen(Some(seen @ Value::Object(_)))) = cx.get() {
        assert_eq!(arguments.parse::<Value>().ok().as_ref(), Some(seen));
    }
    Ok(arguments.as_str().to_owned())
}

fn server(is_strict: bool) -> Server {
    let mirroring = ToolSpec::new("mirror").input::<Input>().layer(look).handle(mirror);
    let builder = Server::builder("fuzz", "1").with_tool(mirroring).tool::<give_back>();
    if is_strict { builder.strict() } else { builder }.build().unwrap()
}

static SERVERS: LazyLock<[Server; 2]> = LazyLock::new(|| [false, true].map(server));

fn call(tool: &str, is_strict: bool, arguments: &str) -> Option<Value> {
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    );
    let Ok(Message::Request(request)) = Message::parse(line.as_bytes(), &Limits::default()) else {
        return None;
    };
    ask(&SERVERS[usize::from(is_strict)], "tools/call", request.params).ok()
}

/// What the handler gets.
fn checked(is_strict: bool, arguments: &str) -> Option<String> {
    text(&call("mirror", is_strict, arguments)?).map(String::from)
}

libfuzzer_sys::fuzz_target!(|arguments: &str| {
    let (forgiven, strict) = (checked(false, arguments), checked(true, arguments));
    if strict.is_some() {
        assert_eq!(forgiven, strict);
    }
    if let Some(mended) = forgiven {
        let result = call("give_back", false, arguments).unwrap_or_default();
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert!(!text.starts_with("The call has run"), "{text}");
        assert_eq!(checked(false, &mended), Some(mended));
    }
});

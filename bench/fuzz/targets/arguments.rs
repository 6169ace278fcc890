//! Any JSON as a tool's arguments.
#![no_main]

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use mcp_core::{Arguments, Limits, ToolSpec, jsonrpc::Message, prelude::*};
use tenon_fuzz::{ask, text};

#[data]
struct Input {
    count: Option<u8>,
    big: Option<i64>,
    #[arg(min = 0.5, max = 10)]
    price: Option<f64>,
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
    Id { id: i32 },
    Name { name: String },
    List(Vec<Either>),
    Number(u8),
}

fn server(is_strict: bool) -> Server {
    let mirror =
        ToolSpec::new("mirror").input::<Input>().handle(|arguments: Arguments, _| async move {
            // The check leaves repeated keys and broken surrogates for the type to refuse.
            if let Err(error) = arguments.parse::<Input>() {
                let cause = error.to_string();
                assert!(
                    ["duplicate field", "surrogate", "hex escape"]
                        .iter()
                        .any(|known| cause.contains(known)),
                    "{cause}"
                );
            }
            Ok(arguments.as_str().to_owned())
        });
    let builder = Server::builder("fuzz", "1").with_tool(mirror);
    if is_strict { builder.strict() } else { builder }.build().unwrap()
}

static SERVERS: LazyLock<[Server; 2]> = LazyLock::new(|| [false, true].map(server));

/// What the handler gets.
fn checked(is_strict: bool, arguments: &str) -> Option<String> {
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"","params":{{"name":"mirror","arguments":{arguments}}}}}"#
    );
    let Ok(Message::Request(request)) = Message::parse(line.as_bytes(), &Limits::default()) else {
        return None;
    };
    text(&ask(&SERVERS[usize::from(is_strict)], "tools/call", request.params).ok()?)
        .map(String::from)
}

libfuzzer_sys::fuzz_target!(|arguments: &str| {
    let (forgiven, strict) = (checked(false, arguments), checked(true, arguments));
    if strict.is_some() {
        assert_eq!(forgiven, strict);
    }
    if let Some(mended) = forgiven {
        assert_eq!(checked(false, &mended), Some(mended));
    }
});

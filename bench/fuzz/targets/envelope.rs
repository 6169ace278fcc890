//! Any bytes as one message, and as lines on a connection.
#![no_main]

use std::{future::pending, io::Cursor, sync::LazyLock};

use mcp_core::{
    Limits,
    jsonrpc::{Message, RpcError},
    prelude::*,
    serde::de::IgnoredAny,
    serde_json,
};
use mcp_transport::{Driver, Lines};
use tokio::io::AsyncReadExt;

#[tool]
async fn echo(text: String) -> String {
    text
}

/// Its limit is within the fuzzer's reach.
static DRIVER: LazyLock<Driver> = LazyLock::new(|| {
    let mut limits = Limits::default();
    limits.message_bytes = 400;
    Driver::new(Server::builder("fuzz", "1").tool::<echo>()).unwrap().limits(limits)
});

fn is_json(bytes: &[u8]) -> bool {
    let text =
        str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}').trim_ascii_start());
    text.is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Message::parse(bytes, &Limits::default()) {
        Ok(message) => {
            let line = message.to_vec();
            assert!(is_json(bytes) && !line.contains(&b'\n'));
            assert_eq!(Message::parse(&line, &Limits::default()).unwrap().to_vec(), line);
        }
        Err(malformed) if malformed.error.message.contains("`nesting`") => {}
        Err(malformed) => {
            assert_eq!(malformed.error.code == RpcError::PARSE_ERROR, !is_json(bytes))
        }
    }

    let output = tenon_fuzz::block_on(async {
        let ((mut ours, theirs), mut output) = (tokio::io::duplex(1 << 20), String::new());
        DRIVER.serve(Lines::new(Cursor::new(bytes.to_vec()), theirs), pending()).await.unwrap();
        ours.read_to_string(&mut output).await.unwrap();
        output
    });
    assert!(output.lines().all(|line| is_json(line.as_bytes())));
});

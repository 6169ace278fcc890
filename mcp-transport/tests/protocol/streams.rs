//! Framing over byte streams, and how a connection ends.

use std::{future::pending, time::Duration};

use mcp_core::{Limits, Revision};
use mcp_transport::{Driver, Lines};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, duplex},
    time::{Instant, timeout},
};

use crate::{
    fixtures::{builder, sleep},
    support::{Peer, outcome, revisions},
};

fn ping(id: u32) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#)
}

fn pong(id: u32) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{}}}}\n")
}

/// All output for `input`, through pipes that hold `chunk` bytes.
async fn converse(input: &str, chunk: usize, limits: Limits) -> String {
    let ((mut writer, stdin), (stdout, mut reader)) = (duplex(chunk), duplex(chunk));
    let driver = Driver::new(builder()).unwrap().limits(limits);
    let mut output = String::new();
    let (served, written, read) = tokio::join!(
        driver.serve(Lines::new(stdin, stdout), pending()),
        async move { writer.write_all(input.as_bytes()).await },
        reader.read_to_string(&mut output),
    );
    served.and(written).and(read).unwrap();
    output
}

#[tokio::test]
async fn bom_crlf_blank_lines_and_no_final_newline_are_accepted() {
    let input = format!("\u{feff}{}\r\n\r\n \t\n\n{}\n{}", ping(1), ping(2), ping(3));
    for chunk in [1, 7, 4096] {
        assert_eq!(converse(&input, chunk, Limits::default()).await, pong(1) + &pong(2) + &pong(3));
    }
}

#[tokio::test]
async fn an_oversized_line_is_refused_with_its_id_at_either_end() {
    let mut limits = Limits::default();
    limits.message_bytes = 100;
    let params = format!(r#""method":"ping","params":{{"id":9,"x":"{}"}}"#, "é".repeat(5000));
    let input = format!(
        "{{\"id\":1,{params}}}\n{{{params},\"jsonrpc\":\"2.0\",\"id\":2}}\r\n{}\n",
        ping(3)
    );
    for chunk in [3, 1000, 1 << 20] {
        let output = converse(&input, chunk, limits).await;
        let replies = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let seen: Vec<_> =
            replies.map(|reply| json!([reply["id"], reply["error"]["code"]])).collect();
        assert_eq!(json!(seen), json!([[1, -32600], [2, -32600], [3, null]]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_reader_pauses_while_the_peer_does_not_read_and_nothing_is_lost() {
    let ((mut writer, stdin), (stdout, mut reader)) = (duplex(256), duplex(256));
    let mut limits = Limits::default();
    limits.unread_bytes = 1000;
    let driver = Driver::new(builder()).unwrap().limits(limits);
    tokio::spawn(driver.serve(Lines::new(stdin, stdout), pending()));
    let input: String = (0..2000).map(|id| ping(id) + "\n").collect();
    let mut writing = tokio::spawn(async move { writer.write_all(input.as_bytes()).await });
    assert!(timeout(Duration::from_secs(60), &mut writing).await.is_err());
    let mut output = String::new();
    reader.read_to_string(&mut output).await.unwrap();
    assert_eq!(output, (0..2000).map(pong).collect::<String>());
}

#[tokio::test(start_paused = true)]
async fn at_the_end_of_input_calls_have_five_seconds() {
    for revision in revisions() {
        let mut peer = Peer::start(builder().tool::<sleep>(), revision).await;
        for seconds in [4, 6] {
            peer.begin(
                "tools/call",
                json!({ "name": "sleep", "arguments": { "seconds": seconds } }),
            )
            .await;
        }
        let started = Instant::now();
        assert_eq!(
            peer.finish().await.iter().map(outcome).collect::<Vec<_>>(),
            ["slept 4 s with 0 bytes", "-32603: The server stopped before the call had ended."]
        );
        assert_eq!(started.elapsed().as_secs(), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_ends_at_once() {
    let started = Instant::now();
    Peer::start(builder(), Revision::V2025_11_25).await.finish().await;

    let driver = Driver::new(builder()).unwrap();
    let ((mut writer, stdin), (stdout, reader)) = (duplex(256), duplex(256));
    drop(reader);
    writer.write_all((ping(1) + "\n").as_bytes()).await.unwrap();
    driver.serve(Lines::new(stdin, stdout), pending()).await.unwrap();

    let (_open, theirs) = mcp_transport::memory::pair();
    driver.serve(theirs, async {}).await.unwrap();
    assert_eq!(started.elapsed(), Duration::ZERO);
}

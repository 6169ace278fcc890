//! How a server ends, and what it does when its host stops reading.

use std::{
    io::{self, PipeReader, Write},
    process::ChildStdin,
    thread,
    time::{Duration, Instant},
};

use mcp_core::serde_json::json;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::Signal,
};

use crate::host::*;

const HOLDERS: [&str; 2] = ["hold_plain", "hold_async"];

#[test]
fn at_the_end_of_input_running_calls_finish() {
    let mut host = Host::start(&mut fixture("endless-grace"));
    host.send(&call(1, "sleep", json!({ "millis": 100 })));
    host.send(&call(2, "shell", json!({ "script": "sleep 0.1; printf slept" })));
    host.child.stdin = None;
    assert_eq!([text(&host.stdout.json()), text(&host.stdout.json())], ["slept"; 2]);
    host.finish();
}

#[test]
fn five_seconds_after_the_end_of_input_the_remaining_calls_get_an_error() {
    let mut host = Host::start(&mut fixture(""));
    host.send(&call(1, "sleep", json!({ "millis": 3_600_000 })));
    for (id, tool) in (2..).zip(HOLDERS) {
        host.send(&call(id, tool, json!({})));
    }
    let ended = Instant::now();
    host.child.stdin = None;
    let mut ids = [(); 3].map(|()| {
        let reply = host.stdout.json();
        assert_eq!(reply["error"]["message"], "The server stopped before the call had ended.");
        reply["id"].as_u64().unwrap()
    });
    assert!(ended.elapsed() >= Duration::from_secs(5));
    ids.sort();
    assert_eq!(ids, [1, 2, 3]);
    host.finish();
}

#[test]
fn a_broken_stdout_ends_the_process_after_the_grace_while_a_tool_blocks() {
    for tool in HOLDERS {
        let (replies, output) = io::pipe().unwrap();
        let mut host = Host::start(fixture("no-grace").stdout(output.try_clone().unwrap()));
        host.send(&call(1, tool, json!({})));
        host.stderr.wait_for("holding");
        drop(replies);
        // Another test's child holds a copy of our end until it has started.
        while (&output).write(b"\n").is_ok() {
            thread::yield_now();
        }
        host.send(PING);
        assert_eq!(host.exit_code(), Some(0), "{tool}");
    }
}

#[test]
fn a_signal_ends_the_process_while_a_tool_blocks() {
    for (tool, signal) in HOLDERS.into_iter().flat_map(|t| [(t, Signal::TERM), (t, Signal::INT)]) {
        let mut host = Host::start(&mut fixture("endless-grace"));
        host.send(&call(1, tool, json!({})));
        host.stderr.wait_for("holding");
        host.signal(signal);
        assert_eq!(host.exit_code(), Some(0), "{tool}, {signal:?}");
    }
}

#[test]
fn after_a_signal_a_tool_that_writes_can_finish() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut host = Host::start(&mut fixture(""));
        host.send(&call(1, "transfer", json!({})));
        host.stderr.wait_for("debited");
        host.signal(signal);
        host.stderr.wait_for("credited, with a note of 0 bytes");
        assert_eq!(host.exit_code(), Some(0));
    }
}

#[test]
fn a_signal_ends_the_process_while_tools_block_every_worker() {
    for (start_up, workers) in [("endless-grace", 2), ("endless-grace,one-thread", 1)] {
        let mut host = Host::start(&mut fixture(start_up));
        for id in 0..workers {
            host.send(&call(id, "hold_async", json!({})));
            host.stderr.wait_for("holding");
        }
        host.signal(Signal::TERM);
        assert_eq!(host.exit_code(), Some(0), "{start_up}");
    }
}

/// Small enough that a writable pipe takes the whole request at once.
fn small_echo(id: u64) -> String {
    call(id, "echo", json!({ "text": "x".repeat(256) }))
}

/// Sends requests until the server has taken none for a while, and gives their number.
fn fill(stdin: &mut ChildStdin) -> u64 {
    let (a_while, mut bytes) = (Timespec { tv_sec: 1, tv_nsec: 0 }, 0);
    let mut count = 0;
    while poll(&mut [PollFd::new(stdin, PollFlags::OUT)], Some(&a_while)).unwrap() > 0 {
        bytes += stdin.write(small_echo(count).as_bytes()).unwrap();
        assert!(bytes < 8 << 20, "the server reads on, though nobody reads its replies");
        count += 1;
    }
    count
}

/// A server that is ready, and whose replies nobody reads.
fn unread_server(stderr_too: bool) -> (Host, PipeReader) {
    let ((replies, output), mut command) = (io::pipe().unwrap(), fixture("endless-grace"));
    if stderr_too {
        command.stderr(output.try_clone().unwrap());
    }
    let mut host = Host::start(command.stdout(output));
    host.send(PING);
    poll(&mut [PollFd::new(&replies, PollFlags::IN)], Some(&HANG.try_into().unwrap())).unwrap();
    (host, replies)
}

#[test]
fn while_the_host_does_not_read_the_server_does_not_either_and_nothing_is_lost() {
    let (mut host, replies) = unread_server(false);
    let count = fill(host.child.stdin.as_mut().unwrap());
    host.child.stdin = None;

    let replies = Lines::of(replies);
    assert_eq!(replies.json(), pong());
    let mut ids: Vec<_> = (0..count).map(|_| replies.json()["id"].as_u64().unwrap()).collect();
    ids.sort();
    assert!(ids.into_iter().eq(0..count));
    host.finish();
}

#[test]
fn a_signal_ends_a_server_that_cannot_write() {
    // A stdout that is also stderr is written by a thread that blocks.
    thread::scope(|scope| {
        for stderr_too in [false, true] {
            scope.spawn(move || {
                let (mut host, _replies) = unread_server(stderr_too);
                fill(host.child.stdin.as_mut().unwrap());
                host.signal(Signal::TERM);
                assert_eq!(host.exit_code(), Some(0));
            });
        }
    });
}

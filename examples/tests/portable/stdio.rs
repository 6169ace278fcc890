//! The protocol's streams are private, and the server ends with them.

use std::fs::{self, File};

use mcp_core::serde_json::{self, json};

use crate::support::*;

#[test]
fn stray_output_lands_on_stderr() {
    let mut server = Host::start(&mut fixture());
    assert_eq!(text(&server.call("print", json!({}))), "printed");
    assert_eq!(server.finish(), ["from println", "from the system's stdout", "from a child"]);
}

#[cfg(windows)]
#[test]
#[ignore = "needs the C code that `.ci/windows.sh` links into the fixture"]
fn c_code_writes_to_stderr_and_reads_nothing() {
    let server = Host::start(fixture().env("FIXTURE_USES_C", "1"));
    let from_printf = "from printf, after 0 bytes of descriptor 0";
    assert_eq!(
        server.finish(),
        ["from WriteFile", "from descriptor 1", from_printf, "from system"]
    );
}

#[cfg(windows)]
#[test]
#[ignore = "needs the launcher that `.ci/windows.sh` builds"]
fn without_a_stderr_stray_output_is_dropped() {
    let mut launcher = example("without_stderr");
    let mut server = Host::start(launcher.arg(fixture_path()).env("FIXTURE_USES_C", "1"));
    assert_eq!(text(&server.call("print", json!({}))), "printed");
    assert_eq!(server.finish(), [""; 0]);
}

#[test]
fn a_tool_and_its_child_read_an_empty_stdin() {
    let mut server = Host::start(&mut fixture());
    assert_eq!(text(&server.call("read_stdin", json!({}))), r#""" """#);
    assert_eq!(text(&server.call("echo", json!({ "text": "next" }))), "next");
}

#[tokio::test]
async fn a_child_that_outlives_the_server_does_not_keep_its_stdout_open() {
    let (mut server, watcher) = (Host::start(&mut fixture()), Watcher::new().await);
    server.call("start_child", watcher.arguments());
    let mut child = watcher.next().await;
    server.child.stdin = None;
    assert_eq!(server.stdout.next(), None);
    child.expect_alive().await;
}

#[test]
fn a_large_message_comes_back_unchanged() {
    let (mut server, sent) = (Host::start(&mut fixture()), "é\r\n\u{1a}😀".repeat(50_000));
    assert!(text(&server.call("echo", json!({ "text": sent }))) == sent);
}

#[test]
fn files_work_and_a_line_ends_without_a_carriage_return() {
    let folder = folder("files");
    let line = call(1, "echo", json!({ "text": "hi" })).replace('\n', "\r\n");
    fs::write(folder.join("in"), format!("\u{feff}{line}")).unwrap();
    let stdin = File::open(folder.join("in")).unwrap();
    let stdout = File::create(folder.join("out")).unwrap();
    assert_eq!(Host::start(fixture().stdin(stdin).stdout(stdout)).finish(), [""; 0]);
    let output = fs::read_to_string(folder.join("out")).unwrap();
    assert!(output.ends_with("}\n"), "{output:?}");
    assert_eq!(text(&serde_json::from_str(&output).unwrap()), "hi");
}

#[tokio::test]
async fn at_the_end_of_input_a_running_call_finishes() {
    let (mut server, watcher) = (Host::start(&mut fixture()), Watcher::new().await);
    server.send(&call(1, "hold", watcher.arguments()));
    server.child.stdin = None;
    watcher.next().await.release().await;
    assert_eq!(text(&server.stdout.json()), "released");
    assert_eq!(server.finish(), [""; 0]);
}

#[test]
fn a_broken_stdout_ends_the_process_while_stdin_is_open() {
    let (replies, output) = std::io::pipe().unwrap();
    let mut server = Host::start(fixture().stdout(output.try_clone().unwrap()));
    drop(replies);
    // Another test's child holds a copy of our end until it has started.
    while std::io::Write::write(&mut &output, b"\n").is_ok() {
        std::thread::yield_now();
    }
    server.send(&call(1, "echo", json!({ "text": "unread" })));
    assert_eq!(server.exit_code(), Some(0));
}

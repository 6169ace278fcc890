//! The protocol's streams are private, and may be any kind of file.

use std::{
    fs::{self, File},
    io::{self, Write},
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
};

use mcp_core::serde_json::json;
use rustix::{
    fs::{Mode, OFlags, fcntl_getfl},
    pty,
};

use crate::host::*;

#[test]
fn stray_output_lands_on_stderr() {
    let mut host = Host::start(&mut fixture(""));
    assert_eq!(text(&host.call("print", json!({}))), "printed");
    assert_eq!(host.finish(), ["from println", "from descriptor 1", "from a child"]);
}

#[test]
fn claim_protects_stdout_from_start_up_code() {
    let mut host = Host::start(&mut fixture("claim"));
    assert_eq!(host.ask(PING), pong());
    assert_eq!(host.finish(), ["starting up"]);
}

#[test]
fn a_child_that_reads_stdin_gets_the_null_device() {
    let mut host = Host::start(&mut fixture(""));
    let script = "cat; test /dev/stdin -ef /dev/null && echo null";
    assert_eq!(text(&host.call("shell", json!({ "script": script }))), "null\n");
    assert_eq!(host.ask(PING), pong());
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_inherits_no_descriptor_of_the_protocol() {
    let ((input, mut requests), (replies, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let pipes = [rustix::fs::fstat(&input), rustix::fs::fstat(&output)]
        .map(|stat| format!("pipe:[{}]", stat.unwrap().st_ino));
    let _host = Host::start(fixture("").stdin(input).stdout(output));
    let replies = Lines::of(replies);
    // The server itself shows that the listing would find them.
    for (process, has_them) in [("$PPID", true), ("$$", false)] {
        let script = format!("ls -l /proc/{process}/fd");
        requests.write_all(call(1, "shell", json!({ "script": script })).as_bytes()).unwrap();
        let reply = replies.json();
        assert_eq!(pipes.each_ref().map(|pipe| text(&reply).contains(pipe)), [has_them; 2]);
    }
}

#[test]
fn a_socket_pair_works_for_each_stream_or_for_both() {
    for is_shared in [false, true] {
        let (mut requests, input) = UnixStream::pair().unwrap();
        let (replies, output) = match is_shared {
            true => (requests.try_clone().unwrap(), input.try_clone().unwrap()),
            false => UnixStream::pair().unwrap(),
        };
        let host =
            Host::start(fixture("").stdin(OwnedFd::from(input)).stdout(OwnedFd::from(output)));
        let (replies, long) = (Lines::of(replies), "x".repeat(1 << 20));
        requests.write_all(call(1, "echo", json!({ "text": long })).as_bytes()).unwrap();
        assert!(text(&replies.json()) == long);
        requests.shutdown(Shutdown::Write).unwrap();
        assert_eq!(host.finish(), [""; 0]);
        assert_eq!(replies.next(), None);
    }
}

#[test]
fn files_work() {
    let [input, output] = ["in", "out"].map(|name| {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.{name}", std::process::id()))
    });
    let long = "x".repeat(200_000);
    let requests: String = (0..10).map(|id| call(id, "echo", json!({ "text": long }))).collect();
    fs::write(&input, requests.trim_end()).unwrap();
    let (stdin, stdout) = (File::open(&input).unwrap(), File::create(&output).unwrap());
    assert_eq!(Host::start(fixture("").stdin(stdin).stdout(stdout)).finish(), [""; 0]);

    let replies = Lines::of(File::open(&output).unwrap());
    assert!((0..10).all(|_| text(&replies.json()) == long));
    assert_eq!(replies.next(), None);
    fs::remove_file(input).and(fs::remove_file(output)).unwrap();
}

#[test]
fn a_terminal_works_and_gets_a_hint_that_can_be_typed() {
    let keyboard = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&keyboard).and(pty::unlockpt(&keyboard)).unwrap();
    let name = pty::ptsname(&keyboard, []).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
    let host = Host::start(example("minimal").stdin(terminal()).stdout(terminal()));
    let mut keyboard = File::from(keyboard);
    let screen = Lines::of(keyboard.try_clone().unwrap());

    let hint = host.stderr.next().unwrap();
    let mut suggestions = hint.split(' ').filter(|word| word.starts_with('{'));
    let mut type_next = || {
        let line = suggestions.next().unwrap();
        writeln!(keyboard, "{line}").unwrap();
        screen.wait_for(line);
        screen.json()
    };
    assert_eq!(type_next()["result"]["serverInfo"]["name"], "minimal");
    assert_eq!(type_next()["result"]["tools"][0]["name"], "add");
    // The first Ctrl-D hands over the unfinished line, and the second ends the input.
    write!(keyboard, "{}\x04\x04", PING.trim_end()).unwrap();
    let echo_and_reply = screen.next().unwrap();
    assert!(echo_and_reply.ends_with(r#""result":{}}"#), "{echo_and_reply}");
    assert_eq!(host.finish(), [""; 0]);
}

#[test]
fn an_input_that_cannot_be_read_is_an_error() {
    let folder = File::open(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let output = example("minimal").stdin(folder).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.starts_with("Error: the transport failed: Is a directory"), "{stderr}");
}

#[test]
fn a_shared_pipe_blocks_again_after_the_server_has_gone() {
    let (input, mut requests) = io::pipe().unwrap();
    let host = Host::start(fixture("").stdin(input.try_clone().unwrap()));
    requests.write_all(PING.as_bytes()).unwrap();
    assert_eq!(host.stdout.json(), pong());
    drop(requests);
    host.finish();
    assert!(!fcntl_getfl(input).unwrap().contains(OFlags::NONBLOCK));
}

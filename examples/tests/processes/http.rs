//! `run` with `--http`: flags and variables, signals, and memory.

use std::{
    net::{SocketAddr, TcpListener},
    process::Command,
};

use mcp_core::serde_json::{Value, json};
use rustix::process::Signal;

use crate::{
    host::*,
    web::{Client, listen, message, tool},
};

/// An example that is started as by a shell's `VARIABLE=value program words`.
fn started_with(name: &str, line: &str) -> Command {
    let mut command = example(name);
    for word in line.split_whitespace() {
        match word.split_once('=').filter(|_| word.starts_with("MCP_")) {
            Some((variable, value)) => command.env(variable, value),
            None => command.arg(word),
        };
    }
    command
}

fn serve(start_up: &str) -> (Host, SocketAddr) {
    listen(fixture(start_up).args(["--http", "0"]))
}

fn hi() -> Value {
    tool("echo", json!({ "text": "hi" }))
}

/// Starts a call that holds a thread.
fn hold(host: &Host, address: SocketAddr, call: &Value) -> Client {
    let mut client = Client::connect(address);
    client.send("POST /mcp", &[], &call.to_string());
    host.stderr.wait_for("holding");
    client
}

fn holders() -> [Value; 3] {
    let hold_async = |sleep_first| tool("hold_async", json!({ "sleep_first": sleep_first }));
    [tool("hold_plain", json!({})), hold_async(false), hold_async(true)]
}

#[test]
fn the_flag_or_the_variables_put_a_server_on_the_network() {
    for line in [
        "--http 127.0.0.1:0",
        "--http=0",
        "MCP_TRANSPORT=http MCP_ADDR=127.0.0.1:0",
        "MCP_TRANSPORT=HTTP MCP_ADDR=0 MCP_ALLOWED_HOSTS=",
        "MCP_ADDR=0 --http --log-level info",
        "MCP_TRANSPORT=stdio MCP_ADDR=nonsense --http 0",
    ] {
        // As in a container, there is no input.
        let (mut host, address) =
            listen(started_with("minimal", line).stdin(std::process::Stdio::null()));
        assert!(address.ip().is_loopback() && address.port() != 8080, "{line}: {address}");
        assert_eq!(Client::connect(address).post(&[], &hi()).text(), "hi", "{line}");
        host.signal(Signal::TERM);
        assert_eq!((host.exit_code(), host.stdout.rest()), (Some(0), vec![]), "{line}");
    }
}

#[test]
fn an_address_alone_leaves_a_server_on_stdio() {
    let mut host = Host::start(&mut started_with("minimal", "MCP_TRANSPORT= MCP_ADDR=0"));
    assert_eq!(host.ask(PING), pong());
    host.finish();
}

/// The port may be taken on this machine; the error then names it too.
#[test]
fn the_default_address_is_loopback() {
    for line in ["--http", "MCP_TRANSPORT=http"] {
        let told = Host::start(&mut started_with("minimal", line)).stderr.next().unwrap();
        let forms = ["listening on http://127.0.0.1:8080/mcp", "on \"127.0.0.1:8080\": Address"];
        assert!(forms.iter().any(|form| told.contains(form)), "{told}");
    }
}

#[test]
fn the_lists_come_from_the_flags_and_else_from_the_variables() {
    let variables = "MCP_ALLOWED_ORIGINS=https://a.example,https://b.example, \
                     MCP_ALLOWED_HOSTS=a.example,b.example";
    let flags = "--allowed-origins https://b.example --allowed-origins https://c.example \
                 --allowed-hosts=b.example,c.example";
    for (line, statuses) in [
        ("", [403, 403, 403]),
        (variables, [200, 200, 403]),
        (&format!("{variables} {flags}"), [403, 200, 200]),
    ] {
        let (_host, address) = listen(started_with("minimal", line).arg("--http=0"));
        for header in ["Origin: https://", "Host: "] {
            let status = |name| {
                Client::connect(address).post(&[&format!("{header}{name}.example")], &hi()).status
            };
            assert_eq!(["a", "b", "c"].map(status), statuses, "{header} with {line}");
        }
    }
}

#[test]
fn a_bad_setting_or_a_port_in_use_gives_one_line_and_a_failure() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap();
    for (line, cause) in [
        (&*format!("--http {taken}"), &*format!("listen on \"{taken}\": Address already in use")),
        ("--http nonsense", "listen on \"nonsense\": invalid socket address; write HOST:PORT"),
        ("--http 127.0.0.1:99999", "invalid port value; write HOST:PORT"),
        ("MCP_TRANSPORT=http MCP_ADDR=127.0.0.1", "cannot listen on \"127.0.0.1\""),
        ("MCP_TRANSPORT=sse", "MCP_TRANSPORT is \"sse\", not stdio or http"),
        ("--http 0 --allowed-origins app.example", "the allowed origin \"app.example\" is not"),
        ("MCP_ALLOWED_HOSTS=*.example --http 0", "the allowed host \"*.example\" is not"),
    ] {
        let mut host = Host::start(&mut started_with("minimal", line));
        assert_eq!((host.exit_code(), host.stdout.rest()), (Some(1), vec![]), "{line}");
        let errors = host.stderr.rest();
        assert!(matches!(&errors[..], [error] if error.contains(cause)), "{errors:?}");
    }
}

#[test]
fn the_calculator_answers_a_plain_script_at_both_of_its_paths() {
    let (_host, address) = listen(&mut started_with("calculator", "--http 0"));
    let call = tool("calculate", json!({ "expression": "(15 - 3) * 4" })).to_string();
    for target in ["POST /mcp", "POST /jsonrpc"] {
        assert_eq!(Client::connect(address).ask(target, &[], &call).text(), "48");
    }
}

#[test]
fn a_signal_ends_the_streams_and_lets_running_calls_finish() {
    for signal in [Signal::TERM, Signal::INT] {
        let (mut host, address) = serve("endless-grace");
        let mut listening = Client::connect(address);
        let session = listening.initialize(&[]);
        assert_eq!(listening.ask("GET /mcp", &[&session], "").status, 200);
        // This call ends only when the next request gets its body, which is after the signal.
        let mut running = hold(&host, address, &tool("hold_plain", json!({})));
        let (mut arriving, release) = (Client::connect(address), tool("release", json!({})));
        let finish = arriving.begin(&release);

        host.signal(signal);
        listening.wait_for_end();
        finish();
        assert_eq!(running.receive().text(), "released");
        assert_eq!(host.exit_code(), Some(0));
    }
}

#[test]
fn an_async_function_that_blocks_holds_up_no_other_connection() {
    let (host, address) = serve("");
    for call in holders().iter().cycle().take(30) {
        let mut held = hold(&host, address, call);
        let mut other = Client::connect(address);
        assert_eq!(other.ask("GET /health", &[], "").status, 200);
        assert_eq!(other.post(&[], &tool("release", json!({}))).status, 200);
        assert_eq!(held.receive().text(), "released");
    }
}

#[test]
fn after_the_grace_the_process_ends_though_handlers_hold_its_threads() {
    let [plain, at_once, later] = &holders();
    let cases: [(_, &[_]); 5] = [
        ("no-grace", &[plain]),
        ("no-grace", &[at_once]),
        ("no-grace", &[later]),
        ("no-grace", &[at_once, at_once]),
        ("no-grace,one-thread", &[at_once]),
    ];
    let signalled = cases.map(|(start_up, calls)| {
        let (host, address) = serve(start_up);
        let held: Vec<_> = calls.iter().map(|call| hold(&host, address, call)).collect();
        host.signal(Signal::TERM);
        (host, held)
    });
    for ((mut host, _held), case) in signalled.into_iter().zip(cases) {
        assert_eq!(host.exit_code(), Some(0), "{case:?}");
    }
}

#[test]
fn so_it_does_when_a_cancelled_call_holds_one() {
    let (mut host, address) = serve("no-grace");
    let mut client = Client::connect(address);
    let session = client.initialize(&[]);
    client.send("POST /mcp", &[&session], &tool("hold_cancelled", json!({})).to_string());
    host.stderr.wait_for("waiting");
    let mut other = Client::connect(address);
    other.send("DELETE /mcp", &[&session], "");
    host.stderr.wait_for("holding");
    host.signal(Signal::TERM);
    assert_eq!(host.exit_code(), Some(0));
}

/// `--nocapture` shows the figures.
#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_abandoned_sessions_add_under_10_mib() {
    let (host, address) = serve("");
    let resident_kib = || host.kibibytes("VmRSS");
    let mut client = Client::connect(address);
    assert_eq!(client.post(&[], &hi()).text(), "hi");
    let set_level = message("logging/setLevel", json!({ "level": "debug" }));
    for (kind, request) in [("made a call", hi()), ("set a log level", set_level)] {
        let before = resident_kib();
        for _ in 0..10_000 {
            let session = client.initialize(&[]);
            assert!(client.post(&[&session], &request).json()["result"].is_object());
        }
        let added = resident_kib() - before;
        println!("10,000 sessions that {kind}: {added} KiB");
        assert!(added < 10 << 10, "sessions that {kind} added {added} KiB");
    }
}

//! Lists, calls, resources and prompts.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::{host::fixture, web::listen};

#[test]
fn lists_are_tables() {
    let expected = "\
TOOL       ARGUMENTS   DESCRIPTION
calculate  expression  Evaluates an arithmetic expression.
add        a, b        Adds two numbers.

RESOURCE                       TYPE        DESCRIPTION
dynamic://server/current_time  text/plain  The server's current time, in UTC, as RFC 3339.

PROMPT  ARGUMENTS  DESCRIPTION
solve   problem    Works through a word problem with the calculator.";
    assert_eq!(run(&mut on("calculator", &["list"])).stdout, expected);
    assert_eq!(run(&mut on("calculator", &["list", "templates"])).stdout, "Nothing is listed.");
}

#[test]
fn a_tool_that_cannot_be_read_is_named_and_the_others_are_listed() {
    let (good, bad) = (json!({ "name": "a", "inputSchema": {} }), json!({ "name": "b" }));
    let some = run(&mut on_canned(&[json!({ "tools": [bad, good] })], &["list"]));
    assert_eq!((some.code, some.stdout.lines().last().map(str::trim)), (0, Some("a")));
    let none = run(&mut on_canned(&[json!({ "tools": [bad] })], &["list"]));
    assert_eq!((none.code, &*none.stdout), (1, ""));
    for outcome in [some, none] {
        let cause = "the tool `b` cannot be read: missing field `inputSchema`";
        assert!(outcome.stderr.contains(cause), "{outcome:?}");
    }
}

#[test]
fn a_list_as_json_has_all_pages_and_unknown_members() {
    let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" }, "x": 1 });
    let pages = [
        json!({ "tools": [tool("a")], "nextCursor": "again", "y": 2 }),
        json!({ "tools": [tool("b")], "nextCursor": "again" }),
    ];
    let listed = run(&mut on_canned(&pages, &["--json", "list"]));
    assert_eq!(listed.json(), json!({ "tools": [tool("a"), tool("b")], "y": 2 }));
}

#[test]
fn each_action_works_on_each_transport() {
    let (_server, address) = listen(example("calculator").args(["--http", "0"]));
    let (program, mcp, sse) =
        (path("calculator"), format!("http://{address}/mcp"), format!("http://{address}/sse"));
    for target in [["--", program.to_str().unwrap()], ["--url", &mcp], ["--url", &sse]] {
        let output = |args: &[&str]| {
            let outcome = run(tenon(args).args(target));
            assert_eq!((outcome.code, &*outcome.stderr), (0, ""), "{target:?}");
            outcome
        };
        assert_eq!(output(&["call", "add", "{\"a\": 1,\n\"b\": 2}"]).stdout, "3");
        let prompt = output(&["prompt", "solve", r#"{"problem": "Why?"}"#]).stdout;
        assert!(prompt.starts_with("user: Solve") && prompt.ends_with("\n\nWhy?"), "{prompt}");
        let read = output(&["read", "dynamic://server/current_time", "--json"]).json();
        assert_eq!(read["contents"][0]["mimeType"], "text/plain");
    }
}

#[test]
fn failures_exit_with_1_and_mistakes_with_2() {
    let failed =
        run(&mut on("calculator", &["--json", "call", "calculate", r#"{"expression": "1/0"}"#]));
    assert_eq!((failed.code, &failed.json()["isError"]), (1, &json!(true)));
    for (args, code, cause) in [
        (&["--json", "call", "ad"][..], 1, "Unknown tool `ad`. The nearest is `add`."),
        (&["read", "no://where"], 1, "no://where"),
        (&["call", "add", "[1]"], 2, "the arguments are not a JSON object"),
        (&["list", "toys"], 2, "possible values: tools, resources"),
        (&["list", "--url", "http://127.0.0.1:1"], 2, "cannot be used with"),
    ] {
        let outcome = run(&mut on("calculator", args));
        assert_eq!((outcome.code, &*outcome.stdout), (code, ""));
        assert!(outcome.stderr.contains(cause), "{outcome:?}");
    }
    let header = run(&mut tenon(&["list", "--url", "http://127.0.0.1:1", "--header", "s3cret"]));
    assert!(header.code == 2 && !header.stderr.contains("s3cret"), "{header:?}");
}

#[test]
fn a_servers_text_cannot_steer_the_terminal() {
    let text = "a\u{1b}[2J\u{9b}\r\u{202e}\tb\r\nc";
    let call = [json!({ "content": [{ "type": "text", "text": text }] })];
    let shown = run(&mut on_canned(&call, &["call", "t"]));
    assert_eq!(shown.stdout, "a\\u{1b}[2J\\u{9b}\\r\\u{202e}\tb\nc");
    let as_json = run(&mut on_canned(&call, &["--json", "call", "t"]));
    assert!(as_json.stdout.is_ascii());
    assert_eq!(as_json.json(), call[0]);

    let list = [json!({ "tools": [{ "name": text, "inputSchema": {} }] })];
    for action in ["list", "doctor"] {
        let shown = run(&mut on_canned(&list, &[action])).stdout;
        assert!(shown.contains(r"a\u{1b}[2J\u{9b}\r\u{202e}\tb\r\nc"), "{shown}");
        assert!(shown.chars().all(|character| matches!(character, '\n' | ' '..='~')), "{shown}");
    }
}

#[test]
fn an_interrupted_call_is_cancelled_at_the_server() {
    let (server, address) = listen(fixture("").args(["--http", "0"]));
    // On this revision a call outlives its connection.
    let args = ["call", "hold_cancelled", "--revision", "2025-11-25", "--url"];
    let client = Host::start(tenon(&args).arg(format!("http://{address}/mcp")));
    server.stderr.wait_for("waiting");
    client.signal(Signal::INT);
    assert_eq!(finish(client).code, 130);
    server.stderr.wait_for("holding");
}

//! What `doctor` says.

use serde_json::json;

use super::*;
use crate::web::listen;

#[test]
fn a_healthy_server_has_no_findings() {
    let outcome = run(&mut on("calculator", &["doctor"]));
    let expected = "\
ok       calculator 0.2.0 connects on revision 2026-07-28. Tools: 2.
context  The tool list takes roughly 111 tokens, 0.1% of a context of 200000.
         The largest: calculate (71), add (40).
ok       Nothing is known to break a host.";
    assert_eq!((outcome.code, &*outcome.stdout), (0, expected));
}

#[test]
fn it_says_how_much_context_the_tools_take_and_which_take_most() {
    // Without its description, each of these has 46 bytes.
    let tool = |name, bytes: usize| {
        let description = "x".repeat(bytes - 46);
        json!({ "name": name, "description": description, "inputSchema": {}, "title": "Unseen" })
    };
    let list = [json!({ "tools": [tool("a", 400), tool("b", 120_000), tool("c", 800)] })];
    let shown = run(&mut on_canned(&list, &["doctor"])).stdout;
    assert!(shown.contains("roughly 30300 tokens, 15.2% of a context of 200000."), "{shown}");
    assert!(shown.contains("The largest: b (30000), c (200), a (100)."), "{shown}");
    assert!(shown.contains("`--tool-search` shorten it"), "{shown}");
    let report = run(&mut on_canned(&list, &["doctor", "--json"])).json();
    assert_eq!(report["context"]["largest"][0], json!({ "name": "b", "tokens": 30_000 }));
}

#[test]
fn it_finds_the_warnings_that_a_server_logs_at_its_start() {
    let report = run(&mut on("host-fixture", &["--json", "doctor"])).json();
    let mut found = Vec::new();
    for warning in report["warnings"].as_array().unwrap() {
        for kind in ["tool", "prompt"] {
            let names = warning[format!("{kind}s")].as_array().unwrap().iter();
            let message = warning["message"].as_str().unwrap();
            found.extend(
                names.map(|name| format!("{kind} `{}`: {message}", name.as_str().unwrap())),
            );
        }
    }
    let log = Host::start(&mut example("host-fixture")).finish();
    let logged: Vec<_> =
        log.iter().filter_map(|line| Some(line.split_once("server: ")?.1)).collect();
    assert_eq!(found, logged);
    let subjects: Vec<_> = found.iter().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    assert_eq!(
        subjects,
        ["tool `files.read`", "tool `awkward`", "tool `awkward`", "prompt `repeat`"]
    );
}

#[test]
fn it_says_why_a_server_does_not_connect() {
    let (_server, address) = listen(example("minimal").args(["--http", "0"]));
    let doctor = |args: &[&str]| tenon(&[&["doctor"], args].concat());
    let (mut noisy, mut future) =
        (doctor(&["--", "sh", "-c", "echo Hello; exec \"$0\""]), on_canned(&[], &["doctor"]));
    noisy.arg(path("minimal"));
    future.env("REVISION", "2999-01-01");
    let url = format!("http://{address}/mcp");
    for (mut command, cause) in [
        (
            doctor(&["--", "no-such-server"]),
            "cannot start `no-such-server`: there is no such command; give its whole path",
        ),
        (doctor(&["--", "sh server.sh"]), "no shell splits it"),
        (
            doctor(&["--", "sh", "-c", "echo no key >&2; exit 3"]),
            "exit status: 3; its stderr ends with \"no key\"",
        ),
        (
            doctor(&["--timeout", "1", "--", "sh", "-c", "cat 3>&1 >/dev/null"]),
            "no answer within 1s",
        ),
        (noisy, "no message to stdout, such as `Hello`"),
        (future, "versions do not match: The server speaks 2999-01-01"),
        (doctor(&["--url", &format!("{url}x")]), "HTTP 404"),
        (doctor(&["--url", &url, "--header", "Origin: https://example.com"]), "HTTP 403"),
        (
            on_canned(&[json!({ "tools": [{ "name": "t" }] })], &["doctor"]),
            "`t` is not valid: missing field `inputSchema`",
        ),
    ] {
        let outcome = run(&mut command);
        assert!(outcome.code == 1 && outcome.stdout.contains(cause), "{cause}: {outcome:?}");
        let has_connected = !outcome.stdout.contains("It does not connect");
        assert_eq!(
            outcome.stderr.contains("the server has a problem"),
            has_connected,
            "{outcome:?}"
        );
    }
}

#[test]
fn it_names_the_host_that_each_schema_breaks() {
    let with = |argument| json!({ "type": "object", "properties": { "a": argument } });
    let plain = || with(json!({ "type": "string" }));
    let adding = |key: &str, value| {
        let mut schema = plain();
        schema[key] = value;
        schema
    };
    let null = json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] });
    let rows: [(&str, Value, &[&str]); 17] = [
        ("plain", plain(), &[]),
        (
            "keywords_as_names",
            json!({ "type": "object", "properties": { "const": { "type": "string" } } }),
            &[],
        ),
        ("a name", plain(), &["Anthropic and OpenAI refuse others"]),
        ("no_type", json!({ "properties": {}, "required": [] }), &["TypeScript clients"]),
        ("no_properties", json!({ "type": "object" }), &["OpenAI and LM Studio"]),
        (
            "root_union",
            adding("oneOf", json!([{ "required": ["a"] }])),
            &["Anthropic and OpenAI refuse that"],
        ),
        (
            "dialect",
            adding("$schema", json!("http://json-schema.org/draft-07/schema#")),
            &["dialect"],
        ),
        ("closed", adding("additionalProperties", json!(false)), &["n8n"]),
        ("null", with(null), &["can be null. Gemini"]),
        ("nullable", with(json!({ "type": "string", "nullable": true })), &["can be null. Gemini"]),
        ("types", with(json!({ "type": ["string", "number"] })), &["list of types. Gemini"]),
        ("constant", adding("definitions", json!({ "b": { "const": 1 } })), &["`const`. Gemini"]),
        (
            "tuple",
            with(json!({ "type": "array", "items": [{ "type": "string" }] })),
            &["VS Code throws"],
        ),
        ("format", with(json!({ "type": "integer", "format": "uint32" })), &["Ajv"]),
        ("reference", with(json!({ "$ref": "#" })), &["Copilot CLI"]),
        ("anything", with(json!(true)), &["strict mode", "Claude Code drops"]),
        (
            "header",
            with(json!({ "type": "string", "x-mcp-header": "a b" })),
            &["Clients over HTTP"],
        ),
    ];
    let mut tools: Vec<_> = rows
        .iter()
        .map(|(name, schema, _)| json!({ "name": name, "inputSchema": schema }))
        .collect();
    tools.push(
        json!({ "name": "output", "inputSchema": plain(), "outputSchema": { "type": "string" } }),
    );
    let outcome = run(&mut on_canned(&[json!({ "tools": tools })], &["--json", "doctor"]));
    assert_eq!(outcome.code, 0, "{outcome:?}");

    let report = outcome.json();
    let expected = rows.iter().map(|(name, _, hosts)| (*name, *hosts));
    for (name, hosts) in expected.chain([("output", &["`outputSchema`"][..])]) {
        let is_about_it =
            |warning: &&Value| warning["tools"].as_array().unwrap().contains(&json!(name));
        let warnings = report["warnings"].as_array().unwrap().iter().filter(is_about_it);
        let messages: Vec<_> =
            warnings.map(|warning| warning["message"].as_str().unwrap()).collect();
        let is_named = |host: &&str| messages.iter().any(|message| message.contains(host));
        assert!(
            messages.len() == hosts.len() && hosts.iter().all(is_named),
            "{name}: {messages:?}"
        );
    }
}

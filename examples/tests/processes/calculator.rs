//! The `calculator` example.

use std::time::{Duration, SystemTime};

use mcp_core::serde_json::{Value, json};

use crate::host::*;

fn calculator() -> Host {
    Host::start(&mut example("calculator"))
}

fn outcome(reply: &Value) -> Result<&str, &str> {
    if reply["result"]["isError"] == true { Err(text(reply)) } else { Ok(text(reply)) }
}

fn nested(depth: usize) -> String {
    format!("{}7{}", "(".repeat(depth), ")".repeat(depth))
}

#[test]
fn an_expression_gives_the_bare_number() {
    let mut host = calculator();
    for (expression, value) in [
        ("10 * 2 + 3", "23"),
        ("(15 - 3) * 4", "48"),
        ("2 + 3 * 4 - 6 / 2", "11"),
        ("10 - 4 - 3", "3"),
        ("64 / 4 / 2", "8"),
        ("7/2", "3.5"),
        ("-(2 + 3) * -2", "10"),
        ("+1 - -1", "2"),
        ("0 * -1", "0"),
        (".5 + 2. + 0.25", "2.75"),
        ("1.5e3 / -2", "-750"),
        ("25E-2+1e+1", "10.25"),
        (" \t1 +\n1 ", "2"),
        (&nested(100), "7"),
        (&format!("{}1", "-".repeat(100_000)), "1"),
        (&format!("{}0", "1+".repeat(100_000)), "100000"),
    ] {
        let reply = host.call("calculate", json!({ "expression": expression }));
        assert_eq!(outcome(&reply), Ok(value), "{expression:.40}");
        assert_eq!(reply["result"].get("structuredContent"), None);
    }
}

#[test]
fn a_bad_expression_is_a_tool_error_that_says_where_and_why() {
    let mut host = calculator();
    let malformed = "malformed number, expected one such as `12`, `0.5` or `1e-3`";
    for (expression, position, cause) in [
        ("", 1, "expected a number or `(`, found the end"),
        ("2 +", 4, "expected a number or `(`, found the end"),
        ("2 ** 3", 4, "expected a number or `(`, found `*`"),
        ("()", 2, "expected a number or `(`, found `)`"),
        ("inf", 1, "expected a number or `(`, found `i`"),
        ("2 3", 3, "expected an operator, found `3`"),
        ("1)", 2, "expected an operator, found `)`"),
        ("\u{a0}2 × 3", 4, "expected an operator, found `×`"),
        ("(1 + 2", 7, "expected an operator or `)`, found the end"),
        ("1 + 1.2.3", 5, malformed),
        ("1e", 1, malformed),
        ("1 / 0", 3, "division by zero"),
        ("1 + 0 / (2 - 2)", 7, "division by zero"),
        ("1e308 * 10", 7, "overflow, the result is too large for a 64-bit float"),
        ("1 / 1e999", 5, "overflow, the number is too large for a 64-bit float"),
        (&nested(101), 101, "parentheses nest deeper than 100 levels"),
        (&nested(1_000_000), 101, "parentheses nest deeper than 100 levels"),
    ] {
        let reply = host.call("calculate", json!({ "expression": expression }));
        let expected = format!("Error at position {position}: {cause}.");
        assert_eq!(outcome(&reply), Err(&*expected), "{expression:.40}");
    }
}

#[test]
fn add_gives_the_sum_or_reports_overflow() {
    let mut host = calculator();
    let overflow = Err("Overflow: the sum is too large for a 64-bit float.");
    for (a, b, sum) in [(2.0, 3.0, Ok("5")), (0.5, -2.0, Ok("-1.5")), (1e308, 1e308, overflow)] {
        assert_eq!(outcome(&host.call("add", json!({ "a": a, "b": b }))), sum);
    }
}

#[test]
fn the_structs_field_is_the_input_schema() {
    let reply = calculator().ask(&request(1, "tools/list", json!({})));
    let tools = reply["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), ["calculate", "add"]);
    assert_eq!(tools[0]["description"], "Evaluates an arithmetic expression.");
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["expression"]));
    assert_eq!(tools[0]["inputSchema"]["properties"]["expression"]["type"], "string");
}

#[test]
fn the_resource_is_the_current_time() {
    let (mut host, uri) = (calculator(), "dynamic://server/current_time");
    let listed = host.ask(&request(1, "resources/list", json!({})));
    assert_eq!(listed["result"]["resources"][0]["uri"], uri);

    let earliest = SystemTime::now() - Duration::from_secs(1);
    let read = host.ask(&request(2, "resources/read", json!({ "uri": uri })));
    let contents = &read["result"]["contents"];
    let time = contents[0]["text"].as_str().unwrap();
    assert_eq!(*contents, json!([{ "uri": uri, "mimeType": "text/plain", "text": time }]));
    assert!((earliest..=SystemTime::now()).contains(&humantime::parse_rfc3339(time).unwrap()));
}

#[test]
fn the_prompt_carries_the_problem() {
    let mut host = calculator();
    let listed = host.ask(&request(1, "prompts/list", json!({})));
    assert_eq!(
        listed["result"]["prompts"][0]["arguments"],
        json!([{ "name": "problem", "description": "The problem, in plain words.", "required": true }])
    );

    let params = json!({ "name": "solve", "arguments": { "problem": "Half of 12?" } });
    let text =
        "Solve this step by step, and use the `calculate` tool for all arithmetic:\n\nHalf of 12?";
    assert_eq!(
        host.ask(&request(2, "prompts/get", params))["result"]["messages"],
        json!([{ "role": "user", "content": { "type": "text", "text": text } }])
    );
}

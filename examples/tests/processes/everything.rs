//! The `everything` example, where the conformance suite does not look.

use mcp_core::serde_json::{Value, json};

use crate::host::{Host, example, request_from, text};

#[test]
#[cfg_attr(not(feature = "jsonschema"), ignore = "needs `--features jsonschema`")]
fn processes_that_share_a_key_take_turns_at_the_rounds_of_one_call() {
    let start =
        |digit: &str| Host::start(example("everything").env("MCP_STATE_KEY", digit.repeat(64)));
    let round = |host: &mut Host, before: &Value, key: &str, content: Value| {
        let params = json!({
            "name": "test_input_required_result_multi_round",
            "requestState": before["result"]["requestState"],
            "inputResponses": { key: { "action": "accept", "content": content } },
        });
        host.ask(&request_from(json!({ "elicitation": {} }), 1, "tools/call", params))
    };
    let [mut one, mut other, mut stranger] = ["a", "a", "b"].map(start);
    let first = round(&mut one, &Value::Null, "unasked", json!({}));
    let second = round(&mut other, &first, "step1", json!({ "name": "Ada" }));
    let third = |host| round(host, &second, "step2", json!({ "color": "teal" }));
    assert_eq!(third(&mut stranger)["error"]["code"], -32602);
    assert_eq!(text(&third(&mut one)), "Ada likes teal.");
}

#[test]
#[cfg_attr(not(feature = "jsonschema"), ignore = "needs `--features jsonschema`")]
fn a_supplied_schema_is_enforced_and_its_branches_are_not_taken_for_arguments() {
    let mut host = Host::start(&mut example("everything"));
    for (contact, is_refused) in [
        (json!({ "contactMethod": "phone", "phone": "1" }), false),
        (json!({ "contactMethod": "phone", "email": "a@example.com" }), true),
        (json!({ "email": "a@example.com", "address": { "city": [] } }), true),
    ] {
        let reply = host.call("json_schema_2020_12_tool", contact);
        assert_eq!(reply["result"]["isError"] == true, is_refused, "{}", text(&reply));
    }
    let log = host.finish();
    let warnings: Vec<_> = log.iter().filter(|line| line.contains("json_schema")).collect();
    let causes = ["at the root", "names a dialect", "need `$ref`", "`additionalProperties"];
    assert_eq!(warnings.len(), causes.len(), "{warnings:?}");
    for (warning, cause) in warnings.iter().zip(causes) {
        assert!(warning.contains(cause), "{warning}");
    }
}

//! The arguments that hosts add to a call.

use std::collections::BTreeMap;

use super::*;
use crate::fixtures::Point;

#[data]
#[serde(deny_unknown_fields)]
struct Closed {
    n: u8,
    session: Option<String>,
    wait: Option<bool>,
}

#[tokio::test]
async fn they_cause_no_refusal() {
    let supplied = json!({
        "type": "object",
        "properties": { "n": { "type": "integer" } },
        "additionalProperties": false,
    });
    let specs = [
        taking::<Closed>(),
        taking::<Closed>().strict(),
        ToolSpec::new("t").input_schema(supplied),
    ];
    for spec in specs {
        for mut arguments in [
            json!({ "wait_for_previous": true }),
            json!({ "toolCallId": "c" }),
            json!({ "sessionId": "s" }),
            json!({ "action": "sendMessage" }),
            json!({ "toolCallId": "c", "sessionId": "s", "action": "a", "chatInput": "Hi" }),
            json!({ "random_string": "dummy" }),
        ] {
            arguments["n"] = 1.into();
            assert_eq!(called(spec.clone(), arguments).await, r#"{"n":1}"#);
        }
    }
}

#[tokio::test]
async fn what_the_model_has_written_is_still_refused() {
    #[data]
    struct Resume {
        session_id: Option<String>,
        #[arg(max_length = 1)]
        action: Option<String>,
    }
    let unknown = |key| format!("`{key}`: unknown; allowed: `n`, `session`, `wait`");
    let rows = [
        (taking::<Closed>(), json!({ "n": 1, "toolCallId": "c", "force": true }), unknown("force")),
        (taking::<Closed>(), json!({ "n": 1, "action": "delete" }), unknown("action")),
        (
            taking::<One<Closed>>(),
            json!({ "v": { "n": 1, "toolCallId": "c" } }),
            unknown("v.toolCallId"),
        ),
        (
            taking::<Resume>(),
            json!({ "sessionId": "s" }),
            "`sessionId`: unknown; did you mean `session_id`?".to_owned(),
        ),
        (taking::<Resume>(), json!({ "sessionId": "s", "toolCallId": "c" }), "{}".to_owned()),
        (
            taking::<Resume>(),
            json!({ "action": "long", "toolCallId": "c" }),
            r#"`action`: expected a string (at most 1 character), got "long""#.to_owned(),
        ),
    ];
    for (spec, arguments, expected) in rows {
        assert_eq!(called(spec, arguments).await, expected);
    }
}

#[tokio::test]
async fn a_map_keeps_those_that_fit_it() {
    let (text, point) = (json!({ "sessionId": "s" }), json!({ "a": { "x": 1, "y": 2 } }));
    assert_eq!(called(taking::<BTreeMap<String, String>>(), text.clone()).await, text.to_string());
    let mut added = point.clone();
    added["wait_for_previous"] = true.into();
    assert_eq!(called(taking::<BTreeMap<String, Point>>(), added).await, point.to_string());
}

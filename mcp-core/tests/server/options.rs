//! Options that shape a function's arguments, and the less usual return types.

use std::collections::BTreeMap;

use mcp_core::{
    IntoToolResult, Revision,
    prelude::*,
    serde_json::{Value, json},
};

use crate::support::{Peer, outcome};

async fn start(router: Router) -> Peer {
    let server = Server::builder("options", "1").merge(router).build().unwrap();
    Peer::start(server, Revision::LATEST).await
}

async fn first_tool(peer: &mut Peer) -> Value {
    peer.result("tools/list", json!({})).await["tools"][0].take()
}

#[tokio::test]
async fn a_function_takes_serdes_options_for_its_arguments() {
    #[tool(deny_unknown_fields, rename_all = "camelCase")]
    async fn assign(
        issue_id: u32,
        _dry_run: Option<bool>,
        #[arg(rename = "to")] user_name: String,
    ) -> String {
        format!("{issue_id} {user_name}")
    }
    #[tool(deny_unknown_fields)]
    async fn nothing() {}
    #[tool(deny_unknown_fields)]
    async fn open_map(id: u8, #[arg(flatten)] rest: BTreeMap<String, u8>) -> usize {
        usize::from(id) + rest.len()
    }
    let mut peer = start(Router::new().tool::<assign>().tool::<nothing>().tool::<open_map>()).await;
    let schema = first_tool(&mut peer).await["inputSchema"].take();
    assert!(schema["properties"].as_object().unwrap().keys().eq(["issueId", "dryRun", "to"]));
    assert_eq!(outcome(&peer.call("assign", json!({ "issueId": 1, "to": "ada" })).await), "1 ada");
    assert_eq!(
        outcome(&peer.call("assign", json!({ "issueId": 1, "to": "ada", "notify": true })).await),
        "isError: Invalid arguments:\n- `notify`: unknown; allowed: `issueId`, `dryRun`, `to`"
    );
    assert_eq!(
        outcome(&peer.call("nothing", json!({ "a": 1 })).await),
        "isError: Invalid arguments:\n- `a`: unknown; allowed: none"
    );
    assert_eq!(outcome(&peer.call("open_map", json!({ "id": 1, "more": 2 })).await), "2");
}

#[tokio::test]
async fn an_id_travels_as_a_string_in_both_directions() {
    #[data]
    struct Linked {
        #[arg(as_string)]
        id: u64,
        #[arg(as_string)]
        parent: Option<i64>,
        #[arg(as_string)]
        others: Vec<u64>,
    }
    #[tool]
    async fn link(
        #[arg(as_string)] id: u64,
        #[arg(as_string)] parent: Option<i64>,
        #[arg(as_string, default)] others: Vec<u64>,
    ) -> Json<Linked> {
        Json(Linked { id, parent, others })
    }
    assert_eq!(Server::builder("ids", "1").tool::<link>().build().unwrap().warnings(), []);
    let mut peer = start(Router::new().tool::<link>()).await;
    let tool = first_tool(&mut peer).await;
    assert_eq!(tool["inputSchema"]["required"], json!(["id"]));
    assert_eq!(tool["outputSchema"]["properties"]["id"]["type"], "string");
    let all = json!({ "id": u64::MAX.to_string(), "parent": "-9007199254740993", "others": ["1"] });
    assert_eq!(peer.call("link", all.clone()).await["result"]["structuredContent"], all);
    let least = peer.call("link", json!({ "id": 7 })).await;
    assert_eq!(outcome(&least), r#"{"id":"7","parent":null,"others":[]}"#);
    for (id, problem) in [
        (json!(1_u64 << 53), "expected a string (a whole number in quotes, at least 0), got 9007"),
        (json!(-1), "expected a string (a whole number in quotes, at least 0), got \"-1\""),
        (json!("18446744073709551616"), "number too large to fit in target type"),
    ] {
        let said = outcome(&peer.call("link", json!({ "id": id })).await);
        assert!(
            said.starts_with(&format!("isError: Invalid arguments:\n- `id`: {problem}")),
            "{said}"
        );
    }
}

#[tokio::test]
async fn a_typed_result_keeps_its_schema_beside_an_image() {
    #[data]
    struct Chart {
        points: u8,
    }
    #[tool]
    async fn chart() -> Result<(Json<Chart>, Content)> {
        Ok((Json(Chart { points: 3 }), Content::image(b"png", "image/png")))
    }
    let mut peer = start(Router::new().tool::<chart>()).await;
    assert_eq!(first_tool(&mut peer).await["outputSchema"]["required"], json!(["points"]));
    let result = peer.call("chart", json!({})).await["result"].take();
    assert_eq!(result["structuredContent"], json!({ "points": 3 }));
    let image = json!({ "type": "image", "data": "cG5n", "mimeType": "image/png" });
    assert_eq!(result["content"], json!([{ "type": "text", "text": r#"{"points":3}"# }, image]));
}

#[test]
fn lists_options_and_values_are_text() {
    fn texts(value: impl IntoToolResult) -> Vec<String> {
        let blocks = value.into_tool_result().unwrap().content;
        blocks.iter().map(|block| block.as_text().unwrap().to_owned()).collect()
    }
    assert_eq!(texts(vec!["a".to_owned(), "b".to_owned()]), [r#"["a","b"]"#]);
    assert_eq!(texts(Vec::<String>::new()), ["[]"]);
    assert_eq!(texts(Some("a".to_owned())), ["a"]);
    assert_eq!(texts(None::<String>), [""; 0]);
    assert_eq!(texts(json!({ "a": 1 })), [r#"{"a":1}"#]);
}

#[tokio::test]
async fn a_wrong_date_and_time_gets_an_example() {
    #[tool]
    async fn remind(#[schemars(extend("format" = "date-time"))] at: String) -> String {
        at
    }
    let mut peer = start(Router::new().tool::<remind>()).await;
    assert_eq!(
        outcome(&peer.call("remind", json!({ "at": "2026-01-01T10:00:00" })).await),
        "isError: Invalid arguments:\n- `at`: expected a string (in date-time format, such as \"2026-01-31T09:30:00Z\"), got \"2026-01-01T10:00:00\""
    );
}

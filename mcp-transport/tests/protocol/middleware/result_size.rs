//! `ResultLimit`.

use mcp_core::{ServerBuilder, middleware::ResultLimit, model::CallToolResult, prelude::*};
use serde_json::{Value, json};

use crate::{fixtures::builder, live::*};

#[tool]
async fn give(blocks: Value) -> Result<CallToolResult> {
    Ok(serde_json::from_value(json!({ "content": blocks }))?)
}

#[data]
struct Page {
    text: String,
}

#[tool]
async fn page(text: String) -> Json<Page> {
    Json(Page { text })
}

#[tool(task, layer = ResultLimit::bytes(1000))]
async fn slow() -> String {
    "x".repeat(2000)
}

fn server(limit: usize) -> ServerBuilder {
    builder().tool::<give>().tool::<page>().tool::<slow>().layer(ResultLimit::bytes(limit))
}

fn note(limit: usize, cut: &str) -> String {
    format!(
        "[The call has run, but its result is over the limit of {limit} bytes. \
         Left out: {cut}. To see more, ask for less at a time.]"
    )
}

#[tokio::test(start_paused = true)]
async fn text_is_cut_between_characters_and_the_model_is_told() {
    let words = |text: &str| json!({ "type": "text", "text": text });
    let image = json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" });
    let told = |cut| words(&note(5, cut));
    for stage in stages() {
        let mut peer = stage.start(server(5)).await;
        for (blocks, expected) in [
            (json!([words("12345")]), json!([words("12345")])),
            (
                json!([words("ééé"), words("x")]),
                json!([words("éé"), told("the last 3 bytes of text")]),
            ),
            (
                json!([image, words("ok")]),
                json!([words("ok"), told("1 of the blocks that are not text")]),
            ),
        ] {
            let result = &peer.call("give", json!({ "blocks": blocks })).await["result"];
            assert_eq!(result["content"], expected);
            assert_ne!(result["isError"], true);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_structured_result_is_whole_or_an_error() {
    for stage in stateless() {
        let mut peer = stage.start(server(12)).await;
        let fits = &peer.call("page", json!({ "text": "a" })).await["result"];
        assert_eq!(fits["structuredContent"], json!({ "text": "a" }));
        let cut = &peer.call("page", json!({ "text": "abcd" })).await["result"];
        let told = note(12, "the last 3 bytes of text and the structured result of 15 bytes");
        assert_eq!(column(&cut["content"], "text"), [r#"{"text":"abc"#, &told]);
        assert_eq!((&cut["isError"], cut.get("structuredContent")), (&json!(true), None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tasks_result_is_cut_to_the_smallest_limit() {
    for stage in stateless() {
        let mut peer = stage.start(server(3)).await;
        let id = peer.task("slow", json!({})).await;
        let content = &peer.look(&id).await["result"]["result"]["content"];
        assert_eq!(column(content, "text"), ["xxx", &note(3, "the last 1997 bytes of text")]);
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_limits_the_model_is_told_once_and_of_the_whole_cut() {
    let stage = since(mcp_core::Revision::V2025_11_25).last().unwrap();
    for (outer, limit) in [(3, 3), (1000, 1000), (1010, 1000)] {
        let result = stage.start(server(outer)).await.call("slow", json!({})).await;
        let told = note(limit, &format!("the last {} bytes of text", 2000 - limit));
        assert_eq!(column(&result["result"]["content"], "text"), ["x".repeat(limit), told]);
    }
}

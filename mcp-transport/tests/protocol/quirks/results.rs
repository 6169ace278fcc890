//! Results that a host would misread.

use mcp_core::{Revision, prelude::*};
use serde_json::json;

use super::*;
use crate::{
    fixtures::Point,
    live::{Stage, since},
};

const GEMINI: &str = "gemini-cli-mcp-client";

#[tool]
async fn say(text: String, #[arg(default)] fails: bool) -> Result<String> {
    if fails { Err(Error::new(text)) } else { Ok(text) }
}

fn handshakes() -> impl Iterator<Item = Stage> {
    since(Revision::V2025_06_18).filter(|stage| !stage.is_stateless())
}

#[tokio::test(start_paused = true)]
async fn only_gemini_gets_a_text_that_is_json_as_structured_content() {
    let values = [
        ("5", json!(5)),
        ("0", json!(0)),
        ("false", json!(false)),
        ("null", json!(null)),
        (" 2024\n", json!(2024)),
        ("[1,\r\n2]", json!([1, 2])),
        (r#""a""#, json!("a")),
    ];
    for stage in handshakes() {
        let host = stage.host(builder().tool::<say>(), |_| {});
        let (mut gemini, mut other) = (host.named(GEMINI).peer().await, host.peer().await);
        let plain = |text| json!({ "content": [{ "type": "text", "text": text }] });
        for (text, value) in &values {
            let mut expected = plain(*text);
            assert_eq!(other.call("say", json!({ "text": text })).await["result"], expected);
            expected["structuredContent"] = json!({ "result": value });
            assert_eq!(gemini.call("say", json!({ "text": text })).await["result"], expected);
        }
        for text in ["", "five", "5 apples", "05", "[1,", r#" {"a":1}"#] {
            assert_eq!(gemini.call("say", json!({ "text": text })).await["result"], plain(text));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_that_gemini_would_parse_is_no_json() {
    for stage in handshakes() {
        let host = stage.host(builder().tool::<say>(), |_| {});
        for (client, text, expected) in [
            (GEMINI, "404", "Error: 404"),
            (GEMINI, r#"{"code":404}"#, r#"Error: {"code":404}"#),
            (GEMINI, "Not found.", "Not found."),
            ("peer", "404", "404"),
        ] {
            let mut peer = host.named(client).peer().await;
            assert_eq!(
                peer.call("say", json!({ "text": text, "fails": true })).await["result"],
                json!({ "content": [{ "type": "text", "text": expected }], "isError": true })
            );
        }
    }
}

#[tokio::test]
async fn an_option_is_wrapped_on_the_stateless_revision_too() {
    #[tool(name = "t")]
    async fn find(is_there: bool) -> Json<Option<Point>> {
        Json(is_there.then_some(Point { x: 1, y: 2 }))
    }
    let mut peer = Peer::start(builder().tool::<find>(), Revision::V2026_07_28).await;
    let schema = peer.result("tools/list", json!({})).await["tools"][0]["outputSchema"].take();
    assert_eq!(schema["required"], json!(["result"]));
    for (is_there, value) in [(true, json!({ "x": 1, "y": 2 })), (false, json!(null))] {
        let result = &peer.call("t", json!({ "is_there": is_there })).await["result"];
        assert_eq!(result["structuredContent"], json!({ "result": value }));
        assert!(jsonschema::is_valid(&schema, &result["structuredContent"]));
    }
}

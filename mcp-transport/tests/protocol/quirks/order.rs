//! Hosts show fields, choices and arguments in the order that they come.

use super::*;
use crate::live::{column, keys, since};

#[data]
enum Size {
    Small,
    /// For two.
    Medium,
    #[serde(alias = "Big")]
    Large,
    Huge,
}

#[data]
struct Place {
    zip: Option<String>,
    city: String,
}

#[data]
struct Order {
    street: String,
    #[arg(flatten)]
    place: Place,
    size: Size,
    amount: Option<u8>,
}

const FIELDS: [&str; 5] = ["street", "zip", "city", "size", "amount"];
const SIZES: [&str; 4] = ["Small", "Medium", "Large", "Huge"];

#[tokio::test]
async fn a_tool_lists_them_as_declared() {
    let tool = listed(taking::<Order>().output::<Json<Order>>()).await;
    for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
        assert_eq!(keys(&schema["properties"]), FIELDS);
        assert_eq!(schema["properties"]["size"]["enum"], json!(SIZES));
    }
}

#[tokio::test(start_paused = true)]
async fn so_does_a_form() {
    #[tool]
    async fn order(ask: &Ask) -> Result<bool> {
        Ok(ask.form::<Order>("Where to?").await?.accepted().is_some())
    }
    for stage in since(Revision::V2025_11_25) {
        let mut peer = stage.start(builder().tool::<order>()).await;
        let decline = |_: &Value| json!({ "action": "decline" });
        let talk = peer.talk("tools/call", json!({ "name": "order" }), decline).await;
        let fields = &talk.rounds[0][0]["params"]["requestedSchema"]["properties"];
        assert_eq!(keys(fields), FIELDS);
        assert_eq!(column(&fields["size"]["oneOf"], "const"), SIZES);
    }
}

#[tokio::test]
async fn so_does_a_prompt() {
    #[prompt]
    async fn translate(to: Option<String>, from: Option<String>, text: String) -> String {
        format!("{text} {from:?} {to:?}")
    }
    let mut peer = Peer::start(builder().prompt::<translate>(), Revision::V2026_07_28).await;
    let list = peer.result("prompts/list", json!({})).await;
    assert_eq!(column(&list["prompts"][0]["arguments"], "name"), ["to", "from", "text"]);
}

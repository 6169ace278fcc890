//! A form without fields, which a host could accept by itself.

use super::*;
use crate::live::{accept, since};

#[tool]
async fn confirm(ask: &Ask) -> Result<bool> {
    ask.confirm("Delete?").await
}

#[tool]
async fn typed_form(ask: &Ask) -> Result<bool> {
    #[data]
    #[serde(deny_unknown_fields)]
    struct Nothing {}
    Ok(ask.form::<Nothing>("Delete?").await?.accepted().is_some())
}

#[tool]
async fn supplied_form(ask: &Ask) -> Result<bool> {
    let answer = ask.form_with_schema("Delete?", json!({ "type": "object" })).await?;
    Ok(answer.accepted().is_some_and(|fields| fields.is_empty()))
}

#[tokio::test(start_paused = true)]
async fn it_gets_a_ticked_box_and_is_a_yes_only_while_that_stays_ticked() {
    let field = json!({ "type": "boolean", "title": "Confirm", "default": true });
    let answers = [
        (accept(json!({ "confirm": true })), "true"),
        (accept(json!({ "confirm": "true" })), "true"),
        (accept(json!({})), "true"),
        (json!({ "action": "accept" }), "true"),
        (accept(json!({ "confirm": false })), "false"),
        (accept(json!({ "confirm": "no" })), "false"),
        (json!({ "action": "decline", "content": { "confirm": true } }), "false"),
        (json!({ "action": "cancel" }), "false"),
    ];
    for stage in since(Revision::V2025_06_18) {
        let server = builder().tool::<confirm>().tool::<typed_form>().tool::<supplied_form>();
        let mut peer = stage.start(server).await;
        for tool in ["confirm", "typed_form", "supplied_form"] {
            for (answer, expected) in &answers {
                let talk =
                    peer.talk("tools/call", json!({ "name": tool }), |_| answer.clone()).await;
                assert_eq!(talk.said(), *expected, "{tool} {answer}");
                assert_eq!(
                    talk.rounds[0][0]["params"]["requestedSchema"],
                    json!({ "type": "object", "properties": { "confirm": field } })
                );
            }
        }
    }
}

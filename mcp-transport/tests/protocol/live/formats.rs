//! Version 1 of what outlives a process. Later versions of the library have to read these bytes.

use std::future::poll_fn;

use mcp_core::{
    Revision,
    backend::{Bus, Store},
    prelude::*,
};
use serde_json::{Value, json};

use super::{changes::NOTHING, replicas::*, *};
use crate::http::Way;

const STAGE: Stage = Stage { way: Way::Memory, revision: Revision::V2026_07_28 };

/// What `ada` got with the second question of `book`, with an expiry that is never reached. It
/// holds a price of 120, the progress, and her yes to the first question.
const STATE: &str = "\
    AXhQaG1M7YoqcFQSQqOigKE7nEwH4KARN2VrqfzBu0KeMOxaKhqBXGeWsV_KIGkSEUlmh7KCiS5BVGJ4X2EU-AgAOF\
    U8qzj-ks7frRMWO7VpgCpS_eXQHWEgnBX0F2E-Ljqmfkzb_6StRxpDX68LG3OVgBqVtW8FGgN0g65GereR9nns5deT\
    6Tz8h5TEj37R2iuRdPN3AfieysH7-nDDA787pPmntf1Z82OFXrnAq6g8J_OVDCDY3TbxkKhjmE7Ld4umUSe3kZN70L\
    sUt-Pu0oURSeuneLKsqpSO5ZoVm9_XkhlbqQ";

#[tool]
async fn book(ask: &Ask, progress: &Progress, room: u32) -> Result<String> {
    let price: u32 = ask.memo("price", async { Ok(0) }).await?;
    progress.report(1, 2);
    let is_wanted = ask.confirm("Book?").bind(&room).await?;
    let with_breakfast = ask.confirm("Breakfast?").key("breakfast").await?;
    progress.report(2, 2);
    Ok(format!("{price} {is_wanted} {with_breakfast}"))
}

#[tokio::test(start_paused = true)]
async fn a_sealed_state() {
    let key = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
    let server = Server::builder("hotel", "1").sealing_keys(key).tool::<book>();
    let mut peer = STAGE.host(server, |_| {}).caller("ada").peer().await;
    let params = json!({
        "name": "book",
        "arguments": { "room": 7 },
        "requestState": STATE,
        "inputResponses": { "breakfast": { "action": "decline" } },
        "_meta": { "progressToken": 1 },
    });
    let talk = peer.talk("tools/call", params, agree).await;
    assert_eq!((&*talk.said(), talk.rounds.len()), ("120 true false", 0));
    let progress = json!([{ "progressToken": 1, "progress": 2.0, "total": 2.0 }]);
    assert_eq!(json!(talk.notices("notifications/progress")), progress);
}

const ID: &str = "0123456789abcdef0123456789abcdef";
const ASKING: &str = r#"{"v":1,"data":{"owner":"ada","created":1700000000000,"updated":1700000001500,
    "expires":9000000000000,"lease":9000000000000,"ending":null,"message":"1 of 2",
    "questions":{"folders":{"method":"roots/list","params":{}}},"answers":{},"result":null,"error":null}}"#;

#[tokio::test(start_paused = true)]
async fn a_task_record() {
    let (memory, key, id) = (memory(), format!("task:{ID}"), json!(ID));
    let mut peer = replica(STAGE, &memory).await.host.caller("ada").peer().await;
    let put = async |record: &str| {
        let old = memory.get(&key).await.unwrap();
        assert!(
            memory
                .compare_and_set(&key, old.as_deref(), record.as_bytes(), seconds(60))
                .await
                .unwrap()
        );
    };
    put(ASKING).await;
    let mut task = peer.look(&id).await["result"].take();
    task.as_object_mut().unwrap().remove("_meta");
    let expected = json!({
        "resultType": "complete",
        "taskId": ID,
        "status": "input_required",
        "statusMessage": "1 of 2",
        "createdAt": "2023-11-14T22:13:20.000Z",
        "lastUpdatedAt": "2023-11-14T22:13:21.500Z",
        "ttlMs": 7_300_000_000_000_u64,
        "pollIntervalMs": 1000,
        "inputRequests": { "folders": { "method": "roots/list", "params": {} } },
    });
    assert_eq!(task, expected);

    let answers = json!({ "folders": { "roots": [] } });
    peer.update(&id, answers.clone()).await;
    let written: Value = serde_json::from_slice(&memory.get(&key).await.unwrap().unwrap()).unwrap();
    let mut expected: Value = serde_json::from_str(ASKING).unwrap();
    let data = &mut expected["data"];
    (data["questions"], data["answers"], data["updated"]) =
        (json!({}), answers, written["data"]["updated"].clone());
    assert_eq!(written, expected);

    for (record, expected) in [
        (
            r#"{"v":1,"data":{"owner":"ada","ending":"completed","result":{"content":[{"type":"text","text":"Done."}]}}}"#,
            "completed Done.",
        ),
        (
            r#"{"v":1,"data":{"owner":"ada","ending":"failed","error":{"code":7,"message":"No."}}}"#,
            "failed 7: No.",
        ),
        (r#"{"v":1,"data":{"owner":"ada","ending":"cancelled","added_later":true}}"#, "cancelled"),
        (
            r#"{"v":1,"data":{"owner":"ada","server":"tenon-mcp-transport","ending":"cancelled"}}"#,
            "cancelled",
        ),
        (
            r#"{"v":1,"data":{"owner":"ada","server":"another","ending":"cancelled"}}"#,
            "-32602: There is no task `0123456789abcdef0123456789abcdef`. It may have expired.",
        ),
        (
            r#"{"v":1,"data":{"owner":"ada","scopes":["write"],"ending":"cancelled"}}"#,
            "-31002: This needs credentials with the scopes `write`.",
        ),
        (
            r#"{"v":2,"data":{"owner":"ada"}}"#,
            "-31000: The server's shared store is unavailable. Try again later.",
        ),
    ] {
        put(record).await;
        assert_eq!(peer.status(&id).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bus_message() {
    let memory = memory();
    let Replica { host, catalog, .. } = replica(STAGE, &memory).await;
    let mut peer = host.caller("ada").peer().await;
    peer.listen(&["note://1"]).await;
    for (message, heard) in [
        (r#"{"v":1,"data":["other",{"changed":"tools"}]}"#, &["tools"][..]),
        (r#"{"v":1,"data":["other",{"changed":"prompts"}]}"#, &["prompts"]),
        (r#"{"v":2,"data":["other",{"changed":"tools"}]}"#, &NOTHING),
        ("not JSON", &NOTHING),
        (
            r#"{"v":1,"data":["other",{"changed":"tools"}],"server":"tenon-mcp-transport"}"#,
            &["tools"],
        ),
        (r#"{"v":1,"data":["other",{"changed":"tools"}],"server":"another"}"#, &NOTHING),
        (
            r#"{"v":1,"data":["other",{"changed_for":[{"resource":"note://1"},"ada"]}]}"#,
            &["note://1"],
        ),
        (r#"{"v":1,"data":["other",{"changed_for":["resources",null]}]}"#, &NOTHING),
        (r#"{"v":1,"data":["other","refresh"]}"#, &["tools", "resources", "prompts", "note://1"]),
    ] {
        memory.publish(message.as_bytes()).await.unwrap();
        assert_eq!(peer.heard().await, heard, "{message}");
    }

    let mut messages = memory.subscribe().await.unwrap();
    catalog.only_for(&Caller::new("bo")).list_changed(List::Resources);
    let sent = poll_fn(|cx| messages.as_mut().poll_next(cx)).await.unwrap();
    let sent: Value = serde_json::from_slice(&sent).unwrap();
    let data = json!([text(&sent["data"][0]), { "changed_for": ["resources", "bo"] }]);
    assert_eq!(sent, json!({ "v": 1, "data": data, "server": "tenon-mcp-transport" }));
}

#[tokio::test(start_paused = true)]
async fn a_tasks_change_goes_to_the_replicas_that_its_record_names_or_else_to_all() {
    let addressed = ASKING.replace(r#""owner""#, r#""runner":"r","listeners":["l"],"owner""#);
    for (record, expected) in [(ASKING, [true; 3]), (&addressed, [true, true, false])] {
        let memory = memory();
        memory
            .compare_and_set(&format!("task:{ID}"), None, record.as_bytes(), seconds(60))
            .await
            .unwrap();
        let mut peer = replica(STAGE, &memory).await.host.caller("ada").peer().await;
        let mut streams = Vec::new();
        for address in ["r", "l", "bystander"] {
            streams.push(memory.subscribe_as(address).await.unwrap());
        }
        peer.update(&json!(ID), json!({ "folders": { "roots": [] } })).await;
        for (stream, is_told) in streams.iter_mut().zip(expected) {
            let sent =
                tokio::time::timeout(seconds(1), poll_fn(|cx| stream.as_mut().poll_next(cx))).await;
            let sent = sent.ok().map(|sent| {
                serde_json::from_slice::<Value>(&sent.unwrap()).unwrap()["data"][1].take()
            });
            assert_eq!(sent, is_told.then(|| json!({ "changed": { "task": ID } })));
        }
    }
}

//! A note is deleted only on the user's yes to that very note.

use super::*;
use crate::host::{request_from, text};

const NOTES: [(&str, &str); 2] = [("Bread", ""), ("Rolls", "")];

/// One stateless round, which answers the question in `before` with `action`.
fn round(host: &mut Host, capabilities: Value, id: u64, before: &Value, action: &str) -> Value {
    let params = json!({
        "name": "delete",
        "arguments": { "id": id },
        "requestState": before["result"]["requestState"],
        "inputResponses": { "question": { "action": action } },
    });
    host.ask(&request_from(capabilities, 1, "tools/call", params))
}

fn forms() -> Value {
    json!({ "elicitation": {} })
}

fn question(reply: &Value) -> &Value {
    &reply["result"]["inputRequests"]["question"]["params"]["message"]
}

fn delete_in_session(host: &mut Host) -> Value {
    host.ask(&in_session("tools/call", json!({ "name": "delete", "arguments": { "id": 1 } })))
}

#[test]
fn only_a_yes_deletes_in_either_era() {
    let kept = "The user did not confirm, so note 1 was kept.";
    for (action, words, left) in [
        ("decline", kept, json!([2, 1])),
        ("cancel", kept, json!([2, 1])),
        ("accept", "Deleted note 1.", json!([2])),
    ] {
        let mut host = with_notes(NOTES);
        // An answer that comes before its question does not count.
        let asked = round(&mut host, forms(), 1, &Value::Null, "accept");
        assert_eq!(question(&asked), "Delete note 1, “Bread”?");
        assert_eq!(text(&round(&mut host, forms(), 1, &asked, action)), words);
        assert_eq!(host.found(""), left);

        let mut host = with_notes(NOTES);
        host.shake_hands("2025-11-25", forms());
        let asked = delete_in_session(&mut host);
        assert_eq!(asked["params"]["message"], "Delete note 1, “Bread”?");
        let answer = json!({ "jsonrpc": "2.0", "id": asked["id"], "result": { "action": action } });
        assert_eq!(text(&host.reply(&format!("{answer}\n"))), words);
        assert_eq!(host.found(""), left);
    }
}

#[test]
fn a_client_that_cannot_be_asked_never_deletes_a_note() {
    let only_urls = json!({ "elicitation": { "url": {} } });
    let mut host = with_notes(NOTES);
    let asked = round(&mut host, forms(), 1, &Value::Null, "accept");
    for capabilities in [json!({}), only_urls.clone()] {
        for before in [&Value::Null, &asked] {
            let reply = round(&mut host, capabilities.clone(), 1, before, "accept");
            assert_eq!(reply["error"]["code"], -32021, "{reply}");
        }
    }
    assert_eq!(host.found(""), json!([2, 1]));

    for (revision, capabilities) in
        [("2025-11-25", json!({})), ("2025-11-25", only_urls), ("2025-03-26", forms())]
    {
        let mut host = with_notes(NOTES);
        host.shake_hands(revision, capabilities);
        let reply = delete_in_session(&mut host);
        assert_eq!(reply["result"]["isError"], true);
        assert!(text(&reply).contains("can show the user a form"), "{reply}");
        assert_eq!(host.found(""), json!([2, 1]));
    }
}

#[test]
fn a_yes_counts_neither_for_another_note_nor_for_one_that_has_changed() {
    let mut host = with_notes(NOTES);
    let asked = round(&mut host, forms(), 1, &Value::Null, "accept");
    assert_eq!(round(&mut host, forms(), 2, &asked, "accept")["error"]["code"], -32602);

    host.structured("update", json!({ "id": 1, "body": "Now it matters." }));
    let again = round(&mut host, forms(), 1, &asked, "accept");
    assert_eq!(question(&again), question(&asked));
    assert_eq!(host.found(""), json!([2, 1]));
    assert_eq!(text(&round(&mut host, forms(), 1, &again, "accept")), "Deleted note 1.");
    assert_eq!(host.found("matters"), json!([]));
}

#[test]
fn the_id_of_a_deleted_note_is_not_used_again() {
    let mut host = with_notes(NOTES);
    let asked = round(&mut host, forms(), 2, &Value::Null, "accept");
    assert_eq!(text(&round(&mut host, forms(), 2, &asked, "accept")), "Deleted note 2.");
    assert_eq!(host.structured("create", json!({ "title": "Rolls" }))["id"], 3);
}

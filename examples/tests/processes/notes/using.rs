//! Writing, finding and watching notes.

use super::*;
use crate::host::text;

#[test]
fn a_note_is_written_changed_and_read_as_a_result_and_as_a_resource() {
    let mut host = with_notes([("Bread", "Flour")]);
    let changed = host.structured("update", json!({ "id": 1, "body": "Rye\n'); --\0." }));
    let wanted = json!({
        "id": 1, "title": "Bread", "body": "Rye\n'); --\0.", "revision": 2,
        "updated": changed["updated"],
    });
    assert_eq!([&changed, &host.structured("read", json!({ "id": 1 }))], [&wanted; 2]);
    humantime::parse_rfc3339(changed["updated"].as_str().unwrap()).unwrap();
    assert_eq!([host.found("flour"), host.found("rye")], [json!([]), json!([1])]);

    let mut read = |uri| host.ask(&request(1, "resources/read", json!({ "uri": uri })));
    let text = "# Bread\n\nRye\n'); --\0.";
    let contents = json!([{ "uri": "note://1", "mimeType": "text/markdown", "text": text }]);
    assert_eq!(read("note://1")["result"]["contents"], contents);
    for uri in ["note://2", "note://one"] {
        assert_eq!(read(uri)["error"]["code"], -32602);
    }
    assert_eq!(host.finish(), [""; 0], "no schema draws a warning");
}

#[test]
fn a_bad_call_says_what_is_wrong() {
    let mut host = with_notes([("Bread", "")]);
    for (tool, arguments, words) in [
        ("create", json!({ "title": "two\nlines" }), "title"),
        ("create", json!({ "title": "Long", "body": "x".repeat(100_001) }), "body"),
        ("update", json!({ "id": 1 }), "Give a new `title`"),
        ("update", json!({ "id": 2, "body": "" }), "There is no note 2."),
        ("read", json!({ "id": -1 }), "There is no note -1."),
        ("delete", json!({ "id": 2 }), "There is no note 2."),
    ] {
        let reply = host.call(tool, arguments);
        assert!(reply["result"]["isError"] == true && text(&reply).contains(words), "{reply}");
    }
    assert_eq!(host.found(""), json!([1]));
}

#[test]
fn a_search_takes_any_text_as_words() {
    let mut host = with_notes([
        ("Shopping", "Bread, or rolls from the café near O'Brien's"),
        ("Bread", "Flour and water"),
        ("Title", "NOT a \"quote\""),
    ]);
    for (query, ids) in [
        (" ", json!([3, 2, 1])),
        ("bread", json!([2, 1])),
        ("BRE  flo", json!([2])),
        ("cafe o'brien", json!([1])),
        ("bread - water", json!([2])),
        ("bread\0water", json!([2])),
        ("bread OR", json!([1])),
        ("flour OR rolls", json!([])),
        ("NOT", json!([3])),
        ("title:bread", json!([])),
        ("NEAR(flour water)", json!([])),
        ("\"quote", json!([3])),
        ("flour\" OR \"rolls", json!([])),
        ("^water", json!([2])),
        ("* % \" (", json!([])),
        ("'; DROP TABLE notes; --", json!([])),
    ] {
        assert_eq!(host.found(query), ids, "{query:?}");
    }
    let best = json!({ "notes": [{ "id": 2, "title": "Bread", "excerpt": "Flour and water" }] });
    assert_eq!(host.structured("search", json!({ "query": "bread", "limit": 1 })), best);
}

#[test]
fn notes_are_listed_in_pages_and_their_ids_complete() {
    let title = |id| if id == 7 { "Room 10".to_owned() } else { "Other".to_owned() };
    let mut host = with_notes((1..=101).map(|id| (title(id), String::new())));
    let mut list = |cursor| host.ask(&request(1, "resources/list", json!({ "cursor": cursor })));
    let first = list(Value::Null)["result"].take();
    let newest: Value = (2..=101).rev().map(|id| format!("note://{id}")).collect();
    assert_eq!(column(&first["resources"], "uri"), newest);
    assert_eq!(first["cacheScope"], "private");
    let second = list(first["nextCursor"].clone())["result"].take();
    let oldest = json!([{ "uri": "note://1", "name": "Other", "mimeType": "text/markdown" }]);
    assert_eq!((&second["resources"], second.get("nextCursor")), (&oldest, None));
    assert_eq!(list(json!("0:x"))["error"]["code"], -32602);

    assert_eq!(host.completions("10")["values"], json!(["10", "100", "101", "7"]));
    assert_eq!(host.completions("room")["values"], json!(["7"]));
    assert_eq!(host.completions("%")["values"], json!([]));
    let all = host.completions("");
    assert_eq!([&all["total"], &all["hasMore"]], [&json!(101), &json!(true)]);
}

#[test]
fn a_subscriber_of_either_era_hears_of_a_change() {
    for is_stateless in [true, false] {
        let mut host = with_notes([("Bread", "")]);
        if is_stateless {
            let filter =
                json!({ "resourceSubscriptions": ["note://1"], "resourcesListChanged": true });
            host.ask(&request(2, "subscriptions/listen", json!({ "notifications": filter })));
        } else {
            host.shake_hands("2025-11-25", json!({}));
            host.ask(&in_session("resources/subscribe", json!({ "uri": "note://1" })));
        }
        let first = host.call("update", json!({ "id": 1, "title": "Rolls" }));
        let mut all = [first, host.stdout.json(), host.stdout.json()];
        all.sort_by_key(|message| message["method"].to_string());
        let methods = json!([
            "notifications/resources/list_changed",
            "notifications/resources/updated",
            null
        ]);
        assert_eq!(column(&json!(all), "method"), methods);
        assert_eq!(all[1]["params"]["uri"], "note://1");
    }
}

#[test]
fn a_word_counts_once_in_a_search_however_often_it_is_typed_or_found() {
    let mut host =
        with_notes([("Many", &*"a ".repeat(50_000)), ("Late", &("b ".repeat(100) + "apple"))]);
    assert_eq!(host.found(&"a ".repeat(100)), json!([1, 2]));
    let found = host.structured("search", json!({ "query": "apple" }));
    assert_eq!(found["notes"][0]["excerpt"], "b ".repeat(30) + "apple");
    let refusal = host.call("search", json!({ "query": "a-".repeat(13) }));
    assert_eq!(crate::host::text(&refusal), "Search for at most 12 different words.");
}

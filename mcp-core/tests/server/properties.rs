//! Laws that hold for any input. The cases are seeded, so every run sees the same ones.

use std::collections::BTreeMap;

use mcp_core::{
    Limits, Revision, ToolSpec,
    jsonrpc::{Message, RpcError},
    model::CallToolResult,
    prelude::*,
};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::{Index, select},
    strategy::ValueTree,
    test_runner::TestRunner,
};
use serde_json::{Value, json};

use crate::{
    fixtures::{Color, Mirror, Point, Shape, Target, Tree, add, builder, typed},
    support::{Peer, outcome, revisions},
};

pub fn cases<S: Strategy>(count: usize, strategy: S) -> impl Iterator<Item = S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

#[data]
struct Order {
    count: u32,
    price: f64,
    rush: bool,
    note: String,
    color: Option<Color>,
    at: Option<Point>,
    pair: (u8, String),
    stock: BTreeMap<String, i16>,
    shapes: Vec<Shape>,
    target: Target,
}

fn order() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![".{0,6}", select(&["", "5", "null", "true", "[]"][..]).prop_map(String::from)]
    };
    let color = select(&["red", "green", "blue"][..]);
    let point = any::<(i64, i64)>().prop_map(|(x, y)| json!({ "x": x, "y": y }));
    let shape = prop_oneof![
        any::<i64>().prop_map(|radius| json!({ "kind": "circle", "radius": radius })),
        Just(json!({ "kind": "dot" })),
    ];
    let target = prop_oneof![
        any::<i64>().prop_map(|id| json!({ "id": id })),
        (text(), text()).prop_map(|(owner, name)| json!({ "owner": owner, "name": name })),
    ];
    let scalars = (any::<(u32, bool)>(), proptest::num::f64::NORMAL, text(), option::of(color));
    let parts = (
        option::of(point),
        (any::<u8>(), text()),
        btree_map(text(), any::<i16>(), 0..3),
        vec(shape, 0..3),
        target,
    );
    (scalars, parts).prop_map(
        |(((count, rush), price, note, color), (at, pair, stock, shapes, target))| {
            json!({
                "count": count, "price": price, "rush": rush, "note": note, "color": color,
                "at": at, "pair": pair, "stock": stock, "shapes": shapes, "target": target,
            })
        },
    )
}

async fn start() -> Peer {
    let mirror = Mirror(ToolSpec::new("mirror").input::<Order>());
    Peer::start(builder().with_tool(mirror).with_tool(typed::<Order>()), Revision::V2025_11_25)
        .await
}

/// Puts the values that `coins` choose into strings, as careless models do.
fn quote(value: &mut Value, coins: &mut impl Iterator<Item = bool>) {
    match value {
        Value::String(_) => return,
        Value::Array(items) => items.iter_mut().for_each(|item| quote(item, coins)),
        Value::Object(members) => members.values_mut().for_each(|member| quote(member, coins)),
        _ => {}
    }
    if coins.next() == Some(true) {
        *value = value.to_string().into();
    }
}

#[tokio::test]
async fn valid_input_passes_unchanged_and_its_quoted_form_means_the_same() {
    let mut peer = start().await;
    for (mut order, coins) in cases(300, (order(), vec(any::<bool>(), 32))) {
        let decoded = serde_json::from_str::<Order>(&order.to_string()).unwrap();
        let mut without_nulls = order.clone();
        without_nulls.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(
            outcome(&peer.call("mirror", without_nulls.clone()).await),
            without_nulls.to_string()
        );

        quote(&mut order, &mut coins.into_iter());
        let response = peer.call("typed", order.clone()).await;
        assert_eq!(outcome(&response), serde_json::to_string(&decoded).unwrap(), "{order}");
    }
}

pub fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| pointers(item, format!("{here}/{index}"), all)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            pointers(member, format!("{here}/{}", key.replace('~', "~0").replace('/', "~1")), all)
        }),
        _ => {}
    }
    all.push(here);
}

#[tokio::test]
async fn what_the_check_accepts_the_type_accepts() {
    let odd = json!([
        null, true, 0, -1, 256, 40_000, 4_294_967_296_u64, u64::MAX, 1.0, 1.5, 1e30, "", "null", "7", "1e2",
        "1e999", "red", "rect", "box", "[]", "{}", [], [1], [1, "a"], [1, "a", 2], {}, { "id": "1" }, { "kind": "dot" },
    ]);
    let odd = select(odd.as_array().unwrap().clone());
    let (mut peer, mut accepted) = (start().await, 0);
    for (mut order, place, value) in cases(1000, (order(), any::<Index>(), odd)) {
        let mut all = Vec::new();
        pointers(&order, String::new(), &mut all);
        *order.pointer_mut(place.get::<String>(&all)).unwrap() = value;
        let checked = outcome(&peer.call("mirror", order.clone()).await);
        if !checked.starts_with("isError: ") {
            accepted += 1;
            assert!(serde_json::from_str::<Order>(&checked).is_ok(), "{order} became {checked}");
        }
    }
    assert!((100..900).contains(&accepted), "{accepted} accepted: the cases are lopsided");
}

/// Noise, and calls with a few bytes changed.
fn frames() -> impl Strategy<Value = Vec<u8>> {
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add","arguments":{"a":"1","b":2e0}}}"#;
    let byte = prop_oneof![any::<u8>(), select(&b"{}[]\",:\\u0-e.\n"[..])];
    let seeds = select(vec![call.to_owned(), format!("[{call},{call}]")]);
    let damaged = (seeds, vec((any::<Index>(), 0..4_usize, vec(byte, 0..3)), 1..3)).prop_map(
        |(seed, edits)| {
            let mut frame = seed.into_bytes();
            for (place, length, bytes) in edits {
                let start = place.index(frame.len());
                frame.splice(start..frame.len().min(start + length), bytes);
            }
            frame
        },
    );
    prop_oneof![1 => vec(any::<u8>(), 0..40), 4 => damaged]
}

#[tokio::test]
async fn any_bytes_get_at_most_one_reply() {
    let server = builder().tool::<add>().build().unwrap();
    for frame in cases(2000, frames()) {
        let shown = frame.escape_ascii().to_string();
        let peer = Peer::start(server.clone(), Revision::V2025_03_26).await;
        peer.send(frame).await;
        peer.send(r#"{"jsonrpc":"2.0","id":"alive","method":"ping"}"#).await;
        let (pongs, replies): (Vec<_>, Vec<_>) =
            peer.finish().await.into_iter().partition(|reply| reply["id"] == "alive");
        assert!(pongs.len() == 1 && replies.len() <= 1, "{shown} got {replies:?}");
        assert!(!json!(replies).to_string().contains("-32603"), "{shown} made the server panic");
    }
}

#[test]
fn exactly_what_is_not_json_is_a_parse_error() {
    for frame in cases(5000, frames()) {
        let is_json = str::from_utf8(&frame).is_ok_and(|text| {
            serde_json::from_str::<mcp_core::serde::de::IgnoredAny>(text).is_ok()
        });
        let parsed = Message::parse(&frame, &Limits::default());
        let is_parse_error =
            parsed.is_err_and(|malformed| malformed.error.code == RpcError::PARSE_ERROR);
        assert_eq!(is_parse_error, !is_json, "{}", frame.escape_ascii());
    }
}

#[data]
struct Receipt {
    order: Order,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    trees: Vec<Tree>,
    #[serde(flatten)]
    place: Option<Point>,
    anything: Value,
}

#[tool]
async fn one(receipt: Receipt) -> Json<Receipt> {
    Json(receipt)
}

#[tool]
async fn many(receipt: Receipt) -> Json<Vec<Option<Receipt>>> {
    Json(vec![Some(receipt), None])
}

#[tokio::test]
async fn what_a_result_type_serializes_fits_its_output_schema() {
    let leaf = || json!({ "value": 1, "children": [] });
    let trees = select(vec![json!([]), json!([{ "value": 2, "children": [leaf(), leaf()] }])]);
    let anything =
        select(vec![json!(null), json!(true), json!("a"), json!([1, {}]), json!({ "a": 1 })]);
    let receipts = (order(), option::of(".{0,6}"), trees, anything, any::<Option<i64>>()).prop_map(
        |(order, remark, trees, anything, at)| {
            let mut receipt =
                json!({ "order": order, "remark": remark, "trees": trees, "anything": anything });
            at.into_iter().for_each(|at| (receipt["x"], receipt["y"]) = (json!(at), json!(at)));
            json!({ "receipt": receipt })
        },
    );
    for revision in revisions().filter(|revision| *revision >= Revision::V2025_06_18) {
        let mut peer = Peer::start(builder().tool::<one>().tool::<many>(), revision).await;
        for tool in peer.result("tools/list", json!({})).await["tools"].as_array().unwrap() {
            let schema = jsonschema::validator_for(&tool["outputSchema"]).unwrap();
            assert!(!schema.is_valid(&json!({ "result": [1] })));
            for arguments in cases(60, &receipts) {
                let response = peer.call(tool["name"].as_str().unwrap(), arguments).await;
                let fits = schema.validate(&response["result"]["structuredContent"]);
                assert!(fits.is_ok(), "{fits:?} in {response}");
            }
        }
    }
}

/// A bare text block takes a shorter way to the wire than other results.
#[tokio::test]
async fn any_text_arrives_as_it_was_on_either_way() {
    #[tool]
    async fn say(text: String, is_error: Option<bool>) -> CallToolResult {
        let mut result = CallToolResult::new([Content::text(text)]);
        result.is_error = is_error;
        result
    }
    let mut peer = Peer::start(builder().tool::<say>(), Revision::V2025_11_25).await;
    for (length, end) in cases(300, (0..600_usize, r#"["\\\x00-\x20\x7f\u{2028}é😀]{0,2}"#)) {
        let text = "a".repeat(length) + &end;
        let mut expected = json!({ "content": [{ "type": "text", "text": text }] });
        assert_eq!(peer.call("say", json!({ "text": text })).await["result"], expected);
        expected["isError"] = false.into();
        assert_eq!(
            peer.call("say", json!({ "text": text, "is_error": false })).await["result"],
            expected
        );
    }
}

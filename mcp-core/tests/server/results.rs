//! What each return type and each error looks like to the caller.

use std::{io, num::ParseIntError};

use anyhow::Context as _;
use mcp_core::{
    Revision::{self, *},
    ServerBuilder,
    jsonrpc::Request,
    middleware::Next,
    model::{CallToolResult, ResourceContents},
    prelude::*,
};
use serde_json::{Value, json};

use crate::{
    fixtures::{Point, Target, add, builder},
    support::{Peer, outcome, revisions},
};

/// The result of a tool that returns this value, without what every stateless result has.
macro_rules! returned {
    ($revision:expr, $type:ty, $value:expr) => {{
        #[tool]
        async fn give() -> $type {
            $value
        }
        result_of(builder().tool::<give>(), $revision).await
    }};
}

async fn result_of(server: ServerBuilder, revision: Revision) -> Value {
    let mut result =
        Peer::start(server, revision).await.result("tools/call", json!({ "name": "give" })).await;
    result.as_object_mut().unwrap().retain(|key, _| key != "resultType" && key != "_meta");
    result
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[tokio::test]
async fn strings_and_numbers_are_text_only() {
    for revision in revisions() {
        let rows = [
            (returned!(revision, String, "a\n\"é\"".into()), "a\n\"é\""),
            (returned!(revision, Result<&'static str>, Ok("ok")), "ok"),
            (returned!(revision, u128, u128::MAX), "340282366920938463463374607431768211455"),
            (returned!(revision, f64, 23.0), "23"),
            (returned!(revision, f64, -0.0), "0"),
            (returned!(revision, f64, 1.5e300), "1.5e300"),
            (returned!(revision, f32, 0.1), "0.1"),
            (returned!(revision, bool, true), "true"),
        ];
        for (result, expected) in rows {
            assert_eq!(result, json!({ "content": [text(expected)] }));
        }
        assert_eq!(returned!(revision, Result<()>, Ok(())), json!({ "content": [] }));
        assert_eq!(
            returned!(revision, CallToolResult, CallToolResult::error("no")),
            json!({ "content": [text("no")], "isError": true })
        );
    }
}

#[tokio::test]
async fn json_is_structured_content_and_the_same_text() {
    for revision in revisions() {
        let expect = |json: &str, wraps: bool| {
            let wraps = wraps && (V2025_06_18..=V2025_11_25).contains(&revision);
            let json = if wraps { format!(r#"{{"result":{json}}}"#) } else { json.to_owned() };
            let mut result = json!({ "content": [text(&json)] });
            if revision >= V2025_06_18 {
                result["structuredContent"] = serde_json::from_str(&json).unwrap();
            }
            result
        };
        assert_eq!(
            returned!(revision, Json<Point>, Json(Point { x: 1, y: 2 })),
            expect(r#"{"x":1,"y":2}"#, false)
        );
        assert_eq!(returned!(revision, Json<Vec<f64>>, Json(vec![0.5])), expect("[0.5]", true));
        // The Inspector takes `null` for a missing result, so the stateless revision wraps it too.
        let none =
            expect(if revision >= V2025_06_18 { r#"{"result":null}"# } else { "null" }, false);
        assert_eq!(returned!(revision, Json<Option<Point>>, Json(None)), none);
        assert_eq!(returned!(revision, Json<Value>, Json(Value::Null)), none);
        // The value is an object, but it must fit a schema that was listed wrapped.
        assert_eq!(
            returned!(revision, Json<Target>, Json(Target::Id { id: 1 })),
            expect(r#"{"id":1}"#, true)
        );
    }
}

#[tokio::test]
async fn content_that_a_revision_lacks_becomes_text() {
    for revision in revisions() {
        let result = returned!(
            revision,
            [Content; 4],
            [
                Content::image(&[1, 2, 3], "image/png"),
                Content::audio(&[255], "audio/wav"),
                Content::link("note://1", "first"),
                Content::embed(ResourceContents::new("note://2").with_text("two")),
            ]
        );
        let audio = match revision {
            V2024_11_05 => {
                text("[Audio (audio/wav) that protocol revision 2024-11-05 cannot carry]")
            }
            _ => json!({ "type": "audio", "data": "/w==", "mimeType": "audio/wav" }),
        };
        let link = match revision {
            V2024_11_05 | V2025_03_26 => text("[Resource first: note://1]"),
            _ => json!({ "type": "resource_link", "uri": "note://1", "name": "first" }),
        };
        let image = json!({ "type": "image", "data": "AQID", "mimeType": "image/png" });
        let embedded =
            json!({ "type": "resource", "resource": { "uri": "note://2", "text": "two" } });
        assert_eq!(result, json!({ "content": [image, audio, link, embedded] }));
    }
}

#[tool]
async fn fail(how: &str) -> Result<Json<Point>> {
    match how {
        "message" => Err(Error::new("Choose another.")),
        "str" => Err("Too late.")?,
        "rpc" => Err(RpcError::new(402, "Pay first.").with_data(json!({ "price": 3 })))?,
        "io" => Err(io::Error::other("password=hunter2"))?,
        "anyhow" => Err(io::Error::other("disk full")).context("saving failed")?,
        _ => Ok(Json(Point { x: how.parse()?, y: 0 })),
    }
}

async fn failure(server: ServerBuilder, how: &str) -> String {
    let mut peer = Peer::start(server.tool::<fail>(), V2026_07_28).await;
    outcome(&peer.call("fail", json!({ "how": how })).await)
}

#[tokio::test]
async fn errors_reach_a_local_caller() {
    for revision in revisions() {
        let mut peer = Peer::start(builder().tool::<fail>(), revision).await;
        for (how, expected) in [
            ("message", "isError: Choose another."),
            ("str", "isError: Too late."),
            ("io", "isError: password=hunter2"),
            ("anyhow", "isError: saving failed: disk full"),
        ] {
            let response = peer.call("fail", json!({ "how": how })).await;
            assert_eq!(outcome(&response), expected);
            assert_eq!(response["result"].get("structuredContent"), None);
        }
        assert_eq!(
            peer.call("fail", json!({ "how": "rpc" })).await["error"],
            json!({ "code": 402, "message": "Pay first.", "data": { "price": 3 } })
        );
    }
    let failed = json!({ "content": [text("no")], "isError": true });
    assert_eq!(returned!(V2025_11_25, anyhow::Result<u8>, anyhow::bail!("no")), failed);
    assert_eq!(returned!(V2025_11_25, Result<u8, String>, Err("no".into())), failed);
    assert_eq!(returned!(V2025_11_25, io::Result<u8>, Err(io::Error::other("no"))), failed);
}

#[tokio::test]
async fn only_errors_that_came_through_the_question_mark_can_be_hidden() {
    let hiding = || builder().show_errors(false);
    assert_eq!(failure(hiding(), "message").await, "isError: Choose another.");
    assert_eq!(failure(hiding(), "rpc").await, "402: Pay first.");
    let (first, second) = (failure(hiding(), "io").await, failure(hiding(), "anyhow").await);
    let words =
        "isError: The server met an internal error. Its log has the details under the reference ";
    for hidden in [&first, &second] {
        let reference = hidden.strip_prefix(words).unwrap().trim_end_matches('.');
        assert!(u128::from_str_radix(reference, 16).is_ok(), "{hidden}");
    }
    assert_ne!(first, second);
}

#[tokio::test]
async fn one_hook_maps_the_authors_error_types() {
    let mapping = || {
        builder().on_error(|error, cx| match error.downcast_ref::<ParseIntError>() {
            Some(_) => Error::new("Write digits."),
            None => RpcError::new(500, format!("Mapped {error:#} on {}", cx.revision())).into(),
        })
    };
    assert_eq!(failure(mapping().show_errors(false), "x").await, "isError: Write digits.");
    assert_eq!(
        failure(mapping(), "anyhow").await,
        "500: Mapped saving failed: disk full on 2026-07-28"
    );
    assert_eq!(failure(mapping(), "message").await, "isError: Choose another.");
}

#[tokio::test]
async fn hooks_run_in_their_order_each_on_what_the_last_has_given() {
    let server = || {
        builder()
            .on_error(|error, _| match error.downcast_ref::<ParseIntError>() {
                Some(_) => Error::new("Write digits."),
                None => error,
            })
            .on_error(|error, _| Error::new(format!("Sorry: {error}")))
    };
    assert_eq!(failure(server(), "x").await, "isError: Sorry: Write digits.");
    assert_eq!(failure(server(), "io").await, "isError: Sorry: password=hunter2");
}

#[tokio::test]
async fn a_panic_is_an_internal_error_without_detail_and_the_server_goes_on() {
    #[tool]
    async fn at_once() {
        panic!("secret")
    }
    #[tool(destructive)]
    async fn later() {
        tokio::task::yield_now().await;
        panic!("secret")
    }
    #[tool]
    fn blocking() {
        std::panic::panic_any(7)
    }
    for revision in revisions() {
        let server = builder().tool::<at_once>().tool::<later>().tool::<blocking>().tool::<add>();
        let mut peer = Peer::start(server, revision).await;
        for name in ["at_once", "later", "blocking"] {
            let response = peer.call(name, json!({})).await;
            assert_eq!(response["error"], json!({ "code": -32603, "message": "Internal error" }));
        }
        assert_eq!(outcome(&peer.call("add", json!({ "a": 1, "b": 1 })).await), "2");
    }
}

#[tokio::test]
async fn an_error_keeps_its_kind_inside_another() {
    #[tool]
    async fn wrap(how: &str, is_explained: bool) -> anyhow::Result<()> {
        let error: anyhow::Error = match how {
            "rpc" => RpcError::new(402, "Pay first.").into(),
            "message" => Error::new("Choose another.").into_std().into(),
            "params" => Error::invalid_params("Too long.").into_std().into(),
            "bare" => anyhow::anyhow!(Error::invalid_params("Too long.")),
            "carried rpc" => Error::from(RpcError::new(402, "Pay first.")).into_std().into(),
            "carried io" => Error::from(io::Error::other("secret")).into_std().into(),
            _ => io::Error::other("secret").into(),
        };
        Err(if is_explained { error.context("secret") } else { error })
    }
    let server = builder().tool::<wrap>().show_errors(false).on_error(|error, _| {
        error.downcast_ref::<io::Error>().map_or("Missed.", |_| "No disk.").into()
    });
    let mut peer = Peer::start(server, V2025_06_18).await;
    for (how, expected) in [
        ("rpc", "402: Pay first."),
        ("message", "isError: Choose another."),
        ("params", "-32602: Too long."),
        ("bare", "-32602: Too long."),
        ("carried rpc", "402: Pay first."),
        ("carried io", "isError: No disk."),
        ("io", "isError: No disk."),
    ] {
        for is_explained in [false, true] {
            let arguments = json!({ "how": how, "is_explained": is_explained });
            // As a cause, a bare `RpcError` may be another server's.
            let expected = if how == "rpc" && is_explained { "isError: Missed." } else { expected };
            assert_eq!(outcome(&peer.call("wrap", arguments).await), expected, "{how}");
        }
    }

    // This box hides the outermost type, as it does without the feature `anyhow`.
    let boxed = anyhow::Error::new(Error::invalid_params("No.").into_std()).into_boxed_dyn_error();
    assert_eq!(RpcError::from(Error::from(boxed)), RpcError::invalid_params("No."));
    assert_eq!(
        returned!(V2025_11_25, Result<()>, Err(Error::invalid_params("no"))),
        json!({ "content": [text("no")], "isError": true })
    );
}

#[tokio::test]
async fn a_middleware_passes_on_an_error_but_no_foreign_text() {
    async fn check(request: Request, cx: Context, next: Next) -> Result<mcp_core::Reply, RpcError> {
        fail(&request.params.require::<String>("name")?).await?;
        next.run(request, cx).await
    }
    let mut peer = Peer::start(builder().layer(check), V2026_07_28).await;
    for (how, expected) in [
        ("message", "-32603: Choose another."),
        ("rpc", "402: Pay first."),
        ("io", "-32603: The server met an internal error. Its log has the details."),
    ] {
        assert_eq!(outcome(&peer.call(how, json!({})).await), expected);
    }
}

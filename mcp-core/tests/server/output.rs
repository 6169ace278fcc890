//! No success breaks its `outputSchema`.

use mcp_core::{Revision, Tool, ToolSpec, model::CallToolResult, prelude::*, serde::Serializer};
use serde_json::{Value, json};

use crate::{
    fixtures::builder,
    support::{Peer, outcome, revisions},
};

const UNFIT: &str =
    "isError: The call has run, but its result does not fit the tool's `outputSchema`:\n- ";

#[tokio::test]
async fn nan_is_an_error_that_names_its_field() {
    #[data]
    struct Stats {
        ratios: Vec<f64>,
        mean: Option<f64>,
    }
    #[tool]
    async fn divide(a: f64, b: f64) -> Json<Stats> {
        Json(Stats { ratios: vec![1.5, a / b], mean: Some(f64::NAN) })
    }
    for revision in revisions() {
        let mut peer = Peer::start(builder().tool::<divide>(), revision).await;
        let fine = outcome(&peer.call("divide", json!({ "a": 1, "b": 2 })).await);
        assert_eq!(fine, r#"{"ratios":[1.5,0.5],"mean":null}"#);
        for a in [0, 1] {
            let response = peer.call("divide", json!({ "a": a, "b": 0 })).await;
            let cause =
                "expected a number, got null, which is also how NaN and infinity are written";
            assert_eq!(outcome(&response), format!("{UNFIT}`ratios[1]`: {cause}"));
            assert_eq!(response["result"].get("structuredContent"), None);
        }
    }
}

fn as_string<S: Serializer>(id: &u64, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(id)
}

#[tokio::test]
async fn a_field_with_its_own_serializer_gets_a_schema_that_it_fits() {
    #[data]
    struct Ids {
        /// The id.
        #[serde(serialize_with = "as_string")]
        any: u64,
        #[serde(serialize_with = "as_string")]
        #[schemars(with = "String")]
        said: u64,
    }
    #[tool]
    async fn ids() -> Json<Ids> {
        Json(Ids { any: 1, said: 2 })
    }
    let mut peer = Peer::start(builder().tool::<ids>(), Revision::V2026_07_28).await;
    assert_eq!(outcome(&peer.call("ids", json!({})).await), r#"{"any":"1","said":"2"}"#);
    let listed = peer.result("tools/list", json!({})).await;
    let expected = json!({ "any": { "description": "The id." }, "said": { "type": "string" } });
    assert_eq!(listed["tools"][0]["outputSchema"]["properties"], expected);
}

/// It returns its argument `v` as structured content, and without that only text.
fn returning(schema: Value) -> impl Tool {
    let spec = ToolSpec::new("t").input_schema(json!({ "type": "object" })).output_schema(schema);
    spec.handle(|arguments, _| async move {
        let result = CallToolResult::new([Content::text("fits")]);
        Ok(match arguments.parse::<Value>()?.get("v") {
            Some(value) => result.with_structured_content(value.clone()),
            None => result,
        })
    })
}

async fn returns(schema: Value, arguments: Value) -> String {
    let mut peer = Peer::start(builder().with_tool(returning(schema)), Revision::V2026_07_28).await;
    outcome(&peer.call("t", arguments).await).replace(UNFIT, "")
}

#[tokio::test]
async fn a_supplied_schema_is_read_as_a_client_reads_it() {
    let count = json!({ "type": "integer", "maximum": 9 });
    let fields = json!({ "count": count, "at": { "type": "string", "format": "date" } });
    let schema = json!({ "type": "object", "properties": fields });
    let wrong = "`count`: expected an integer (at most 9), got another value";
    for (arguments, expected) in [
        (json!({ "v": { "count": 1.0, "at": "soon" } }), "fits"),
        (json!({ "v": { "cuont": 10 } }), "fits"),
        (json!({ "v": { "count": 10 } }), wrong),
        (json!({ "v": { "count": "1" } }), wrong),
        (json!({}), "`structuredContent`: missing"),
    ] {
        assert_eq!(returns(schema.clone(), arguments).await, expected);
    }
}

#[tokio::test]
async fn a_keyword_that_needs_the_validator_is_enforced_or_refused_at_once() {
    let schema = json!({ "type": "object", "required": ["a"], "not": { "required": ["b"] } });
    if cfg!(not(feature = "jsonschema")) {
        let tool = crate::fixtures::Mirror(ToolSpec::new("t").output_schema(schema));
        let refusal = builder().with_tool(tool).build().unwrap_err().to_string();
        assert!(refusal.contains("the keyword `not` cannot be enforced"), "{refusal}");
        return;
    }
    assert_eq!(returns(schema.clone(), json!({ "v": { "a": 1 } })).await, "fits");
    assert_ne!(returns(schema.clone(), json!({ "v": {} })).await, "fits");
    let forbidden = returns(schema, json!({ "v": { "a": 1, "b": "secret" } })).await;
    assert!(forbidden != "fits" && !forbidden.contains("secret"), "{forbidden}");
}

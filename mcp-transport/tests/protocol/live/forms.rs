//! Forms from Rust types, and the check of what a user fills in.

use std::collections::HashMap;

use mcp_core::{
    Revision::*, ServerBuilder, ToolSpec, prelude::*, schemars::JsonSchema,
    serde::de::DeserializeOwned,
};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{Color, Point, Shape, builder};

#[data]
enum Size {
    /// For one.
    Small,
    /// For a family.
    Large,
}

#[data]
struct Order {
    /// Where the receipt goes.
    #[schemars(title = "E-mail", email)]
    email: String,
    #[arg(pattern = "^[0-9]+$", max_length = 5)]
    zip: Option<String>,
    #[arg(default = 1, max = 9)]
    count: u8,
    #[arg(default = true)]
    express: bool,
    color: Option<Color>,
    /// How big.
    size: Size,
}

#[data]
struct Choices {
    #[arg(min_length = 1)]
    colors: Vec<Color>,
    sizes: Vec<Size>,
}

#[tool]
async fn order(ask: &Ask) -> Result<Json<Option<Order>>> {
    Ok(Json(ask.form::<Order>("What?").await?.accepted()))
}

#[tool]
async fn choose(ask: &Ask) -> Result<Json<Option<Choices>>> {
    Ok(Json(ask.form::<Choices>("Which?").await?.accepted()))
}

#[tool]
async fn supplied(ask: &Ask, schema: Value) -> Result<String> {
    Ok(json!(ask.form_with_schema("What?", schema).await?.accepted()).to_string())
}

pub fn shop() -> ServerBuilder {
    builder().tool::<order>().tool::<choose>().tool::<supplied>()
}

#[tokio::test(start_paused = true)]
async fn a_type_becomes_the_form_that_the_revision_has() {
    let titled = json!([{ "const": "Small", "title": "For one." }, { "const": "Large", "title": "For a family." }]);
    let colors = json!({ "type": "string", "enum": ["red", "green", "blue"] });
    for stage in since(V2025_06_18) {
        let mut fields = json!({
            "email": { "type": "string", "format": "email", "title": "E-mail", "description": "Where the receipt goes." },
            "zip": { "type": "string", "maxLength": 5, "description": "It must be matching `^[0-9]+$`." },
            "count": { "type": "integer", "minimum": 0, "maximum": 9, "default": 1 },
            "express": { "type": "boolean", "default": true },
            "color": colors,
            "size": { "type": "string", "description": "How big.", "oneOf": titled },
        });
        let mut peer = stage.start(shop()).await;
        let (order, choose) = (peer.agree_to("order").await, peer.agree_to("choose").await);
        if stage.revision == V2025_06_18 {
            fields["count"] = json!({ "type": "integer", "minimum": 0, "maximum": 9 });
            fields["size"] = json!({
                "type": "string",
                "description": "How big.",
                "enum": ["Small", "Large"],
                "enumNames": ["For one.", "For a family."],
            });
            let refusal =
                "isError: This client's forms cannot show `colors`, which takes several choices.";
            assert_eq!(choose.said(), refusal);
        } else {
            let lists = json!({
                "colors": { "type": "array", "minItems": 1, "items": colors },
                "sizes": { "type": "array", "items": { "anyOf": titled } },
            });
            assert_eq!(choose.rounds[0][0]["params"]["requestedSchema"]["properties"], lists);
        }
        let form = json!({ "type": "object", "properties": fields, "required": ["email", "size"] });
        assert_eq!(order.rounds[0][0]["params"]["requestedSchema"], form);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_converted_and_checked_against_its_form() {
    for stage in since(V2025_06_18) {
        let mut peer = stage.start(shop()).await;
        let mut fill_in = async |content: Value| {
            peer.talk("tools/call", json!({ "name": "order" }), |_| accept(content.clone()))
                .await
                .said()
        };
        let typed =
            fill_in(json!({ "email": "a@b.c", "size": "Large", "count": "3", "color": "" })).await;
        let order =
            r#"{"email":"a@b.c","zip":null,"count":3,"express":true,"color":null,"size":"Large"}"#;
        assert!(typed.contains(order), "{typed}");

        let refusal = fill_in(json!({ "size": "Huge", "count": 10, "zip": "A1" })).await;
        assert!(refusal.starts_with("-32602: Invalid answer"), "{refusal}");
        for field in ["`email`", "`size`", "`count`", "`zip`"] {
            assert!(refusal.contains(field), "{refusal}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_schema_from_run_time_is_sent_unchanged_and_enforced() {
    let of = |field: Value| json!({ "type": "object", "properties": { "age": field } });
    for stage in since(V2025_06_18) {
        let mut peer = stage.start(shop()).await;
        for (field, age, expected) in [
            (json!({ "type": "integer", "minimum": 18 }), 18, r#"{"age":18}"#),
            (json!({ "type": "integer", "minimum": 18 }), 17, "-32602: Invalid answer"),
            (
                json!({ "type": "object" }),
                0,
                "-32603: the schema cannot be a form: the field `age`",
            ),
        ] {
            let call = json!({ "name": "supplied", "arguments": { "schema": of(field.clone()) } });
            let answer = |question: &Value| {
                assert_eq!(question["params"]["requestedSchema"], of(field.clone()));
                accept(json!({ "age": age }))
            };
            let said = peer.talk("tools/call", call, answer).await.said();
            assert!(said.starts_with(expected), "{said}");
        }
    }
}

#[data]
struct Holder<T> {
    held: T,
}

#[test]
fn a_type_that_is_no_form_is_refused_at_build_where_the_handler_names_it() {
    type Nested = Holder<Point>;

    #[prompt]
    async fn nested(ask: &Ask) -> Result<&'static str> {
        ask.form::<Nested>("Where?").await.map(|_| "Asked.")
    }

    let error = builder().prompt::<nested>().build().unwrap_err().to_string();
    assert!(error.starts_with("prompt `nested`: `protocol::live::forms::Holder<"), "{error}");
    assert!(error.contains("cannot be a form: the field `held` is not a string"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn any_other_is_refused_at_its_first_question() {
    async fn refuses<T: DeserializeOwned + JsonSchema + Send + 'static>(cause: &str) {
        for stage in since(V2025_06_18) {
            let tool = ToolSpec::new("form").needs::<Ask>().handle(|_, cx| async move {
                Ask::from_context(&cx).await?.form::<T>("What?").await.map(drop)
            });
            let talk = stage.start(builder().with_tool(tool)).await.agree_to("form").await;
            assert!(talk.rounds.is_empty() && talk.said().starts_with("-32603"), "{talk:?}");
            assert!(talk.said().contains(cause), "{}", talk.said());
        }
    }
    refuses::<Holder<Point>>("the field `held`").await;
    refuses::<Holder<Vec<String>>>("the field `held`").await;
    refuses::<Holder<Shape>>("the field `held`").await;
    refuses::<Holder<Value>>("the field `held`").await;
    refuses::<Shape>("it is not one struct with named fields").await;
    refuses::<String>("it is not a struct with named fields").await;
    refuses::<HashMap<String, String>>("it is not a struct with named fields").await;
}

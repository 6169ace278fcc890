//! A handler gets what was checked, also where `serde` reads more than the schema shows.

use std::net::IpAddr;

use mcp_core::{
    prelude::*,
    schemars::JsonSchema,
    serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned},
};
use serde_json::{Value, json};

use crate::{
    fixtures::{builder, typed},
    ignored::check,
    support::{Peer, outcome},
};

/// Gives a `T` each row's arguments, and compares what it writes out, or the refusal.
async fn reads<T>(rows: &[(Value, &str)]) -> Value
where
    T: DeserializeOwned + Serialize + JsonSchema + 'static,
{
    let server = builder().with_tool(typed::<T>());
    let mut peer = Peer::start(server, mcp_core::Revision::V2026_07_28).await;
    for (arguments, expected) in rows {
        let told = outcome(&peer.call("typed", arguments.clone()).await);
        let told = told.trim_start_matches("isError: Invalid arguments:\n- ");
        assert_eq!(told, *expected, "{arguments}");
    }
    peer.result("tools/list", json!({})).await["tools"][0]["inputSchema"].take()
}

#[tokio::test]
async fn the_variant_that_serde_builds_is_the_one_whose_bounds_hold() {
    #[data]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Amount {
        Small {
            #[arg(max = 10)]
            n: u8,
        },
        Big {
            n: u16,
            why: Option<String>,
        },
    }
    #[tool]
    async fn act(#[arg(flatten)] amount: Amount) -> String {
        format!("{amount:?}")
    }
    let first = "`arguments`: is read as the first variant of its shape, an object (with `n`)";
    check::<act>(&[
        (json!({ "n": 5 }), "Small { n: 5 }"),
        (
            json!({ "n": 50 }),
            &format!("`n`: expected an integer (at least 0, at most 10), got 50\n- {first}"),
        ),
        (
            json!({ "n": 5, "why": "x" }),
            &format!("`why`: belongs to another variant, an object (with `n`)\n- {first}"),
        ),
        // No `u8` holds it, so serde goes on to the next variant too.
        (json!({ "n": "500", "why": "x" }), r#"Big { n: 500, why: Some("x") }"#),
    ])
    .await;
}

#[tokio::test]
async fn a_type_that_refuses_a_value_itself_leaves_it_to_the_next_variant() {
    #[data]
    #[derive(Debug)]
    struct Span {
        #[arg(max = 9)]
        from: u8,
        to: u8,
    }
    #[data]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Anything {
        Address(IpAddr),
        Key(char),
        Code(#[arg(pattern = "^[A-Z]+$")] String),
        Text(String),
        Span(Span),
        Triple([u8; 3]),
        List(Vec<u8>),
    }
    #[tool]
    async fn act(v: Anything) -> String {
        format!("{v:?}")
    }
    let code = "a string (matching `^[A-Z]+$`)";
    let no_code = format!(
        "`v`: expected {code}, got \"ab\"\n- `v`: is read as the first variant of its shape, {code}"
    );
    check::<act>(&[
        (json!({ "v": "::1" }), "Address(::1)"),
        (json!({ "v": "a" }), "Key('a')"),
        (json!({ "v": "AB" }), r#"Code("AB")"#),
        (json!({ "v": "ab" }), &no_code),
        (json!({ "v": [1, 2, 3] }), "Triple([1, 2, 3])"),
        (json!({ "v": [10, 2, 3, 4] }), "List([10, 2, 3, 4])"),
        (json!({ "v": [1, 2] }), "Span(Span { from: 1, to: 2 })"),
        (json!({ "v": [10, 2] }), "`v[0]`: expected an integer (at least 0, at most 9), got 10"),
    ])
    .await;
}

#[tokio::test]
async fn a_key_that_only_serde_knows_is_refused_and_other_unknown_keys_are_not() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(crate = "mcp_core::serde")]
    #[schemars(crate = "mcp_core::schemars")]
    struct Query {
        #[serde(alias = "top")]
        #[schemars(range(max = 10))]
        limit: Option<u8>,
        #[serde(default)]
        #[schemars(skip)]
        admin: bool,
    }
    #[data]
    struct Nested {
        queries: Vec<Query>,
    }
    #[data]
    struct Spread {
        #[serde(flatten)]
        query: Query,
    }
    let rows = [
        (json!({ "limit": 5, "note": "x" }), r#"{"limit":5,"admin":false}"#),
        (json!({ "top": 50 }), "`top`: unknown; allowed: `limit`"),
        (json!({ "admin": true }), "`admin`: unknown; allowed: `limit`"),
    ];
    reads::<Query>(&rows).await;
    reads::<Spread>(&rows).await;
    let deep = json!({ "queries": [{}, { "admin": true }] });
    reads::<Nested>(&[(deep, "`queries[1].admin`: unknown; allowed: `limit`")]).await;
}

#[tokio::test]
async fn a_flattened_option_is_given_whole_or_not_at_all() {
    #[data]
    #[serde(try_from = "u8")]
    struct Even(u8);

    impl TryFrom<u8> for Even {
        type Error = &'static str;

        fn try_from(number: u8) -> Result<Self, Self::Error> {
            if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("it is odd") }
        }
    }
    #[data]
    struct Page {
        page: u8,
        size: Even,
        sort: Option<String>,
    }
    #[data]
    struct Listing {
        #[serde(flatten)]
        paging: Option<Page>,
    }
    let integer = "expected an integer (at least 0, at most 255)";
    let schema = reads::<Listing>(&[
        (json!({}), "{}"),
        (json!({ "page": null, "size": "", "sort": null }), "{}"),
        (json!({ "page": 1, "size": 2 }), r#"{"page":1,"size":2,"sort":null}"#),
        (json!({ "page": 1 }), &format!("`size`: missing beside `page`; {integer}")),
        (json!({ "size": 2, "sort": "a" }), &format!("`page`: missing beside `size`; {integer}")),
        (json!({ "page": 1, "size": 3 }), r#"`arguments`: it is odd, got {"page":1,"size":3}"#),
    ])
    .await;
    assert_eq!(schema.get("required"), None);
    assert_eq!(
        schema["properties"]["sort"]["description"],
        "Only together with `page` and `size`."
    );
}

/// Reads a field that is there as `Some`, so `null` passes only if a `T` takes it.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

#[tokio::test]
async fn null_is_absent_only_where_the_type_cannot_tell_or_cannot_take_it() {
    fn ten() -> Option<u8> {
        Some(10)
    }
    #[tool]
    async fn act(
        #[serde(default, deserialize_with = "present")] due: Option<Option<String>>,
        #[serde(default = "ten")] limit: Option<u8>,
        #[serde(default, deserialize_with = "present")] never_null: Option<u8>,
        #[arg(default = true)] flag: bool,
        plain: Option<u8>,
    ) -> String {
        format!("{due:?} {limit:?} {never_null:?} {flag} {plain:?}")
    }
    let nulls =
        json!({ "due": null, "limit": null, "never_null": null, "flag": null, "plain": null });
    let schema = check::<act>(&[
        (json!({}), "None Some(10) None true None"),
        (json!({ "due": null }), "Some(None) Some(10) None true None"),
        (nulls, "Some(None) None None true None"),
    ])
    .await;
    let offers_null = |name: &str| schema["properties"][name].to_string().contains("null");
    assert_eq!(
        ["due", "limit", "never_null", "plain"].map(offers_null),
        [true, true, false, false]
    );
}

//! What is converted, what is left out, and how the rest is refused.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroI32,
};

use mcp_core::{
    Revision,
    prelude::*,
    schemars::JsonSchema,
    serde::{Deserialize, Serialize, de::DeserializeOwned},
};
use serde_json::{Value, json};

use crate::{
    fixtures::{Color, Point, Shape, Target, Tree, add, builder, typed},
    support::{Peer, outcome, revisions},
};

/// Each row has the text of the arguments, and the JSON of the decoded `T` or the problems.
async fn check<T: DeserializeOwned + Serialize + JsonSchema + 'static>(rows: &[(&str, &str)]) {
    let peer = Peer::start(builder().with_tool(typed::<T>()), Revision::V2025_11_25).await;
    let mut wrong = String::new();
    for (arguments, expected) in rows {
        let params = format!(r#"{{"name":"typed","arguments":{arguments}}}"#);
        peer.send(format!(r#"{{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{params}}}"#))
            .await;
        let actual = outcome(&peer.next().await);
        let actual = actual.trim_start_matches("isError: Invalid arguments:\n- ");
        if actual != *expected {
            wrong += &format!("\n{arguments}\n  expected: {expected}\n    actual: {actual}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[data]
struct One<T> {
    v: T,
}

/// As [`check`], for one field. An expected text that starts with a backtick is a problem.
async fn field<T: DeserializeOwned + Serialize + JsonSchema + 'static>(rows: &[(&str, &str)]) {
    let wrap =
        |json: &str| if json.starts_with('`') { json.into() } else { format!(r#"{{"v":{json}}}"#) };
    let rows: Vec<_> = rows.iter().map(|(given, expected)| (wrap(given), wrap(expected))).collect();
    check::<One<T>>(&rows.iter().map(|(a, b)| (&**a, &**b)).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn scalars_are_converted_when_nothing_is_lost() {
    field::<i64>(&[
        (r#""5""#, "5"),
        ("5.0", "5"),
        (r#"" -5.00 ""#, "-5"),
        ("1.2e3", "1200"),
        ("-0", "0"),
        ("9007199254740993.0", "9007199254740993"),
        ("5.5", "`v`: expected an integer, got 5.5"),
        ("5.0000000000000000001", "`v`: expected an integer, got 5.0000000000000000001"),
        (r#""five""#, r#"`v`: expected an integer, got "five""#),
        (r#""""#, r#"`v`: expected an integer, got """#),
        ("true", "`v`: expected an integer, got true"),
        ("null", "`v`: expected an integer, got null"),
        (
            "1e19",
            "`v`: expected a value from -9223372036854775808 to 9223372036854775807, got 1e19",
        ),
    ])
    .await;
    field::<u64>(&[(r#""18446744073709551615""#, "18446744073709551615")]).await;
    field::<f64>(&[
        (r#""0.1""#, "0.1"),
        ("2", "2.0"),
        ("1e999", "`v`: expected a number that 64-bit floats can hold, got 1e999"),
        (r#""NaN""#, r#"`v`: expected a number, got "NaN""#),
    ])
    .await;
    field::<bool>(&[
        (r#""true""#, "true"),
        (r#""false""#, "false"),
        ("1", "`v`: expected true or false, got 1"),
    ])
    .await;
}

#[tokio::test]
async fn a_string_is_never_reinterpreted() {
    let same = [r#""5""#, r#""null""#, r#""""#, r#""[1]""#, r#""\"a\"""#].map(|json| (json, json));
    field::<String>(&same).await;
    field::<Option<String>>(&same).await;
    field::<Value>(&same).await;
    field::<String>(&[("5", "`v`: expected a string, got 5")]).await;
}

#[tokio::test]
async fn conversion_reaches_every_depth() {
    let point = r#"{"x":1,"y":2}"#;
    check::<Point>(&[(r#""{\"x\":\"1\",\"y\":2.0}""#, point)]).await;
    field::<Vec<Point>>(&[(r#""[\"{\\\"x\\\":1,\\\"y\\\":\\\"2\\\"}\"]""#, r#"[{"x":1,"y":2}]"#)])
        .await;
    field::<(String, u8, bool)>(&[(r#"["1","2","true"]"#, r#"["1",2,true]"#)]).await;
    field::<BTreeMap<String, u8>>(&[(r#"{"a\"b":"1"}"#, r#"{"a\"b":1}"#)]).await;
    field::<Shape>(&[(
        r#""{\"kind\":\"circle\",\"radius\":\"3\"}""#,
        r#"{"kind":"circle","radius":3}"#,
    )])
    .await;
    check::<Tree>(&[(
        r#"{"value":1,"children":[{"value":"2","children":"[]"}]}"#,
        r#"{"value":1,"children":[{"value":2,"children":[]}]}"#,
    )])
    .await;
}

#[tokio::test]
async fn strict_mode_converts_nothing() {
    #[tool(strict)]
    async fn exact(n: Option<i64>) -> String {
        format!("{n:?}")
    }
    let refused = |problem| format!("isError: Invalid arguments:\n- {problem}");
    let mut peer =
        Peer::start(builder().tool::<exact>().tool::<add>(), Revision::V2026_07_28).await;
    for (n, text) in [(json!("5"), r#""5""#), (json!(5.0), "5.0"), (json!(""), r#""""#)] {
        let expected = refused(format!("`n`: expected an integer, got {text}"));
        assert_eq!(outcome(&peer.call("exact", json!({ "n": n })).await), expected);
    }
    assert_eq!(outcome(&peer.call("exact", json!({ "n": null })).await), "None");
    let sum = json!({ "a": "1", "b": 2 });
    assert_eq!(outcome(&peer.call("add", sum.clone()).await), "3");

    let mut peer = Peer::start(builder().tool::<add>().strict(), Revision::V2026_07_28).await;
    assert_eq!(
        outcome(&peer.call("add", sum).await),
        refused(r#"`a`: expected a number, got "1""#.into())
    );
}

#[tokio::test]
async fn null_and_blanks_leave_an_optional_field_out() {
    let absent = ["null", r#""""#, r#""null""#].map(|json| (json, "null"));
    field::<Option<u8>>(&absent).await;
    field::<Option<Color>>(&absent).await;
    field::<Option<Point>>(&absent).await;
    field::<Option<Vec<String>>>(&absent).await;

    #[data]
    struct Page {
        #[arg(default = 10)]
        size: u8,
        #[arg(default = "id")]
        order: String,
    }
    let defaults = r#"{"size":10,"order":"id"}"#;
    check::<Page>(&[
        (r#"{"size":null,"order":null}"#, defaults),
        (r#"{"size":"","order":""}"#, r#"{"size":10,"order":""}"#),
        ("null", defaults),
        (r#""""#, defaults),
        ("[]", "`arguments`: expected an object, got []"),
    ])
    .await;
}

#[tokio::test]
async fn an_empty_string_is_left_out_wherever_it_is_no_valid_value() {
    #[data]
    struct Optional {
        #[schemars(url)]
        link: Option<String>,
        #[schemars(extend("format" = "partial-date-time"))]
        time: Option<String>,
        #[arg(pattern = "^a")]
        word: Option<String>,
        #[arg(min_length = 1)]
        name: Option<String>,
        #[arg(pattern = "^a*$")]
        run: Option<String>,
    }
    check::<Optional>(&[(
        r#"{"link":"","time":"","word":"","name":"","run":""}"#,
        r#"{"link":null,"time":null,"word":null,"name":null,"run":""}"#,
    )])
    .await;
    field::<Ipv4Addr>(&[(r#""""#, r#"`v`: expected a string (in ipv4 format), got """#)]).await;
}

#[tokio::test]
async fn a_patch_keeps_null_apart_from_absent() {
    #[data]
    struct Edit {
        due: Patch<i64>,
    }
    check::<Edit>(&[
        ("{}", "{}"),
        (r#"{"due":null}"#, r#"{"due":null}"#),
        (r#"{"due":"3"}"#, r#"{"due":3}"#),
        (r#"{"due":""}"#, "{}"),
        (r#"{"due":true}"#, "`due`: expected an integer or null, got true"),
    ])
    .await;
}

#[tokio::test]
async fn an_unknown_argument_is_refused_only_if_it_resembles_an_absent_one() {
    #[data]
    #[serde(rename_all = "camelCase")]
    struct Walk {
        max_depth: Option<u8>,
        id: Option<u8>,
    }
    check::<Walk>(&[
        (r#"{"max_depth":1}"#, "`max_depth`: unknown; did you mean `maxDepth`?"),
        (r#"{"depth":1}"#, "`depth`: unknown; did you mean `maxDepth`?"),
        (r#"{"maxDeph":1,"maxDepth":null}"#, "`maxDeph`: unknown; did you mean `maxDepth`?"),
        (r#"{"maxDepth":1,"depth":2}"#, r#"{"maxDepth":1,"id":null}"#),
        (r#"{"toolCallId":"c","sessionId":"s","action":"a"}"#, r#"{"maxDepth":null,"id":null}"#),
    ])
    .await;

    #[data]
    #[serde(rename_all = "camelCase")]
    struct Range {
        max_depth: Option<u8>,
        min_depth: Option<u8>,
    }
    check::<Range>(&[
        (r#"{"min_depth":1}"#, "`min_depth`: unknown; did you mean `minDepth`?"),
        (r#"{"depth":1}"#, "`depth`: unknown; did you mean `maxDepth` or `minDepth`?"),
    ])
    .await;
    field::<Point>(&[(r#"{"X":1,"y":2}"#, "`v.X`: unknown; did you mean `x`?")]).await;

    #[data]
    struct Trip {
        #[serde(rename = "город")]
        city: Option<String>,
    }
    check::<Trip>(&[(r#"{"ГОРОД":"Oslo"}"#, "`ГОРОД`: unknown; did you mean `город`?")]).await;
}

#[tokio::test]
async fn serde_attributes_keep_working() {
    #[data]
    #[serde(deny_unknown_fields)]
    struct Paint {
        #[serde(alias = "colour")]
        color: Color,
        #[serde(rename = "type", default)]
        kind: u8,
        #[serde(skip_deserializing)]
        admin: bool,
    }
    check::<Paint>(&[
        (r#"{"colour":"red","type":"2"}"#, r#"{"color":"red","type":2,"admin":false}"#),
        (r#"{"color":"colour"}"#, r#"`color`: expected "red", "green" or "blue", got "colour""#),
        (r#"{"color":"red","admin":true}"#, "`admin`: unknown; allowed: `color`, `type`"),
    ])
    .await;

    #[data]
    enum Order {
        #[serde(alias = "halt")]
        Stop,
        #[serde(alias = "go")]
        Move(u8),
    }
    field::<Order>(&[(r#""halt""#, r#""Stop""#), (r#"{"go":"1"}"#, r#"{"Move":1}"#)]).await;
    check::<Shape>(&[(
        r#"{"kind":"box","width":1,"height":2}"#,
        r#"{"kind":"rect","width":1,"height":2}"#,
    )])
    .await;
}

#[tokio::test]
async fn denying_unknown_fields_refuses_the_names_that_only_serde_knows() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(crate = "mcp_core::serde", deny_unknown_fields)]
    #[schemars(crate = "mcp_core::schemars")]
    struct Page {
        #[serde(alias = "size")]
        #[schemars(range(max = 10))]
        limit: Option<u8>,
        #[schemars(skip)]
        admin: Option<bool>,
    }
    check::<Page>(&[
        (r#"{"limit":5}"#, r#"{"limit":5,"admin":null}"#),
        (r#"{"size":50}"#, "`size`: unknown; allowed: `limit`"),
        (r#"{"admin":true}"#, "`admin`: unknown; allowed: `limit`"),
    ])
    .await;
}

#[tokio::test]
async fn all_problems_come_at_once_with_their_paths() {
    #[data]
    struct Route {
        name: String,
        start: Point,
        stops: Vec<Point>,
        color: Color,
    }
    let problems = r#"`stops[1].x`: expected an integer, got "a"
- `stops[1].y`: missing; expected an integer
- `color`: expected "red", "green" or "blue", got "Red"
- `name`: missing; expected a string
- `start`: missing; expected an object (with `x` and `y`)"#;
    check::<Route>(&[(r#"{"stops":[{"x":1,"y":2},{"x":"a"}],"color":"Red"}"#, problems)]).await;

    let listed: Vec<_> = (0..50).map(|i| format!("`v[{i}]`: expected a string, got 0")).collect();
    let many = json!(vec![0; 60]).to_string();
    field::<Vec<String>>(&[(&many, &format!("{}\n- and 10 more", listed.join("\n- ")))]).await;
}

#[tokio::test]
async fn bad_arguments_are_a_tool_error_from_2025_11_25_on() {
    let report =
        "Invalid arguments:\n- `a`: missing; expected a number\n- `b`: missing; expected a number";
    for revision in revisions() {
        let mut peer = Peer::start(builder().tool::<add>(), revision).await;
        let kind = if revision >= Revision::V2025_11_25 { "isError" } else { "-32602" };
        for params in [json!({ "name": "add" }), json!({ "name": "add", "arguments": null })] {
            assert_eq!(
                outcome(&peer.request("tools/call", params).await),
                format!("{kind}: {report}")
            );
        }
    }
}

#[tokio::test]
async fn every_constraint_is_enforced() {
    const WARMEST: f32 = 0.7;
    #[data]
    struct Bounded {
        #[arg(min = 1, max = 5)]
        n: Option<u32>,
        #[arg(max = WARMEST)]
        warmth: Option<f32>,
        #[arg(min_length = 2, max_length = 3, pattern = "^[^0-9]*$")]
        text: Option<String>,
        #[arg(max_length = 1)]
        list: Option<Vec<u8>>,
        #[arg(min_length = 1)]
        map: Option<BTreeMap<String, u8>>,
        #[schemars(email)]
        mail: Option<String>,
    }
    let text = "`text`: expected a string (at least 2 characters, at most 3 characters, matching `^[^0-9]*$`), got";
    check::<Bounded>(&[
        (
            r#"{"n":5,"warmth":0.7,"text":"日本語","list":[1],"map":{"a":1},"mail":"a@b"}"#,
            r#"{"n":5,"warmth":0.7,"text":"日本語","list":[1],"map":{"a":1},"mail":"a@b"}"#,
        ),
        (r#"{"n":0}"#, "`n`: expected an integer (at least 1, at most 5), got 0"),
        (r#"{"n":"6"}"#, "`n`: expected an integer (at least 1, at most 5), got 6"),
        (r#"{"warmth":0.71}"#, "`warmth`: expected a number (at most 0.7), got 0.71"),
        (r#"{"text":"é"}"#, &format!(r#"{text} "é""#)),
        (r#"{"text":"a1"}"#, &format!(r#"{text} "a1""#)),
        (
            &json!({ "text": "a".repeat(999) }).to_string(),
            &format!("{text} \"{}… (999 characters)", "a".repeat(79)),
        ),
        (r#"{"list":[1,2]}"#, "`list`: expected an array (at most 1 item), got [1,2]"),
        (
            &json!({ "list": vec![1; 99] }).to_string(),
            &format!(
                "`list`: expected an array (at most 1 item), got [{}1… (99 items)",
                "1,".repeat(39)
            ),
        ),
        (r#"{"map":{}}"#, "`map`: expected an object (at least 1 key), got {}"),
        (r#"{"mail":"a"}"#, r#"`mail`: expected a string (in email format), got "a""#),
    ])
    .await;
    field::<u32>(&[("4294967296", "`v`: expected a value from 0 to 4294967295, got 4294967296")])
        .await;
    field::<NonZeroI32>(&[("-1", "-1"), ("0", "`v`: expected an integer (not 0), got 0")]).await;
    field::<BTreeSet<u8>>(&[(
        r#"[1,"1"]"#,
        r#"`v`: expected an array (no item twice), got [1,"1"]"#,
    )])
    .await;
    field::<(u8, u8)>(&[("[1]", "`v`: expected an array (exactly 2 items), got [1]")]).await;
    field::<Ipv4Addr>(&[(r#""1.2.3""#, r#"`v`: expected a string (in ipv4 format), got "1.2.3""#)])
        .await;
    field::<BTreeMap<u8, bool>>(&[
        (r#"{"1":"true"}"#, r#"{"1":true}"#),
        (r#"{"a":true}"#, r"`v.a`: unknown; allowed: keys matching `^\d+$`"),
    ])
    .await;
}

#[tokio::test]
async fn a_tag_chooses_the_variant_whose_problems_are_reported() {
    #[data]
    struct Draw {
        label: String,
        #[arg(flatten)]
        shape: Shape,
    }
    check::<Draw>(&[
        (r#"{"label":"a","kind":"circle","radius":"2"}"#, r#"{"label":"a","kind":"circle","radius":2}"#),
        (r#"{"label":"a","kind":"rect","width":1}"#, "`height`: missing; expected an integer"),
        (r#"{"label":"a","radius":1}"#, r#"`kind`: missing; expected "circle", "rect" or "dot""#),
        (
            r#"{"kind":"oval","label":1}"#,
            "`kind`: expected \"circle\", \"rect\" or \"dot\", got \"oval\"\n- `label`: expected a string, got 1",
        ),
    ])
    .await;
}

#[tokio::test]
async fn without_a_tag_the_keys_choose_the_variant() {
    check::<Target>(&[
        (r#"{"id":"7"}"#, r#"{"id":7}"#),
        (r#"{"owner":"a"}"#, "`name`: missing; expected a string"),
        (r#"{"owner":1,"name":2}"#, "`owner`: expected a string, got 1\n- `name`: expected a string, got 2"),
        ("{}", "`arguments`: expected an object (with `id`) or an object (with `owner` and `name`), got {}"),
    ])
    .await;

    #[data]
    #[serde(untagged)]
    enum Key {
        Number(u8),
        Text(String),
        Flags(Vec<bool>),
        Numbers(Vec<u8>),
        Texts(Vec<String>),
    }
    field::<Key>(&[
        (r#""5""#, r#""5""#),
        ("5.0", "5"),
        (r#"["1"]"#, r#"["1"]"#),
        (r#"[1,"2"]"#, "[1,2]"),
    ])
    .await;
}

#[tokio::test]
async fn a_variant_that_fits_anything_hides_no_mistake() {
    #[data]
    #[serde(untagged)]
    enum Delete {
        One {
            #[arg(min = 1)]
            id: i64,
        },
        All {},
    }
    check::<Delete>(&[
        (r#"{"id":"5"}"#, r#"{"id":5}"#),
        (r#"{"id":0}"#, "`id`: expected an integer (at least 1), got 0"),
        (r#"{"id":null,"toolCallId":"c"}"#, "{}"),
    ])
    .await;

    #[data]
    struct Sketch {
        #[arg(flatten)]
        shape: Option<Shape>,
    }
    let choices = r#"an object (with `kind`: "circle" and `radius`), an object (with `kind`: "rect", `width` and `height`), an object (with `kind`: "dot") or an object"#;
    check::<Sketch>(&[
        ("{}", "{}"),
        (r#"{"kind":"circle","radius":"2"}"#, r#"{"kind":"circle","radius":2}"#),
        (r#"{"kind":"circle"}"#, "`radius`: missing; expected an integer"),
        (
            r#"{"kind":"oval"}"#,
            &format!(r#"`arguments`: expected {choices}, got {{"kind":"oval"}}"#),
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_deep_recursive_enum_is_converted_and_reported() {
    #[data]
    enum Term {
        Not(Box<Term>),
        All(Vec<Term>),
        Is(bool),
    }
    let deep = |leaf| format!("{}{leaf}{}", r#"{"Not":"#.repeat(100), "}".repeat(100));
    check::<Term>(&[
        (&deep(r#"{"Is":"true"}"#), &deep(r#"{"Is":true}"#)),
        (&deep(r#"{"Is":3}"#), &format!("`{}Is`: expected true or false, got 3", "Not.".repeat(100))),
        (
            r#"{"Not":{"Any":[]}}"#,
            r#"`Not`: expected an object (with `Not`), an object (with `All`) or an object (with `Is`), got {"Any":[]}"#,
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_only_the_rust_type_refuses_still_has_its_path() {
    #[data]
    #[serde(try_from = "i64")]
    struct Even(i64);
    impl TryFrom<i64> for Even {
        type Error = &'static str;
        fn try_from(n: i64) -> Result<Self, &'static str> {
            if n % 2 == 0 { Ok(Self(n)) } else { Err("it must be even") }
        }
    }
    #[data]
    struct Pair {
        a: Even,
        b: Vec<Even>,
    }
    check::<Pair>(&[
        (r#"{"a":1 ,"b":[]}"#, "`a`: it must be even, got 1"),
        ("{\"b\":[],\n\"a\":1\n}", "`a`: it must be even, got 1"),
        (r#"{"a":2,"b":[2,3]}"#, "`b[1]`: it must be even, got 3"),
        (
            r#"{"a":2,"a":4,"b":[]}"#,
            r#"`arguments`: duplicate field `a`, got {"a":2,"a":4,"b":[]}"#,
        ),
    ])
    .await;
    field::<SocketAddr>(&[(r#""x""#, r#"`v`: invalid socket address syntax, got "x""#)]).await;
}

//! The headers in which a stateless request repeats its body.

use mcp_core::{
    ServerBuilder,
    prelude::*,
    serde_json::{Value, json},
};
use mcp_transport::http::Config;

use super::{client::*, fixture::*};

#[tokio::test]
async fn the_standard_headers_must_agree_with_the_body() {
    let site = site().await;
    let post = || site.post(&stateless(hi()));
    let read = stateless(request("resources/read", json!({ "uri": "note://é" })));
    let get = stateless(request("prompts/get", json!({ "name": "greet" })));
    for (draft, fault) in [
        (post().without(VERSION), "`MCP-Protocol-Version` is missing"),
        (post().header(VERSION, "2025-11-25"), "`MCP-Protocol-Version` is `2025-11-25`"),
        (post().without("mcp-method"), "`Mcp-Method` is missing"),
        (post().header("mcp-method", "Tools/Call"), "`Mcp-Method` is `Tools/Call`"),
        (post().without("mcp-name"), "`Mcp-Name` is missing, but the body says `echo`."),
        (post().header("mcp-name", "fail"), "`Mcp-Name` is `fail`, but the body says `echo`."),
        (post().also("mcp-name", "echo"), "`Mcp-Name` is given twice."),
        (post().header("mcp-name", "=?BASE64?ZWNobw==?="), "`Mcp-Name` is `=?BASE64?"),
        (post().header("mcp-name", "=?base64?ZWNobw?="), "`Mcp-Name` is not Base64"),
        (post().header("mcp-name", "=?base64?/w==?="), "`Mcp-Name` is not Base64 of UTF-8"),
        (site.post(&read).header("mcp-name", "note://é"), "`Mcp-Name` has characters"),
        (site.post(&read).without("mcp-name"), "`Mcp-Name` is missing"),
        (site.post(&get).without("mcp-name"), "`Mcp-Name` is missing"),
    ] {
        assert_starts(draft.summary().await, &format!("400 -32020: Header mismatch: {fault}"));
    }
    assert_eq!(post().header("mcp-name", "=?base64?ZWNobw==?=").summary().await, "200 hi");
    let contents = site.post(&read).await.message().await.unwrap();
    assert_eq!(contents["result"]["contents"][0]["text"], "é");
    assert_eq!(site.post(&get).await.status, 200);
}

#[data]
struct Place {
    #[arg(header = "Zone", default = "a")]
    zone: String,
}

#[tool]
struct Route {
    #[arg(header = "Region")]
    #[serde(alias = "area")]
    region: Option<String>,
    #[arg(header = "Shard", default = 7)]
    shard: i64,
    #[arg(header = "Dry-Run")]
    dry: Option<bool>,
    place: Option<Place>,
}

impl Route {
    async fn run(self) -> String {
        json!([self.region, self.shard, self.dry, self.place.map(|place| place.zone)]).to_string()
    }
}

#[tokio::test]
async fn a_param_header_must_agree_with_what_the_handler_gets() {
    let site = Site::start(Server::builder("routes", "1").tool::<Route>(), Config::new()).await;
    let ask = async |arguments: &Value, header: &str| {
        let draft = site.post(&stateless(call("route", arguments.clone())));
        let headers = header.split_once(": ").into_iter();
        headers
            .fold(draft, |d, (name, v)| d.header(&format!("mcp-param-{name}"), v))
            .summary()
            .await
    };
    for (arguments, header, received) in [
        (json!({}), "", json!([null, 7, null, null])),
        (json!({ "region": null }), "Unknown: x", json!([null, 7, null, null])),
        (json!({ "region": "eu" }), "REGION: eu", json!(["eu", 7, null, null])),
        (json!({ "area": "eu" }), "Region: eu", json!(["eu", 7, null, null])),
        (json!({ "region": "" }), "Region: ", json!(["", 7, null, null])),
        (
            json!({ "region": " é\n" }),
            "Region: =?base64?IMOpCg==?=",
            json!([" é\n", 7, null, null]),
        ),
        (json!({}), "Shard: 7", json!([null, 7, null, null])),
        (json!({ "shard": "-5" }), "Shard: -5", json!([null, -5, null, null])),
        (json!({ "shard": 5.0 }), "Shard: 5", json!([null, 5, null, null])),
        (json!({ "shard": 5 }), "Shard: 5.0", json!([null, 5, null, null])),
        (json!({ "dry": "true" }), "Dry-Run: true", json!([null, 7, true, null])),
        (json!({ "place": { "zone": "b" } }), "Zone: b", json!([null, 7, null, "b"])),
        (json!({ "place": r#"{"zone":"b"}"# }), "Zone: b", json!([null, 7, null, "b"])),
        (json!({ "place": {} }), "Zone: a", json!([null, 7, null, "a"])),
    ] {
        assert_eq!(ask(&arguments, header).await, format!("200 {received}"), "{arguments}");
    }
    for (arguments, header, fault) in [
        (json!({ "region": "eu" }), "", "Region` is missing."),
        (json!({ "area": "eu" }), "", "Region` is missing."),
        (json!({ "place": r#"{"zone":"b"}"# }), "", "Zone` is missing."),
        (json!({ "region": "eu" }), "Region: EU", r#"Region` is `EU`, but the argument is "eu"."#),
        (json!({ "area": "eu" }), "Region: us", r#"Region` is `us`, but the argument is "eu"."#),
        (json!({ "region": "5" }), "Region: 5.0", r#"Region` is `5.0`, but the argument is "5"."#),
        (json!({ "region": "é" }), "Region: é", "Region` has characters that need `=?base64?…?=`."),
        (json!({}), "Region: null", "Region` is `null`, but the argument is absent."),
        (json!({}), "Shard: 8", "Shard` is `8`, but the argument is 7."),
        (json!({}), "Zone: a", "Zone` is `a`, but the argument is absent."),
        (json!({ "dry": true }), "Dry-Run: True", "Dry-Run` is `True`, but the argument is true."),
    ] {
        let expected = format!("400 -32020: Header mismatch: `Mcp-Param-{fault}");
        assert_eq!(ask(&arguments, header).await, expected, "{arguments}");
    }

    // Beside an invalid argument, only a mismatch that no conversion could mend counts.
    let (mismatch, invalid) = ("400 -32020: Header mismatch", "200 isError: Invalid arguments");
    for (mut arguments, header, expected) in [
        (json!({ "region": "eu" }), "Region: us", mismatch),
        (json!({ "region": "eu" }), "", mismatch),
        (json!({}), "Region: eu", mismatch),
        (json!({ "shard": "5" }), "Shard: 6", mismatch),
        (json!({ "place": { "zone": "b" } }), "Zone: c", mismatch),
        (json!({ "place": "{}" }), "Zone: é", mismatch),
        (json!({ "region": "eu" }), "Region: eu", invalid),
        (json!({}), "Shard: 7", invalid),
        (json!({ "shard": "5.0" }), "Shard: 5", invalid),
        (json!({ "shard": "" }), "", invalid),
        (json!({ "region": ["eu"] }), "", invalid),
        (json!({ "place": r#"{"zone":"b"}"# }), "Zone: b", invalid),
    ] {
        arguments["dry"] = json!([]);
        assert_starts(ask(&arguments, header).await, expected);
    }

    let handshake = site.post(&call("route", json!({ "region": "eu" })));
    assert_eq!(handshake.summary().await, r#"200 ["eu",7,null,null]"#);
    let tools = site.post(&request("tools/list", json!({}))).await.message().await.unwrap();
    let fields = &tools["result"]["tools"][0]["inputSchema"]["properties"];
    assert_eq!(fields["region"]["x-mcp-header"], "Region");
    assert_eq!(fields["place"]["properties"]["zone"]["x-mcp-header"], "Zone");
}

#[tool]
async fn on_float(#[arg(header = "Ratio")] ratio: f64) -> f64 {
    ratio
}

#[tool]
async fn in_list(places: Vec<Place>) -> usize {
    places.len()
}

#[tool]
async fn twice(#[arg(header = "zone")] zone: String, place: Place) -> String {
    zone + &place.zone
}

#[tool]
async fn with_space(#[arg(header = "My Region")] region: String) -> String {
    region
}

#[test]
fn a_header_for_which_clients_would_drop_the_tool_is_refused_at_registration() {
    type Add = fn(ServerBuilder) -> ServerBuilder;
    let cases: [(Add, _); 4] = [
        (ServerBuilder::tool::<on_float>, "must be a string, an integer or a `bool`"),
        (ServerBuilder::tool::<in_list>, "not one inside a list"),
        (ServerBuilder::tool::<twice>, "two arguments have the header"),
        (ServerBuilder::tool::<with_space>, "needs a name such as `Region`"),
    ];
    for (add, cause) in cases {
        let error = add(Server::builder("bad", "1")).build().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn on_the_older_transport_stateless_headers_are_compared_too() {
    let site = Site::mounted(server().tool::<Route>(), Config::new());
    let (mut stream, path) = site.open_sse().await;
    let post = |message: &Value| site.post(message).path(&path);
    assert_starts(post(&stateless(hi())).header("mcp-name", "fail").summary().await, "400 -32020");
    for hidden in [hi(), json!([hi()])] {
        assert_eq!(post(&hidden).header(VERSION, "2026-07-28").await.status, 400, "{hidden}");
    }

    let routed = stateless(call("route", json!({ "region": "eu" })));
    assert_eq!(post(&routed).header("mcp-param-region", "us").await.status, 202);
    assert_eq!(stream.message().await.unwrap()["error"]["code"], -32020);
    assert_eq!(post(&stateless(hi())).without(VERSION).without("mcp-name").await.status, 202);
    assert_eq!(stream.summary().await, "200 hi");
}

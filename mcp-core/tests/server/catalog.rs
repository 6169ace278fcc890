//! Resources and prompts, and how everything is listed on each revision.

use std::time::Duration;

use mcp_core::{
    CacheHint,
    Revision::{self, *},
    ToolSpec,
    prelude::*,
};
use serde_json::{Value, json};

use crate::{
    fixtures::{Color, Mirror, Point, builder},
    support::{Peer, outcome, revisions},
};

const ICON: &str = "https://example.com/icon.png";

struct Library;

/// Read before you write.
#[server(name = "library", version = "3", title = "Library", description = "Books.", icon = ICON)]
impl Library {
    /// Lends a book.
    #[tool(title = "Lend", icon = ICON, meta("shelf" = 1), idempotent, destructive = false)]
    async fn lend(&self) {}

    /// The rules.
    #[resource("book://rules", title = "Rules", icon = ICON, mime_type = "text/markdown", cache = CacheHint::public(Duration::from_secs(2)))]
    async fn rules(&self) -> &'static str {
        "# Quiet"
    }

    #[resource("book://{id}", title = "Book")]
    async fn book(&self, id: u8) -> Result<Option<String>> {
        match id {
            0 => Err(Error::new("It is being bound.")),
            _ => Ok((id < 10).then(|| format!("Book {id}"))),
        }
    }

    #[resource("book://{id}/cover", mime_type = "image/png")]
    fn cover(&self, id: u8) -> Vec<u8> {
        vec![id, 255]
    }

    #[resource("find://{+path}{?x,y}")]
    async fn find(
        &self,
        path: &str,
        x: Option<i64>,
        #[arg(default = 9)] y: i64,
    ) -> Json<(String, Point)> {
        Json((path.into(), Point { x: x.unwrap_or(0), y }))
    }

    /// Asks for a review.
    #[prompt(title = "Review", icon = ICON)]
    async fn review(
        &self,
        /// The book.
        title: String,
        color: Color,
        #[arg(default = 3)] stars: i64,
    ) -> Vec<PromptMessage> {
        vec![
            PromptMessage::user(format!("{title} {} {stars}", json!(color))),
            PromptMessage::assistant(Content::link("book://1", "one")),
        ]
    }
}

/// `base`, with the members of each addition that `revision` has.
fn since(revision: Revision, mut base: Value, additions: &[(Revision, Value)]) -> Value {
    for (_, members) in additions.iter().filter(|(first, _)| revision >= *first) {
        base.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    }
    base
}

fn icons() -> (Revision, Value) {
    (V2025_11_25, json!({ "icons": [{ "src": ICON }] }))
}

fn title(title: &str) -> (Revision, Value) {
    (V2025_06_18, json!({ "title": title }))
}

#[tokio::test]
async fn the_server_introduces_itself() {
    for revision in revisions() {
        let hello = Peer::start(Library, revision).await.introduce().await;
        let info = match revision.is_stateless() {
            true => &hello["_meta"]["io.modelcontextprotocol/serverInfo"],
            false => &hello["serverInfo"],
        };
        let additions =
            [title("Library"), icons(), (V2025_11_25, json!({ "description": "Books." }))];
        assert_eq!(
            *info,
            since(revision, json!({ "name": "library", "version": "3" }), &additions)
        );
        assert_eq!(hello["instructions"], "Read before you write.");

        let empty = Peer::start(builder(), revision).await.introduce().await;
        assert_eq!(empty["capabilities"], json!({ "logging": {} }));
        for kind in ["tools", "resources", "prompts", "logging"] {
            assert!(hello["capabilities"][kind].is_object(), "{kind}");
        }
    }
}

#[tokio::test]
async fn lists_have_the_fields_of_the_callers_revision() {
    // One server for all, because it keeps its encoded lists.
    let server = Library.into_builder().build().unwrap();
    for revision in revisions() {
        let mut peer = Peer::start(server.clone(), revision).await;
        let mut first =
            async |method, key: &str| peer.result(method, json!({})).await[key][0].take();

        let mut hints = json!({ "idempotentHint": true, "destructiveHint": false });
        if revision == V2025_03_26 {
            hints["title"] = json!("Lend");
        }
        let tool = json!({ "name": "lend", "description": "Lends a book.", "inputSchema": { "type": "object", "properties": {} } });
        let additions = [
            (V2025_03_26, json!({ "annotations": hints })),
            (V2025_06_18, json!({ "_meta": { "shelf": 1 } })),
            title("Lend"),
            icons(),
        ];
        assert_eq!(first("tools/list", "tools").await, since(revision, tool, &additions));

        let rules = json!({ "uri": "book://rules", "name": "rules", "description": "The rules.", "mimeType": "text/markdown" });
        assert_eq!(
            first("resources/list", "resources").await,
            since(revision, rules, &[title("Rules"), icons()])
        );

        let book = json!({ "uriTemplate": "book://{id}", "name": "book" });
        assert_eq!(
            first("resources/templates/list", "resourceTemplates").await,
            since(revision, book, &[title("Book")])
        );

        let review = json!({ "name": "review", "description": "Asks for a review.", "arguments": [
            { "name": "title", "description": "The book.", "required": true },
            { "name": "color", "required": true },
            { "name": "stars", "description": "Default: 3.", "required": false },
        ] });
        assert_eq!(
            first("prompts/list", "prompts").await,
            since(revision, review, &[title("Review"), icons()])
        );
    }
}

#[tokio::test]
async fn only_stateless_results_carry_cache_hints() {
    let rows = [
        ("tools/list", json!({}), json!([60_000, "private"])),
        ("prompts/list", json!({}), json!([60_000, "private"])),
        ("resources/list", json!({}), json!([60_000, "private"])),
        ("resources/templates/list", json!({}), json!([60_000, "private"])),
        ("resources/read", json!({ "uri": "book://rules" }), json!([2000, "public"])),
        ("resources/read", json!({ "uri": "book://1" }), json!([0, "private"])),
    ];
    for revision in revisions() {
        let server = Library.into_builder().cache(CacheHint::private(Duration::from_secs(60)));
        let mut peer = Peer::start(server, revision).await;
        for (method, params, hint) in rows.clone() {
            let result = peer.result(method, params).await;
            let expected = if revision.is_stateless() { hint } else { json!([null, null]) };
            assert_eq!(json!([result["ttlMs"], result["cacheScope"]]), expected, "{method}");
        }
    }
}

#[tokio::test]
async fn lists_keep_their_order_and_are_one_page_unless_the_author_pages() {
    let names: Vec<_> = (0..300).rev().map(|number| format!("t{number}")).collect();
    let server = || {
        names.iter().fold(builder(), |server, name| server.with_tool(Mirror(ToolSpec::new(name))))
    };
    for revision in [V2024_11_05, V2026_07_28] {
        for (server, size) in
            [(server(), 300), (server().page_size(100), 100), (server().page_size(299), 299)]
        {
            let mut peer = Peer::start(server, revision).await;
            let mut cursor = Value::Null;
            for expected in names.chunks(size) {
                let mut page = peer.result("tools/list", json!({ "cursor": cursor })).await;
                cursor = page["nextCursor"].take();
                let listed = page["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]);
                assert_eq!(json!(listed.collect::<Vec<_>>()), json!(expected));
            }
            assert_eq!(cursor, Value::Null);
            assert_eq!(
                outcome(&peer.request("tools/list", json!({ "cursor": "nope" })).await),
                "-32602: Invalid cursor `nope`. List again without one."
            );
        }
    }
}

#[tokio::test]
async fn resources_are_read() {
    let found = |text| json!({ "mimeType": "application/json", "text": text });
    let rows = [
        ("book://rules", json!({ "mimeType": "text/markdown", "text": "# Quiet" })),
        ("book://7", json!({ "text": "Book 7" })),
        ("book://1/cover", json!({ "mimeType": "image/png", "blob": "Af8=" })),
        ("find://a/b%20%C3%A9", found(r#"["a/b é",{"x":0,"y":9}]"#)),
        ("find://5?y=2&z=3&x=-1", found(r#"["5",{"x":-1,"y":2}]"#)),
    ];
    for revision in revisions() {
        let mut peer = Peer::start(Library, revision).await;
        for (uri, mut expected) in rows.clone() {
            expected["uri"] = json!(uri);
            assert_eq!(
                peer.result("resources/read", json!({ "uri": uri })).await["contents"],
                json!([expected])
            );
        }
    }
}

#[tokio::test]
async fn a_missing_resource_has_the_code_of_the_revision() {
    let rows = [
        ("other://1", ""),
        ("book://99", ""),
        ("book://1/back", ""),
        (
            "book://x",
            " Invalid arguments:\n- `id`: expected an integer (at least 0, at most 255), got \"x\"",
        ),
    ];
    for revision in revisions() {
        let mut peer = Peer::start(Library, revision).await;
        let code = if revision.is_stateless() { -32602 } else { -32002 };
        for (uri, detail) in rows {
            assert_eq!(
                peer.request("resources/read", json!({ "uri": uri })).await["error"],
                json!({ "code": code, "message": format!("Resource not found: `{uri}`.{detail}"), "data": { "uri": uri } })
            );
        }
        let failed = peer.request("resources/read", json!({ "uri": "book://0" })).await;
        assert_eq!(outcome(&failed), "-32603: It is being bound.");
    }
}

#[tokio::test]
async fn prompts_convert_their_strings_and_fit_the_revision() {
    for revision in revisions() {
        let mut peer = Peer::start(Library, revision).await;
        let mut get = async |name, arguments: Value| {
            peer.request("prompts/get", json!({ "name": name, "arguments": arguments })).await
        };
        let link = match revision >= V2025_06_18 {
            true => json!({ "type": "resource_link", "uri": "book://1", "name": "one" }),
            false => json!({ "type": "text", "text": "[Resource one: book://1]" }),
        };
        for (stars, text) in [("5", r#"1984 "red" 5"#), ("", r#"1984 "red" 3"#)] {
            let got =
                get("review", json!({ "title": "1984", "color": "red", "stars": stars })).await;
            assert_eq!(got["result"]["description"], "Asks for a review.");
            assert_eq!(
                got["result"]["messages"],
                json!([{ "role": "user", "content": { "type": "text", "text": text } }, { "role": "assistant", "content": link }])
            );
        }
        assert_eq!(
            outcome(&get("review", json!({ "color": "red" })).await),
            "-32602: Invalid arguments:\n- `title`: missing; expected a string"
        );
        assert_eq!(
            outcome(&get("revue", json!({})).await),
            "-32602: Unknown prompt `revue`. The nearest is `review`."
        );
    }
}

#[tokio::test]
async fn a_condition_can_read_the_catalog_while_it_changes() {
    let mirror = |spec| Router::new().with_tool(Mirror(spec));
    let catalog = builder().live([List::Tools]).build().unwrap();
    let (server, catalog) = (catalog.clone(), catalog.catalog());
    let changer = catalog.clone();
    let follows_launch = ToolSpec::new("abort").visible_if(move |cx| {
        changer.replace(mirror(ToolSpec::new("launch"))).unwrap();
        cx.tool_info("launch").is_some()
    });
    catalog.add(mirror(follows_launch)).unwrap();
    let mut peer = Peer::start(server, V2026_07_28).await;
    assert_eq!(outcome(&peer.call("abort", json!({})).await), "{}");
}

#[tokio::test]
async fn a_variable_that_leads_out_of_a_folder_is_not_found_unless_it_is_wanted_raw() {
    macro_rules! server {
        ($($name:ident($($option:tt)*)),*) => {{
            $(#[resource($($option)*)] async fn $name(value: Option<String>) -> Option<String> { value })*
            builder()$(.resource::<$name>())*
        }};
    }
    let server = server!(
        segment("doc://{value}"),
        rest("tree://{+value}"),
        file("file://{+value}"),
        query("find://all{?value}"),
        raw("raw://{+value}", raw_variables)
    );
    let mut peer = Peer::start(server, V2025_11_25).await;
    for (uri, value) in [
        ("doc://a..b", Some("a..b")),
        ("doc://owner%2Frepo", Some("owner/repo")),
        ("doc://c:d", Some("c:d")),
        ("doc://..", None),
        ("doc://..%2Fsecret", None),
        ("doc://%2e%2E%5Csecret", None),
        ("doc://%2Fetc", None),
        ("doc://C:%5Cboot.ini", None),
        ("tree://a/.b/c...", Some("a/.b/c...")),
        ("tree://a/../../b", None),
        ("tree://a%00.txt", None),
        ("tree:///etc/passwd", None),
        ("tree://%5C%5Chost", None),
        ("file:///etc/hosts", Some("/etc/hosts")),
        ("file:///srv/..%2Fetc", None),
        ("find://all?value=a/b", Some("a/b")),
        ("find://all?value=../b", None),
        ("raw:///a/..%2Fb%00", Some("/a/../b\0")),
    ] {
        let response = peer.request("resources/read", json!({ "uri": uri })).await;
        assert_eq!(response["result"]["contents"][0]["text"].as_str(), value, "{uri}");
        assert_eq!(response["error"]["code"].as_i64(), value.is_none().then_some(-32002), "{uri}");
    }
}

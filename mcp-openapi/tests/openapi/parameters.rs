//! Where parameters go, and what an argument cannot change.

use serde_json::{Value, json};

use crate::support::*;

/// The "Style Examples" of OpenAPI 3.1.1, for an empty string, a string, an array and an object.
/// `-` stands for a case that the table or the location lacks.
#[rustfmt::skip]
const STYLES: [(&str, &str, bool, [&str; 4]); 15] = [
    ("path", "matrix", false, [";color", ";color=blue", ";color=blue,black,brown", ";color=R,100,G,200,B,150"]),
    ("path", "matrix", true, [";color", ";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200;B=150"]),
    ("path", "label", false, [".", ".blue", ".blue,black,brown", ".R,100,G,200,B,150"]),
    ("path", "label", true, [".", ".blue", ".blue.black.brown", ".R=100.G=200.B=150"]),
    ("path", "simple", false, ["-", "blue", "blue,black,brown", "R,100,G,200,B,150"]),
    ("path", "simple", true, ["-", "blue", "blue,black,brown", "R=100,G=200,B=150"]),
    ("header", "simple", false, ["", "blue", "blue,black,brown", "R,100,G,200,B,150"]),
    ("header", "simple", true, ["", "blue", "blue,black,brown", "R=100,G=200,B=150"]),
    ("query", "form", false, ["color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"]),
    ("query", "form", true, ["color=", "color=blue", "color=blue&color=black&color=brown", "R=100&G=200&B=150"]),
    ("query", "spaceDelimited", false, ["-", "-", "color=blue%20black%20brown", "color=R%20100%20G%20200%20B%20150"]),
    ("query", "pipeDelimited", false, ["-", "-", "color=blue%7Cblack%7Cbrown", "color=R%7C100%7CG%7C200%7CB%7C150"]),
    ("query", "deepObject", true, ["-", "-", "-", "color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"]),
    ("cookie", "form", false, ["color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"]),
    // The table's `&` is no separator of cookies, as its Appendix D says.
    ("cookie", "form", true, ["color=", "color=blue", "color=blue; color=black; color=brown", "R=100; G=200; B=150"]),
];

#[tokio::test]
async fn each_style_gives_the_specifications_example() {
    let api = Api::new().await;
    let values = json!(["", "blue", ["blue", "black", "brown"], { "R": 100, "G": 200, "B": 150 }]);
    for (location, style, explode, examples) in STYLES {
        for (value, expected) in
            values.as_array().unwrap().iter().zip(examples).filter(|it| it.1 != "-")
        {
            let color = json!({ "name": "color", "in": location, "style": style, "explode": explode, "schema": {} });
            let place = if location == "path" { "get /x{color}" } else { "get /x" };
            let seen = api
                .call(one(place, json!({ "parameters": [color] })), json!({ "color": value }))
                .await
                .unwrap();
            let found = match location {
                "path" => &seen.line["GET /v1/x".len()..],
                "query" => &seen.line["GET /v1/x?".len()..],
                "header" => seen.header("color"),
                _ => seen.header("cookie"),
            };
            assert_eq!(found, expected, "{location} {style} {explode}");
        }
    }
}

fn files() -> mcp_openapi::OpenApi {
    let parameters = json!([
        { "name": "name", "in": "path" },
        { "name": "q", "in": "query" },
        { "name": "raw", "in": "query", "allowReserved": true },
        { "name": "filter", "in": "query", "schema": { "type": "object" } },
        { "name": "json", "in": "query", "content": { "application/json": { "schema": {} } } },
        { "name": "page[size]", "in": "query", "schema": { "type": "integer", "default": 9 } },
        { "name": "X-Note", "in": "header" },
        { "name": "Host", "in": "header" },
        { "name": "theme", "in": "cookie" },
    ]);
    one("get /files/{name}/raw#latest", json!({ "parameters": parameters }))
}

#[tokio::test]
async fn a_value_stays_one_value() {
    let api = Api::new().await;
    let text = "a/b?c#d&e=f; é+%2e";
    let arguments = json!({ "name": text, "q": text, "raw": text, "json": { "a": [1] }, "theme": text, "page_size": "5" });
    let seen = api.call(files(), arguments).await.unwrap();
    let encoded = "a%2Fb%3Fc%23d%26e%3Df%3B%20%C3%A9%2B%252e";
    let rest =
        "raw=a/b?c%23d%26e=f%3B%20%C3%A9%2B%252e&json=%7B%22a%22%3A%5B1%5D%7D&page%5Bsize%5D=5";
    assert_eq!(seen.line, format!("GET /v1/files/{encoded}/raw?q={encoded}&{rest}"));
    assert_eq!(seen.header("cookie"), format!("theme={encoded}"));

    let plain = api.call(files(), json!({ "name": "a", "q": null })).await.unwrap();
    assert_eq!(plain.line, "GET /v1/files/a/raw");
}

#[tokio::test]
async fn an_argument_cannot_leave_its_place() {
    let api = Api::new().await;
    for (key, value, cause) in [
        ("name", json!(".."), "cannot be empty or have `..`"),
        ("name", json!("a/../../b"), "cannot be empty or have `..`"),
        ("name", json!("..\\b"), "cannot be empty or have `..`"),
        ("name", json!("..;"), "cannot be empty or have `..`"),
        ("name", json!(""), "cannot be empty"),
        ("name", json!("."), "cannot be `.` or `..`"),
        ("X-Note", json!("a\r\nX-Admin: 1"), "cannot hold a line break"),
        ("filter", json!({ "q": "other" }), "its key `q` is the name of another parameter"),
        ("Host", json!("other.example"), "`Host`: unknown"),
        ("dry_run", json!(true), "`dry_run`: unknown"),
    ] {
        let mut arguments = json!({ "name": "a" });
        arguments[key] = value;
        let error = api.call(files(), arguments).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn equal_names_are_kept_apart() {
    let mut operation = body("application/json", json!({ "properties": { "id": {}, "name": {} } }));
    operation["parameters"] =
        json!([{ "name": "id", "in": "query" }, { "name": "v", "in": "query" }]);
    let mut document = document("put /pets/{id}", operation);
    document["paths"]["/pets/{id}"]["parameters"] =
        json!([{ "name": "id", "in": "path" }, { "name": "v", "in": "query", "required": true }]);
    let arguments = json!({ "path_id": "1", "query_id": "2", "body_id": 3, "name": "Rex" });
    let seen = Api::new().await.call(parse(&document), arguments).await.unwrap();
    assert_eq!(
        (&*seen.line, &*seen.body),
        ("PUT /v1/pets/1?id=2", &br#"{"id":3,"name":"Rex"}"#[..])
    );
}

#[tokio::test]
async fn the_nearest_server_counts_with_its_variables() {
    let api = Api::new().await;
    let variables = json!({ "stage": { "default": "live", "enum": ["live", "test"] } });
    let servers = json!([{ "url": format!("{}/{{stage}}", api.url), "variables": variables }]);
    let mut document = document("get /a", json!({ "servers": servers }));
    document["servers"] = json!([{ "url": format!("{}/other", api.url) }]);
    call(parse(&document), json!({})).await;
    call(parse(&document).server_variable("stage", "test"), json!({})).await;
    assert_eq!(
        Value::from_iter(api.take().into_iter().map(|it| it.line)),
        json!(["GET /live/a", "GET /test/a"])
    );

    let error = |name, value| {
        parse(&document).server_variable(name, value).router().unwrap_err().to_string()
    };
    assert_eq!(error("stage", "lvie"), "the server variable `stage` takes live, test");
    assert_eq!(error("stgae", "live"), "the document has no server variable `stgae`");
    let nowhere = call(one("get /a", json!({})), json!({})).await.text();
    assert!(nowhere.ends_with("has to give it a base URL."), "{nowhere}");
}

//! What is mended in a derived schema, and what gets a warning instead.

use std::collections::HashMap;

use mcp_core::{Warning, model::ToolInfo};

use super::*;
use crate::fixtures::Color;

#[data]
struct Link {
    #[schemars(url)]
    to: String,
    #[schemars(email)]
    from: Option<String>,
}

#[data]
struct Count {
    #[arg(max = i64::MAX, default = i64::MIN)]
    n: i64,
}

fn warnings(spec: ToolSpec) -> Vec<Warning> {
    builder().with_tool(Mirror(spec)).build().unwrap().warnings()
}

#[tokio::test]
async fn what_a_host_would_lose_moves_into_the_description() {
    let (most, least) = (i64::MAX, i64::MIN);
    let rows = [
        (
            taking::<Link>(),
            json!({
                "to": { "type": "string", "description": "In uri format." },
                "from": { "type": "string", "format": "email" },
            }),
            json!({ "to": "here" }),
            r#"`to`: expected a string (in uri format, such as "https://example.com/page"), got "here""#,
        ),
        (
            taking::<Count>(),
            json!({ "n": { "type": "integer", "description": format!("At most {most}. Default: {least}.") } }),
            json!({ "n": 1_u64 << 63 }),
            "`n`: expected an integer (at most 9223372036854775807), got 9223372036854775808",
        ),
        (
            taking::<One<HashMap<u32, bool>>>(),
            json!({ "v": {
                "type": "object",
                "additionalProperties": { "type": "boolean" },
                "description": r"Keys match `^\d+$`.",
            } }),
            json!({ "v": { "a": true } }),
            r"`v.a`: unknown; allowed: keys matching `^\d+$`",
        ),
    ];
    for (spec, properties, arguments, refusal) in rows {
        assert_eq!(listed(spec.clone()).await["inputSchema"]["properties"], properties);
        assert_eq!(called(spec.clone(), arguments).await, refusal);
        assert_eq!(warnings(spec), []);
    }
}

#[tokio::test]
async fn a_result_has_no_format_for_a_client_to_check() {
    let tool = listed(ToolSpec::new("t").output::<Json<Link>>()).await;
    assert_eq!(
        tool["outputSchema"]["properties"],
        json!({
            "to": { "type": "string", "description": "In uri format." },
            "from": { "type": ["string", "null"], "description": "In email format." },
        })
    );
}

#[tokio::test]
async fn a_server_and_its_clients_find_the_same_warnings() {
    #[data]
    enum Filter {
        #[serde(rename = "")]
        None,
        All,
    }
    let supplied = |field| {
        ToolSpec::new("t").input_schema(json!({ "type": "object", "properties": { "v": field } }))
    };
    let rows: [(ToolSpec, &[&str]); 11] = [
        (taking::<One<usize>>().output::<Json<One<u64>>>(), &[]),
        (taking::<One<(i64, i64)>>(), &[]),
        (ToolSpec::new("files.read"), &["Anthropic and OpenAI"]),
        (taking::<One<Filter>>(), &["Gemini"]),
        (taking::<One<Vec<Option<bool>>>>(), &["Gemini"]),
        (taking::<One<(String, bool)>>(), &["Codex"]),
        (taking::<One<u64>>(), &["Claude Code, Gemini CLI and opencode"]),
        (supplied(json!({ "type": "integer", "maximum": i64::MAX })), &["Anthropic"]),
        (supplied(json!({ "type": "string", "format": "uri" })), &["OpenAI"]),
        (
            supplied(
                json!({ "type": "object", "patternProperties": { "^a": { "type": "string" } } }),
            ),
            &["Codex"],
        ),
        (supplied(json!({ "type": "string", "const": "a" })), &["Gemini"]),
    ];
    for (spec, hosts) in rows {
        let own = warnings(spec.clone());
        assert_eq!(own.iter().map(|warning| warning.host).collect::<Vec<_>>(), hosts);
        assert!(own.iter().all(|warning| warning.message.contains(warning.host)), "{own:?}");
        let tool: ToolInfo = serde_json::from_value(listed(spec).await).unwrap();
        assert_eq!(tool.warnings(Revision::V2026_07_28), own);
    }
}

#[test]
fn a_prompt_that_refuses_placeholders_gets_a_warning() {
    #[prompt]
    async fn texts(a: String, b: Option<String>) -> String {
        format!("{a} {b:?}")
    }
    #[prompt]
    async fn number(a: String, b: Option<u8>) -> String {
        format!("{a} {b:?}")
    }
    #[prompt]
    async fn choice(_color: Color) -> &'static str {
        ""
    }
    let server = builder().prompt::<texts>().prompt::<number>().prompt::<choice>();
    let warnings: Vec<_> =
        server.build().unwrap().warnings().iter().map(Warning::to_string).collect();
    let message = "it refuses `$1`, `$2` and so on as its arguments, with which opencode fetches each prompt. Make them plain strings";
    assert_eq!(warnings, ["number", "choice"].map(|name| format!("prompt `{name}`: {message}")));
}

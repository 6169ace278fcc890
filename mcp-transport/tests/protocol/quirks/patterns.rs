//! A published pattern is JavaScript's, and means what the server enforces.

use std::{borrow::Cow, cell::Cell};

use mcp_core::schemars::{Schema, SchemaGenerator, json_schema};

use super::*;
use crate::live::run_time::has_jsonschema;

thread_local!(static SOURCE: Cell<&'static str> = const { Cell::new("") });

/// A string with the pattern in `SOURCE`.
#[derive(mcp_core::serde::Serialize)]
#[serde(crate = "mcp_core::serde")]
struct Patterned;

impl JsonSchema for Patterned {
    fn schema_name() -> Cow<'static, str> {
        "Patterned".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": SOURCE.get() })
    }
}

fn with_pattern(source: &'static str) -> ToolSpec {
    SOURCE.set(source);
    taking::<One<Patterned>>().output::<Json<One<Patterned>>>()
}

#[tokio::test]
async fn it_is_translated_or_left_out_and_enforced_either_way() {
    // The source, what is published, a text that matches, and one that does not.
    let rows = [
        (r"^[a-z0-9_.-]+\.\d{1,3}\/$", Some(r"^[a-z0-9_.-]+\.\d{1,3}\/$"), "a-b.12/", "a.x/"),
        (r"^\d\-\#[\-\&\]]$", Some(r"^\d-#[\-&\]]$"), "1-#]", "1-#a"),
        (r"\Aab\z", Some("^ab$"), "ab", "ab\n"),
        ("^(?P<x>a)(?<y>b)(?:c)$", Some("^(a)(b)(?:c)$"), "abc", "ab"),
        (r"^\x{E9}\a\x{2E}\x41$", Some(r"^é\x07\.\x41$"), "é\u{7}.A", "é\u{7}xA"),
        ("^a]}[]b]$", Some(r"^a\]\}[\]b]$"), "a]}]", "a]}c"),
        ("^[--a]$", Some(r"^[\--a]$"), "-", "0"),
        (r"^\s[\s,]$", Some(r"^\s[\s,]$"), "\u{a0}\u{3000}", "\u{85},"),
        (r"^\S[\S]$", Some(r"^\S[\S]$"), "é\u{85}", "a\u{2003}"),
        (r"^[^\s]$", Some(r"^[^\s]$"), "a", "\u{feff}"),
        ("^.$", Some("^.$"), "😀", "\r"),
        ("(?i)^[a-z]+$", None, "Ada", "Ada1"),
        ("^(?i:a)b$", None, "Ab", "AB"),
        ("(?s)^.$", None, "\n", "ab"),
        ("^[[:alpha:]]+$", None, "Ada", ":]1"),
        ("^a++$", None, "aa", "b"),
        (r"\<a\>", None, "b a", "ba"),
    ];
    for (source, published, good, bad) in rows {
        let tool = listed(with_pattern(source)).await;
        for schema in ["inputSchema", "outputSchema"] {
            let field = &tool[schema]["properties"]["v"];
            assert_eq!(field["pattern"].as_str(), published, "{source}");
            assert_eq!(field["description"], format!("Matching `{source}`."));
        }
        for (text, is_valid) in [(good, true), (bad, false)] {
            let told = called(taking::<One<Patterned>>(), json!({ "v": text })).await;
            assert_eq!(told.starts_with("{\"v\":"), is_valid, "{source} on {text:?}: {told}");
        }
    }
}

#[tokio::test]
async fn a_result_loses_one_that_has_no_sure_translation() {
    for source in [r"^\p{Greek}$", "^[a-z&&[^b]]$", "^(?=a)", "("] {
        SOURCE.set(source);
        let tool = listed(ToolSpec::new("t").output::<Json<One<Patterned>>>()).await;
        assert_eq!(tool["outputSchema"]["properties"]["v"].get("pattern"), None, "{source}");
    }
}

#[test]
fn a_supplied_one_gets_a_warning_only_if_it_is_not_javascripts() {
    let in_every_build = [("(?i)a", 1), (r"a\-b", 1), ("(?<x>a)", 0)];
    let with_jsonschema =
        [(r"\p{L}(?<x>a)", 0), ("(?=a)", 0)].into_iter().filter(|_| has_jsonschema());
    for (source, count) in in_every_build.into_iter().chain(with_jsonschema) {
        let field = json!({ "type": "string", "pattern": source });
        let schema = json!({ "type": "object", "properties": { "v": field } });
        let server = builder().with_tool(Mirror(ToolSpec::new("t").output_schema(schema)));
        let warnings = server.build().unwrap().warnings();
        assert_eq!(warnings.len(), count, "{source}");
        assert!(warnings.iter().all(|warning| warning.message.contains(source)));
    }
}

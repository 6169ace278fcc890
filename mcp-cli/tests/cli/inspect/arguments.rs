//! `KEY=VALUE`, and the ways to name a server.

use serde_json::json;

use super::*;
use crate::support::Outcome;

/// Calls a tool with these properties. Its result is the request that it got.
fn call(properties: &Value, words: &[&str]) -> Outcome {
    let schema = json!({ "properties": properties, "$defs": { "id": { "type": "integer" } } });
    let list = json!({ "tools": [{ "name": "t", "inputSchema": schema }] });
    let args = [&["--json", "call", "t"], words].concat();
    run(on_canned(&[list], &args).arg("echo"))
}

#[test]
fn a_value_gets_the_type_that_the_schema_has() {
    let of = |kind| json!({ "type": kind });
    let list = |kind| json!({ "type": "array", "items": of(kind) });
    let or_null = |kind| json!({ "anyOf": [of(kind), of("null")] });
    for (schema, values, expected) in [
        (of("string"), &["007"][..], r#""007""#),
        (of("string"), &["true"], r#""true""#),
        (of("string"), &["a=b \"c\""], r#""a=b \"c\"""#),
        (of("string"), &[""], r#""""#),
        (of("boolean"), &["true"], "true"),
        (of("number"), &["-1.50"], "-1.50"),
        (json!({ "$ref": "#/$defs/id" }), &["18446744073709551617"], "18446744073709551617"),
        (json!({ "enum": ["1", "2"] }), &["1"], r#""1""#),
        (or_null("integer"), &["null"], "null"),
        (or_null("string"), &["null"], r#""null""#),
        (of("object"), &[r#"{"x":1}"#], r#"{"x":1}"#),
        (list("string"), &["1"], r#"["1"]"#),
        (list("integer"), &["1", "2"], "[1,2]"),
        (list("integer"), &["[1,2]"], "[1,2]"),
    ] {
        let words: Vec<_> = values.iter().map(|value| format!("a={value}")).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let sent = call(&json!({ "a": schema }), &words).ok().stdout;
        assert!(sent.contains(&format!(r#""arguments":{{"a":{expected}}}"#)), "{words:?}: {sent}");
    }
}

#[test]
fn a_word_that_does_not_fit_is_a_mistake() {
    let properties = json!({ "count": { "type": "integer" }, "dry_run": { "type": "boolean" } });
    for (words, cause) in [
        (&["count=many"][..], "`count` takes a number"),
        (&["dry_run=yes"], "`dry_run` takes true or false"),
        (&["dryrun=true"], "no argument `dryrun`; it takes `count`, `dry_run`"),
        (&["count=1", "count=2"], "`count` is given more than once"),
        (&["count=1", "s3cret"], "argument 2 is not KEY=VALUE"),
    ] {
        let outcome = call(&properties, words);
        outcome.fails(2, cause);
        assert!(!outcome.stderr.contains("s3cret"));
    }
}

#[test]
fn a_prompt_takes_pairs_as_text() {
    let prompt = run(&mut on("calculator", &["prompt", "solve", "problem=42"])).ok().stdout;
    assert!(prompt.ends_with("\n\n42"), "{prompt}");
}

#[test]
fn a_server_is_named_from_a_config_file() {
    let folder = Folder::new();
    let entry = |name| json!({ "command": path(name) });
    folder.write("one.json", json!({ "servers": { "m": entry("minimal") } }).to_string());
    let two = json!({ "mcpServers": { "m": entry("minimal"), "c": entry("calculator") } });
    folder.write("two.json", two.to_string());
    assert_eq!(folder.run(&["call", "echo", "text=1", "--config=one.json"]).ok().stdout, "1");
    let call = ["call", "calculate", "expression=6*7", "--config=two.json", "--server=c"];
    assert!(folder.run(&call).ok().stdout.contains("42"));
    folder.run(&call[..4]).fails(2, "give `--server` one of the file's servers");
}

#[test]
fn without_a_server_the_cargo_project_is_built() {
    let project = Folder::with_project("minimal");
    assert_eq!(project.run(&["call", "add", "a=1", "b=2"]).ok().stdout, "3");
    project.write("src/main.rs", "fn main() { nothing }");
    project.run(&["list"]).fails(1, "cannot find value `nothing`");
    Folder::new().run(&["list"]).fails(2, "is not in a Cargo project");
}

//! `snapshot` and `diff`. The library's tests have the rules of the comparison.

use serde_json::json;

use super::*;

fn catalog(tools: &[(&str, &str)]) -> [Value; 1] {
    let tool =
        |(name, text): &(_, _)| json!({ "name": name, "description": text, "inputSchema": {} });
    [json!({ "tools": Value::from_iter(tools.iter().map(tool)) })]
}

#[test]
fn diff_exits_with_1_only_if_a_caller_could_break() {
    let folder = Folder::new();
    let snapshot = |tools| run(&mut on_canned(&catalog(tools), &["snapshot"])).ok().stdout;
    let saved = snapshot(&[("a", "Old"), ("b", "B")]);
    assert_eq!(saved, snapshot(&[("b", "B"), ("a", "Old")]));
    // This is how Windows PowerShell saves what is redirected to a file.
    let text = format!("\u{feff}{}", saved.replace('\n', "\r\n"));
    folder.write("saved.json", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let diff = |tools, flags: &[&str]| {
        let args = [&["diff", "saved.json"], flags].concat();
        run(on_canned(&catalog(tools), &args).current_dir(&folder.path))
    };

    assert_eq!(diff(&[("a", "Old"), ("b", "B")], &[]).ok().stdout, "ok       Nothing has changed.");
    let reworded = r#"changed  tool `a`: `description` was "Old", and is now "New""#;
    assert_eq!(diff(&[("a", "New"), ("b", "B")], &[]).ok().stdout, reworded);
    let broken = diff(&[("a", "New")], &[]);
    broken.fails(1, "1 of 2 changes could break a caller");
    assert_eq!(broken.stdout, format!("breaking tool `b`: it was removed\n{reworded}"));
    let removed = json!({ "subject": "tool `b`", "change": "it was removed", "isBreaking": true });
    let expected = json!({ "breaking": true, "differences": [removed] });
    assert_eq!(diff(&[("a", "Old")], &["--json"]).json(), expected);
}

#[test]
fn diff_exits_with_2_if_it_cannot_compare() {
    let folder = Folder::new();
    folder.write("other.json", "{}");
    folder.write("saved.json", run(&mut on("everything", &["snapshot"])).ok().stdout);
    let diff = |file| run(on("everything", &["diff", file]).current_dir(&folder.path));
    diff("saved.json").ok();
    diff("absent.json").fails(2, "there is no file absent.json");
    diff("other.json").fails(2, "it has no `snapshotVersion`");
    folder.run(&["diff", "saved.json", "--", "no-such-server"]).fails(2, "cannot start");
}

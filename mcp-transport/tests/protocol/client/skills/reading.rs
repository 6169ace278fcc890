//! What the client fetches, and what it refuses.

use mcp_core::client::{ClientError, RemoteSkill};

use super::*;

async fn only_skill(entry: Value, served: &str) -> (RemoteSkill, Seen) {
    let (server, seen) = foreign(json!([entry]), served);
    let client = plain().connect(server).await.unwrap();
    (client.skills().await.unwrap().pop().expect("the entry is valid"), seen)
}

#[track_caller]
fn assert_unverified<T: std::fmt::Debug>(outcome: Result<T, ClientError>, cause: &str) {
    assert!(matches!(outcome, Err(ClientError::Unverified { .. })), "{outcome:?}");
    assert_has(outcome.unwrap_err(), cause);
}

#[tokio::test]
async fn only_a_listed_file_is_fetched_and_only_when_it_is_read() {
    let text = skill_md("pdf");
    let (pdf, seen) = only_skill(entry(PDF, &text), &text).await;
    for path in ["new.md", "../word/SKILL.md", "skill://word/SKILL.md", "file:///etc/passwd"] {
        assert_unverified(pdf.read(path).await, "is not one of its files");
    }
    assert_eq!(seen.count("resources/read"), 0);
    assert_eq!(pdf.load().await.unwrap(), text);
    assert_eq!(seen.count("resources/read"), 1);
}

#[tokio::test]
async fn a_file_that_differs_from_its_entry_is_refused() {
    let text = skill_md("pdf");
    let (other, more) =
        (text.replace("About", "Steal"), text.replace("---\nDo", "hooks: x\n---\nDo"));
    for (described, served, cause) in [
        (&*text, &*text.replace("Do", "Go"), "does not have the digest in its entry"),
        (&text, &format!("{text}!"), "has 50 bytes, and its entry says 49"),
        (&other, &other, "its frontmatter differs from its entry in `description`"),
        (&more, &more, "its frontmatter differs from its entry in `hooks`"),
        ("Do it.", "Do it.", "`SKILL.md`, line 1: the first line must be `---`"),
    ] {
        assert_unverified(only_skill(entry(PDF, described), served).await.0.load().await, cause);
    }
    let mut large = entry(PDF, &text);
    large["resources"][0]["size"] = (17 << 20).into();
    let (pdf, seen) = only_skill(large, &text).await;
    assert_unverified(pdf.load().await, "a skill can have 16777216");
    assert_eq!(seen.count("resources/read"), 0);
}

#[tokio::test]
async fn the_frontmatter_of_another_parser_is_the_same() {
    let text = skill_md("pdf").replace("---\nDo", "version: 1.0\nquick: yes\n---\nDo");
    for (version, quick) in [(json!(1), json!("yes")), (json!(1.0), json!(true))] {
        let mut entry = entry(PDF, &text);
        entry["frontmatter"]["version"] = version;
        entry["frontmatter"]["quick"] = quick;
        assert_eq!(only_skill(entry, &text).await.0.load().await.unwrap(), text);
    }
}

#[tokio::test]
async fn an_invalid_entry_is_left_out_and_costs_no_other() {
    let good = entry("skill://good/pdf/SKILL.md", "");
    let file = entry(PDF, "")["resources"][0].clone();
    for (member, value, cause) in [
        ("/uri", json!("skill://pdf/README.md"), "is not that of a `SKILL.md`"),
        ("/uri", json!("skill://../pdf/SKILL.md"), "is not that of a `SKILL.md`"),
        ("/frontmatter/name", json!("word"), "is not that of its directory"),
        ("/frontmatter/description", json!(5), "it has no `description`"),
        ("/resources", json!("static"), "neither a list nor `dynamic`"),
        ("/resources", json!([]), "its files lack `SKILL.md`"),
        ("/resources", json!([file, file]), "is listed twice"),
        ("/resources/0/uri", json!("skill://pdf2/a"), "is outside its directory"),
        ("/resources/0/uri", json!("skill://pdf/%2e%2e/a"), "is outside its directory"),
        ("/resources/0/digest", json!("md5:00"), "has no SHA-256 digest"),
    ] {
        let mut bad = entry(PDF, "");
        *bad.pointer_mut(member).unwrap() = value;
        let client = plain().connect(foreign(json!([bad, good, good]), "").0).await.unwrap();
        assert_eq!(listed(&client).await, ["skill://good/pdf/SKILL.md"]);
        assert_has(client.skill(PDF).await.unwrap_err(), cause);
    }
    let client = plain().connect(foreign(json!([good]), "").0).await.unwrap();
    assert_has(client.skill(PDF).await.unwrap_err(), "and sent `skill://good/pdf/SKILL.md`");
}

#[tokio::test]
async fn a_dynamic_skill_is_read_only_on_request_and_within_the_limits() {
    let mut dynamic = entry(PDF, "");
    dynamic["resources"] = "dynamic".into();
    let (pdf, _) = only_skill(dynamic.clone(), &skill_md("pdf")).await;
    assert_unverified(pdf.load().await, "`allow_dynamic`");
    let pdf = pdf.allow_dynamic();
    assert_eq!(pdf.load().await.unwrap(), skill_md("pdf"));
    assert_unverified(pdf.read("../word/a").await, "is not one of its files");
    for number in (1..512).chain([1]) {
        pdf.read(&number.to_string()).await.unwrap();
    }
    assert_unverified(pdf.read("512").await, "limit of 512 files");
    let (word, _) = only_skill(dynamic, &skill_md("word")).await;
    assert_unverified(word.allow_dynamic().load().await, "differs from its entry in `name`");
}

#[tokio::test]
async fn an_undeclared_method_is_not_sent() {
    let (server, seen) = scripted(|_, _, _| None);
    let client = plain().connect(server).await.unwrap();
    assert_eq!(listed(&client).await, [""; 0]);
    assert_has(client.skill(PDF).await.unwrap_err(), "does not declare the skills extension");
    assert_eq!(seen.count("skills/list") + seen.count("skills/get"), 0);
    let client = plain().connect(foreign(json!([]), "").0).await.unwrap();
    assert_has(client.read_directory("skill://pdf").await.unwrap_err(), "`directoryRead`");
}

#[tokio::test]
async fn a_cached_file_that_is_older_than_the_entry_is_fetched_again() {
    let version = |count: usize| format!("{}Version {count}", skill_md("pdf"));
    let (server, seen) = scripted(move |method, request, seen| {
        let text = version(seen.count("skills/get"));
        let answer = match method {
            "server/discover" => json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": { "extensions": { "io.modelcontextprotocol/skills": {} } },
            }),
            "skills/get" => json!({ "skill": entry(PDF, &text) }),
            _ => json!({ "contents": [{ "uri": PDF, "text": text }], "ttlMs": 3_600_000 }),
        };
        Some(vec![result(request, answer)])
    });
    let client = plain().connect(server).await.unwrap();
    for count in [1, 2] {
        let pdf = client.skill(PDF).await.unwrap();
        assert_eq!([pdf.load().await.unwrap(), pdf.load().await.unwrap()], [count; 2].map(version));
        assert_eq!(seen.count("resources/read"), count);
    }
}

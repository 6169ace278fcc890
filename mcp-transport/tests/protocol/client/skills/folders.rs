//! Which folders and frontmatters are accepted, and what the others are refused with.

use std::{fs, path::Path};

use mcp_core::skills::SkillInfo;
use mcp_transport::skills::from_dir;

use super::*;

fn with_text(text: impl Into<Vec<u8>>) -> Result<Skills, String> {
    Skills::from_files([("pdf/SKILL.md", text.into())]).map_err(|error| error.to_string())
}

fn files(skills: &Skills) -> Vec<Vec<&str>> {
    skills.entries().iter().map(|it| it.files().iter().map(|file| &*file.uri).collect()).collect()
}

fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

#[test]
fn every_field_is_kept_with_any_line_ends_and_a_bom() {
    let text = "---\nname: pdf\ndescription: >\n  Fills\n  forms.\nuser-invocable: no\nquick: True\n\
        metadata: &m {version: '1.0', pages: 3}\nagain: *m\n--- \nBody\n---\n";
    let metadata = json!({ "version": "1.0", "pages": 3 });
    let fields = json!({
        "name": "pdf", "description": "Fills forms.\n", "user-invocable": "no", "quick": true,
        "metadata": metadata, "again": metadata,
    });
    for text in [text.to_owned(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        let skills = with_text(&*text).unwrap();
        assert_eq!(json!(skills.entries()[0].frontmatter), fields);
        assert_eq!(skills.entries()[0].files()[0].size, text.len() as u64);
    }
    let bare = with_text("---\nname: pdf\ndescription: No body.\n---").unwrap();
    assert_eq!(bare.entries()[0].description(), "No body.");
}

#[test]
fn a_bad_frontmatter_is_refused_with_its_file_and_line() {
    let long = format!("name: pdf\ndescription: {}", "é".repeat(1025));
    for (yaml, expected) in [
        ("name: pdf\ndescription: Use when: always", "line 3: invalid YAML"),
        ("name: pdf\ndescription: a\nname: pdf", "line 4: invalid YAML: duplicate"),
        ("description: a\nname: Pdf", "line 3: `name` is \"Pdf\", but must be lower-case"),
        ("name: p--df\ndescription: a", "line 2: `name` is \"p--df\""),
        (
            "name: word\ndescription: a",
            "line 2: `name` is `word`, but must be the name of its folder",
        ),
        ("name: pdf\ndescription:\u{a0}a\nlicense: MIT", "line 3: invalid YAML: a no-break space"),
        ("name: pdf", "line 1: `description` is missing"),
        ("name: pdf\ndescription:", "line 3: `description` is empty"),
        ("name: pdf\ndescription: [a]", "line 3: `description` must be text"),
        (&long, "line 3: `description` has 1025 characters"),
        ("name: pdf\ndescription: a\ncompatibility: ''", "line 4: `compatibility` is empty"),
        ("- pdf", "line 2: the frontmatter must have the fields"),
        ("", "line 2: the frontmatter must have the fields"),
    ] {
        let text = format!("---\n{yaml}\n---\n");
        for text in [text.replace('\n', "\r\n"), text] {
            assert_has(with_text(text).unwrap_err(), &format!("`pdf/SKILL.md`, {expected}"));
        }
    }
    assert_has(with_text("---\rname: pdf\r---\r").unwrap_err(), "its lines end in CR alone");
    assert_has(with_text("# PDF").unwrap_err(), "line 1: the first line must be `---`");
    assert_has(with_text("---\nname: pdf").unwrap_err(), "line 1: no line `---` closes");
    assert_has(with_text(*b"---\nname: caf\xe9").unwrap_err(), "line 2: the text is not UTF-8");
}

#[test]
fn aliases_cannot_multiply_a_frontmatter() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let many = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let long = format!("a0: &a0 {}\n{}", "x".repeat(30_000), level(1));
    let deep = format!("a: {}{}\n", "[".repeat(100), "]".repeat(100));
    for yaml in [many, long, deep] {
        let refusal =
            with_text(format!("---\nname: pdf\ndescription: a\n{yaml}---\n")).unwrap_err();
        assert_has(refusal, "with its aliases expanded, the frontmatter is over");
    }
    let endless = format!("---\n{}---\n", "# comment\n".repeat(7000));
    assert_has(with_text(endless).unwrap_err(), "does not end in 65536 bytes");
}

#[test]
fn paths_counts_and_sizes_are_bounded() {
    let with = |more: Vec<(String, Vec<u8>)>| {
        let own = ("pdf/SKILL.md".to_owned(), skill_md("pdf").into_bytes());
        Skills::from_files(more.into_iter().chain([own]))
    };
    for (path, cause) in [
        ("pdf/../../secret", "no `..`"),
        ("/etc/passwd", "no `..`"),
        ("pdf\\a", "with `/` between them"),
        ("pdf/SKILL.md", "it is given twice"),
        ("word/skill.md", "it must be named `SKILL.md`"),
        (&["a"; 33].join("/"), "more than 32 levels deep"),
    ] {
        assert_has(with(vec![(path.to_owned(), Vec::new())]).unwrap_err(), cause);
    }
    let many = |folder, count| (0..count).map(|n| (format!("{folder}/{n}"), Vec::new())).collect();
    assert_eq!(with(many("pdf", 511)).unwrap().entries()[0].files().len(), 512);
    assert_has(with(many("pdf", 512)).unwrap_err(), "`pdf`: it has 513 files");
    assert_has(with(many("other", 20_000)).unwrap_err(), "more than 20000 files");
    let large = vec![("pdf/a".to_owned(), vec![0; SkillInfo::MAX_BYTES as usize])];
    assert_has(with(large).unwrap_err(), "a skill can have 16777216");
}

#[test]
fn skills_are_found_at_any_depth_and_hidden_files_are_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_has(from_dir(folder).unwrap_err(), "no file is named `SKILL.md`");
    assert_has(from_dir(folder.join("absent")).unwrap_err(), "absent`: ");
    write(folder, "My Team/pdf/SKILL.md", &skill_md("pdf"));
    write(folder, "My Team/pdf/forms/SKILL.md", &skill_md("forms"));
    for path in ["README.md", "My Team/pdf/.env", ".git/SKILL.md", "My Team/pdf/a #1@2x.png"] {
        write(folder, path, "");
    }
    let [pdf, image, forms] = ["SKILL.md", "a%20%231@2x.png", "forms/SKILL.md"]
        .map(|it| format!("skill://My%20Team/pdf/{it}"));
    assert_eq!(files(&from_dir(folder).unwrap()), [vec![&*pdf, &*image, &*forms], vec![&*forms]]);
    let alone = from_dir(folder.join("My Team/pdf/forms")).unwrap();
    assert_eq!(files(&alone), [["skill://forms/SKILL.md"]]);

    write(folder, "word/SKILL.md", "---\n\nname: 5\n---\n");
    let expected = format!("the skills in `{}`: `word/SKILL.md`, line 3: ", folder.display());
    assert_has(from_dir(folder).unwrap_err(), &expected);
    fs::File::create(folder.join("huge")).unwrap().set_len(Skills::MAX_BYTES + 1).unwrap();
    assert_has(from_dir(folder).unwrap_err(), "`huge`: the files have more than 268435456 bytes");
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_only_inside_the_folder() {
    use std::os::unix::{fs::symlink, net::UnixListener};

    let outer = tempfile::tempdir().unwrap();
    write(outer.path(), "private/secret", "");
    write(outer.path(), "skills/pdf/SKILL.md", &skill_md("pdf"));
    write(outer.path(), "skills/shared/style.md", "");
    let (folder, link) = (outer.path().join("current"), outer.path().join("skills/pdf/link"));
    symlink("skills", &folder).unwrap();
    symlink("nowhere", folder.join("pdf/.#SKILL.md")).unwrap();
    symlink("../shared", &link).unwrap();
    assert_eq!(files(&from_dir(&folder).unwrap()), [[PDF, "skill://pdf/link/style.md"]]);
    for (target, cause) in [
        (Path::new("../../private/secret"), "it is a link that leads out of the folder"),
        (&outer.path().join("private"), "it is a link that leads out of the folder"),
        (Path::new(".."), "it is a link to a folder that holds it"),
        (Path::new("nowhere"), "No such file"),
    ] {
        fs::remove_file(&link).unwrap();
        symlink(target, &link).unwrap();
        assert_has(from_dir(&folder).unwrap_err(), &format!("`pdf/link`: {cause}"));
    }
    fs::remove_file(&link).unwrap();
    let _socket = UnixListener::bind(&link).unwrap();
    assert_has(from_dir(&folder).unwrap_err(), "`pdf/link`: it is not a regular file");
}

#[tokio::test]
async fn a_file_that_changes_on_disk_is_served_as_its_digest_says() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "pdf/SKILL.md", &skill_md("pdf"));
    let client = connect(server(from_dir(folder.path()).unwrap())).await;
    write(folder.path(), "pdf/SKILL.md", "changed");
    assert_eq!(client.skill(PDF).await.unwrap().load().await.unwrap(), skill_md("pdf"));
}

//! `tenon new`. The step `cli` of CI builds such a project and runs its test.

use std::{fs, path::Path};

use crate::{
    host::tenon,
    support::{Folder, run},
};

#[test]
fn a_project_depends_on_the_source_of_this_program() {
    let folder = Folder::new();
    let made = folder.run(&["new", "my-server", "--json"]).ok().json();
    assert_eq!(made["path"].as_str(), folder.join("my-server").to_str());
    let manifest = folder.read("my-server/Cargo.toml");
    let core = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("mcp-core");
    let line = format!("tenon-mcp-core = {{ path = {:?} }}", core.canonicalize().unwrap());
    assert!(manifest.contains(&line) && manifest.contains("[profile.release]"), "{manifest}");
    assert!(
        manifest.contains("quicker.\n[profile.dev.package.\"*\"]\ndebug = false"),
        "{manifest}"
    );
    assert!(folder.read("my-server/README.md").starts_with("# my-server\n"));
    assert!(folder.read("my-server/src/main.rs").contains("#[tokio::test]"));
}

#[test]
fn a_program_from_git_names_its_commit_and_no_token() {
    let folder = Folder::new();
    let source = "git+https://ada:s3cret@example.com/tenon?branch=main#abc123";
    let key = format!("tenon-mcp-cli {} ({source})", env!("CARGO_PKG_VERSION"));
    folder.write(".crates.toml", format!("[v1]\n{key:?} = [\"tenon\"]"));
    fs::create_dir(folder.join("bin")).unwrap();
    // A process of its own copies it, so that no other test's child inherits the open file.
    let copy = r#"cp "$0" bin/tenon && bin/tenon new a"#;
    let mut shell = std::process::Command::new("sh");
    run(shell.args(["-c", copy]).arg(tenon(&[]).get_program()).current_dir(&folder.path)).ok();
    let line = r#"tenon-mcp-core = { git = "https://example.com/tenon", rev = "abc123" }"#;
    assert!(folder.read("a/Cargo.toml").contains(line));

    folder.run(&["new", "b", "--tenon-git", "https://example.com/fork"]).ok();
    assert!(folder.read("b/Cargo.toml").contains(r#"{ git = "https://example.com/fork" }"#));
}

#[test]
fn a_mistake_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.write("taken/notes.txt", "mine");
    folder.run(&["new", "taken"]).fails(2, "exists; choose another name");
    folder.run(&["new", "a", "--tenon-path", "taken"]).fails(2, "is no checkout of Tenon");
    folder.run(&["new", "a", "--tenon-git", "git@host:path"]).fails(2, "takes a URL");
    folder.run(&["new", "my server"]).fails(1, "invalid character");
    assert_eq!(fs::read_dir(&folder.path).unwrap().count(), 1);
}

//! `tenon pack`. The step `cli` of CI has `mcpb` check a bundle, and runs it.

use std::fs::{self, File};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use crate::support::Folder;

fn manifest(folder: &Folder, bundle: &str) -> Value {
    let mut zip = ZipArchive::new(File::open(folder.join(bundle)).unwrap()).unwrap();
    let manifest: Value = serde_json::from_reader(zip.by_name("manifest.json").unwrap()).unwrap();
    let program = zip.by_name(manifest["server"]["entry_point"].as_str().unwrap()).unwrap();
    assert_eq!(program.unix_mode().unwrap() & 0o777, 0o755);
    manifest
}

#[test]
fn a_project_is_built_and_described_by_its_manifest() {
    let project = Folder::with_project("minimal");
    let url = "https://github.com/ada/tiny/releases/download/v1/tiny.mcpb";
    let packed =
        project.run(&["pack", "--secret=API_KEY", "--server-json", "--bundle-url", url]).ok();
    assert!(packed.stderr.contains("put `mcp-name: io.github.ada/tiny` into its README"));

    let found = manifest(&project, "tiny.mcpb");
    let about = ["name", "version", "description", "author"].map(|key| &found[key]);
    assert_eq!(json!(about), json!(["tiny", "1.2.3", "A tiny server", { "name": "Ada Lovelace" }]));
    assert_eq!(found["tools"][0], json!({ "name": "add", "description": "Adds two numbers." }));
    assert_eq!(found["user_config"]["API_KEY"]["sensitive"], true);
    assert_eq!(
        found["server"]["mcp_config"]["env"],
        json!({ "API_KEY": "${user_config.API_KEY}" })
    );

    let listing: Value = serde_json::from_str(&project.read("server.json")).unwrap();
    assert_eq!(listing["name"], "io.github.ada/tiny");
    assert_eq!(listing["packages"][0]["registryType"], "cargo");
    let bytes = fs::read(project.join("tiny.mcpb")).unwrap();
    let digest: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(listing["packages"][1]["fileSha256"], digest);
    assert_eq!(project.run(&["pack", "--secret=API_KEY", "--json"]).json()["sha256"], digest);
}

#[test]
fn a_binary_for_another_system_is_packed_without_being_run() {
    let folder = Folder::new();
    folder.write("notes.exe", "MZ");
    let pack =
        |flags: &[&str]| folder.run(&[&["pack"], flags, &["--", "notes.exe", "-v"]].concat());
    pack(&[]).fails(2, "give `--author NAME`");
    pack(&["--author=Ada", "--name=notes"]).fails(2, "give `--version`");
    pack(&["--author=Ada", "--name=notes", "--version=1.0.0", "-o", "notes.exe"])
        .fails(2, "would overwrite the binary");
    pack(&["--author=Ada", "--name=notes", "--version=1.0.0"]).ok();
    let found = manifest(&folder, "notes.mcpb");
    assert_eq!(found["compatibility"]["platforms"], json!(["win32"]));
    let launch = json!({ "command": "${__dirname}/server/notes.exe", "args": ["-v"] });
    assert_eq!(found["server"]["mcp_config"], launch);
}

#[test]
fn what_would_not_work_for_a_user_is_not_packed() {
    let folder = Folder::new();
    folder.write("server.py", "print()");
    let pack = |words: &[&str]| folder.run(&[&["pack", "--author=Ada"], words].concat());
    pack(&["--", "server.py"]).fails(1, "is no executable");
    pack(&["--", "/bin/sh", "server.py"]).fails(1, "would lack the file `server.py`");
    pack(&["--", "/bin/sh", "-c", "exit 3"]).fails(1, "the server does not work here");
    assert_eq!(fs::read_dir(&folder.path).unwrap().count(), 1);
}

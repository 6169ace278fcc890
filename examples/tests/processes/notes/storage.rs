//! The database file.

use rustix::process::Signal;

use super::*;
use crate::host::text;

/// Note 1 is the anonymous caller's, and note 2 is Ada's.
const VERSION_1: &[u8] = include_bytes!("../../fixture/notes-v1.sqlite");

#[test]
fn notes_outlive_a_killed_server_in_the_file_that_was_named() {
    for (variable, file) in [(None, "notes.db"), (Some(""), "notes.db"), (Some("my.db"), "my.db")] {
        let folder = folder();
        let start = || Host::start(notes_in(&folder).envs(variable.map(|path| ("NOTES_DB", path))));
        let mut host = start();
        let note = host.structured("create", json!({ "title": "Bread", "body": "Flour" }));
        host.signal(Signal::KILL);
        assert_eq!(host.exit_code(), None);

        let mut host = start();
        assert_eq!(host.structured("read", json!({ "id": 1 })), note);
        assert_eq!(host.found("flour"), json!([1]));
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(files.collect::<Vec<_>>(), [file]);
    }
}

#[test]
fn help_and_a_wrong_flag_create_no_file() {
    for (flag, code) in [("--help", 0), ("--wrong", 1)] {
        let folder = folder();
        assert_eq!(Host::start(notes_in(&folder).arg(flag)).exit_code(), Some(code));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn servers_that_start_together_share_one_file() {
    let folder = folder();
    let mut hosts = [(); 3].map(|()| Host::start(&mut notes_in(&folder)));
    let create = call(1, "create", json!({ "title": "Bread" }));
    hosts.iter_mut().for_each(|host| host.send(&create));
    for host in &hosts {
        assert_eq!(host.stdout.json()["result"]["structuredContent"]["title"], "Bread");
    }
    assert_eq!(hosts[0].found(""), json!([3, 2, 1]));
}

#[test]
fn a_file_of_version_1_is_read_and_another_owners_note_stays_out_of_reach() {
    let folder = folder();
    fs::write(folder.join("notes.db"), VERSION_1).unwrap();
    let mut host = Host::start(&mut notes_in(&folder));
    let own = json!({
        "id": 1, "title": "Bread", "body": "Flour, water and salt.", "revision": 1,
        "updated": "2026-01-02T03:04:05.678Z",
    });
    assert_eq!(host.structured("export", json!({}))["notes"], json!([own]));
    assert_eq!([host.found(""), host.found("flour")], [json!([1]), json!([1])]);
    assert_eq!(host.completions("")["values"], json!(["1"]));
    let listed = host.ask(&request(1, "resources/list", json!({})));
    assert_eq!(column(&listed["result"]["resources"], "uri"), json!(["note://1"]));
    let read = host.ask(&request(1, "resources/read", json!({ "uri": "note://2" })));
    assert_eq!(read["error"]["code"], -32602);
    for (tool, body) in [("read", None), ("update", Some("Mine")), ("delete", None)] {
        let reply = host.call(tool, json!({ "id": 2, "body": body }));
        assert!(text(&reply).starts_with("There is no note 2."), "{reply}");
    }
    assert_eq!(host.structured("create", json!({ "title": "Rolls" }))["id"], 3);
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    // Offsets in SQLite's header: its signature, the end of `user_version`, and `application_id`.
    for (offset, bytes, cause) in [
        (0, &b"Dear"[..], "file is not a database"),
        (63, &[2], "it has version 2, and this program reads 1"),
        (63, &[0; 9], "it is another program's database"),
    ] {
        let (folder, mut file) = (folder(), VERSION_1.to_vec());
        file[offset..][..bytes.len()].copy_from_slice(bytes);
        fs::write(folder.join("notes.db"), &file).unwrap();
        let mut host = Host::start(&mut notes_in(&folder));
        assert_eq!(host.exit_code(), Some(1));
        assert_eq!(host.stderr.rest(), [format!("Error: cannot keep notes in notes.db: {cause}")]);
        assert!(fs::read(folder.join("notes.db")).unwrap() == file);
    }
}

//! Commands such as `npx` are batch files on Windows, which only `cmd.exe` can run.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use mcp_core::serde_json::json;
use mcp_transport::connect::Process;

use crate::support::*;

/// A folder like Node's: `launch.cmd` starts the fixture, and `launch` is a script for Unix shells.
fn installation(name: &str) -> PathBuf {
    let folder = folder(name);
    let script = format!("@ECHO OFF\r\n\"{}\" %*\r\n", fixture_path().display());
    fs::write(folder.join("launch.cmd"), script).unwrap();
    fs::write(folder.join("launch"), "#!/bin/sh\n").unwrap();
    folder
}

async fn arguments_seen_by(child: Process) -> Vec<String> {
    let client = soon(builder().connect(child)).await.unwrap();
    let seen = soon(client.call_tool("arguments", json!({})).decode()).await.unwrap();
    soon(client.close()).await;
    seen
}

#[tokio::test]
async fn a_batch_file_is_found_by_its_path_or_its_name() {
    let folder = installation("found");
    for child in [
        Process::new(folder.join("launch.cmd")),
        Process::new(folder.join("launch")),
        Process::new("./launch").current_dir(&folder),
        Process::new("launch").env("PATH", &folder),
        Process::new("LAUNCH.CMD").env("PATH", &folder),
    ] {
        assert_eq!(arguments_seen_by(child.args(["-y", "@a/b"])).await, ["-y", "@a/b"]);
    }
}

/// Some hosts pass only a few variables on to a server, which may be a gateway.
#[tokio::test]
async fn a_name_is_found_without_pathext() {
    let fixtures = fixture_path().parent().unwrap().to_owned();
    for (name, path) in [("launch", installation("pathext")), ("test-portable", fixtures)] {
        let (watcher, mut command) = (Watcher::new().await, fixture());
        command.env("FIXTURE_ROLE", "client").env("PATH", path).env_remove("PATHEXT");
        let _client =
            Host::start(command.stderr(Stdio::inherit()).arg(name).arg(watcher.address()));
        watcher.next().await.expect_alive().await;
    }
}

async fn expect_unchanged(folder: &Path, sent: &str) {
    let child = Process::new("launch").env("PATH", folder).current_dir(folder);
    assert_eq!(arguments_seen_by(child.args([sent, "last"])).await, [sent, "last"]);
    assert!(!folder.join("ran").exists(), "{sent}");
}

#[tokio::test]
async fn arguments_stay_text() {
    let folder = installation("arguments");
    for sent in [
        "a b",
        "",
        r#"say "hi""#,
        r#"{"a": "b c"}"#,
        r"C:\a b\",
        "https://example.com/?a=1&b=2",
        "& echo ran >ran",
        r#"" & echo ran >ran & ""#,
        "a|b<c>d^e(f)",
        "!PATH!",
        "é",
    ] {
        expect_unchanged(&folder, sent).await;
    }
}

/// `.ci/windows.sh` skips this test, and says why.
#[tokio::test]
async fn percent_signs_stay_text() {
    let folder = installation("percent");
    for sent in ["%PATH%", "100%", "a%20b%20c"] {
        expect_unchanged(&folder, sent).await;
    }
}

#[tokio::test]
async fn an_argument_with_a_line_break_is_refused_and_not_repeated() {
    let child = Process::new("launch").env("PATH", installation("break")).args(["hunter\n2"]);
    assert_eq!(
        soon(builder().connect(child)).await.unwrap_err().to_string(),
        "cannot start `launch`: it is a batch file, which takes no argument with a line break"
    );
}

#[tokio::test]
async fn closing_ends_all_that_a_batch_file_has_started() {
    let child = Process::new("launch").env("PATH", installation("closing"));
    let client = soon(builder().connect(child.grace(Duration::from_millis(200)))).await.unwrap();
    let processes = Watcher::new().await.occupy(&client).await;
    soon(client.close()).await;
    for process in processes {
        process.expect_end().await;
    }
}

//! The client starts a child, and ends it with all that it has started.

use std::time::Duration;

use mcp_core::serde_json::json;
use mcp_transport::connect::Process;
use tokio::runtime::Runtime;

use crate::support::*;

fn impatient() -> Process {
    Process::new(fixture_path()).grace(Duration::from_millis(200))
}

#[tokio::test]
async fn arguments_stay_text() {
    let sent = ["a b", "", r#"say "hi""#, r"C:\a b\", "a&b|c>d^e", "%PATH%", "two\nlines", "é😀"];
    let client = soon(builder().connect(Process::new(fixture_path()).args(sent))).await.unwrap();
    let seen: Vec<String> = soon(client.call_tool("arguments", json!({})).decode()).await.unwrap();
    assert_eq!(seen, sent);
    soon(client.close()).await;
}

#[tokio::test]
async fn a_name_is_looked_for_in_the_childs_own_path() {
    let fixture = fixture_path();
    // Only Windows ignores the case of a variable's name.
    for (name, is_path) in [("PATH", true), ("Path", cfg!(windows))] {
        let child = Process::new("test-portable").env(name, fixture.parent().unwrap());
        match soon(builder().connect(child)).await {
            Ok(client) if is_path => soon(client.close()).await,
            Err(error) if !is_path => assert!(error.to_string().contains("no such command")),
            outcome => panic!("{name}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn a_child_that_exits_fails_the_call_and_is_started_again_without_its_grandchild() {
    let (client, watcher) =
        (soon(builder().connect(impatient())).await.unwrap(), Watcher::new().await);
    let [_, grandchild] = watcher.occupy(&client).await;
    let error = soon(client.call_tool("exit", json!({ "code": 3 }))).await.unwrap_err().to_string();
    let status = if cfg!(windows) { "exit code: 3" } else { "exit status: 3" };
    let ending = format!(r#"ended with {status}; its stderr ends with "last words""#);
    assert!(error.ends_with(&ending), "{error}");
    grandchild.expect_end().await;
    let again = soon(client.call_tool("echo", json!({ "text": "again" }))).await.unwrap();
    assert_eq!(again.text(), "again");
    soon(client.close()).await;
}

#[tokio::test]
async fn a_busy_child_ends_with_its_grandchild_however_the_client_ends() {
    for ending in ["close", "drop", "end-of-runtime"] {
        let (runtime, watcher) = (Runtime::new().unwrap(), Watcher::new().await);
        let connecting = runtime.spawn(async { builder().connect(impatient()).await });
        let client = soon(connecting).await.unwrap().unwrap();
        let processes = watcher.occupy(&client).await;
        // On Windows the runtime's end waits for the threads that read the child's pipes.
        let end = |runtime: Runtime| tokio::task::spawn_blocking(move || drop(runtime));
        let mut runtime = Some(runtime);
        match ending {
            "close" => soon(client.close()).await,
            "drop" => drop(client),
            _ => soon(end(runtime.take().unwrap())).await.unwrap(),
        }
        for process in processes {
            process.expect_end().await;
        }
        if let Some(runtime) = runtime {
            soon(end(runtime)).await.unwrap();
        }
    }
}

#[cfg(windows)]
#[tokio::test]
async fn a_client_that_is_killed_takes_its_child_and_grandchild_along() {
    let (watcher, mut command) = (Watcher::new().await, fixture());
    command.env("FIXTURE_ROLE", "client").arg(fixture_path()).arg(watcher.address());
    let mut client = Host::start(&mut command);
    let processes = [watcher.next().await, watcher.next().await];
    client.child.kill().unwrap();
    for process in processes {
        process.expect_end().await;
    }
}

//! Console events, which are Windows' signals.

use mcp_core::serde_json::json;
use mcp_transport::connect::{Http, Process};
use tokio::{net::TcpStream, process::Command};

use crate::support::*;

/// The values are those of `wincon.h`.
#[derive(Clone, Copy, Debug)]
enum Event {
    CtrlC = 0,
    CtrlBreak = 1,
    Close = 2,
    Shutdown = 6,
}

const EVENTS: [Event; 4] = [Event::CtrlC, Event::CtrlBreak, Event::Close, Event::Shutdown];

/// Returns once the process's handler has returned, or the process has ended.
async fn deliver(event: Event, process: u32) {
    let mut command = Command::new(path("console_event"));
    command.args([process, event as u32].map(|number| number.to_string()));
    assert!(soon(command.status()).await.unwrap().success(), "{event:?}");
}

#[tokio::test]
#[ignore = "needs the sender that `.ci/windows.sh` builds"]
async fn an_event_ends_a_stdio_server_while_a_tool_blocks() {
    for event in EVENTS {
        let mut server = Host::start(fixture().env("FIXTURE_SAYS_GOODBYE", "1"));
        let watcher = Watcher::new().await;
        server.send(&call(1, "hold", watcher.arguments()));
        let held = watcher.next().await;
        deliver(event, held.id).await;
        assert_eq!(server.exit_code(), Some(0), "{event:?}");
        assert_eq!(server.stderr.rest(), ["`run` has returned"], "{event:?}");
    }
}

#[tokio::test]
#[ignore = "needs the sender that `.ci/windows.sh` builds"]
async fn after_an_event_an_http_server_stops_listening_and_finishes_its_call() {
    for event in EVENTS {
        let ((mut server, url), watcher) = (listening_fixture(), Watcher::new().await);
        let client = soon(builder().connect(Http::new(&url))).await.unwrap();
        let address = url.split('/').nth(2).unwrap();
        let interrupting = async {
            let held = watcher.next().await;
            tokio::join!(deliver(event, held.id), async {
                soon(async { while TcpStream::connect(address).await.is_ok() {} }).await;
                held.release().await;
            })
        };
        let (result, _) =
            tokio::join!(soon(client.call_tool("hold", watcher.arguments())), interrupting);
        assert_eq!(result.unwrap().text(), "released", "{event:?}");
        assert_eq!(server.exit_code(), Some(0), "{event:?}");
    }
}

/// A console sends Ctrl-C to all its processes. The client's program decides what that means.
#[tokio::test]
#[ignore = "needs the sender that `.ci/windows.sh` builds"]
async fn a_clients_child_ignores_ctrl_c() {
    let client = soon(builder().connect(Process::new(fixture_path()))).await.unwrap();
    let [mut server, _grandchild] = Watcher::new().await.occupy(&client).await;
    deliver(Event::CtrlC, server.id).await;
    soon(client.call_tool("echo", json!({ "text": "" }))).await.unwrap();
    server.expect_alive().await;
}

//! The test kit.

use mcp_core::{Caller, Limits, model::*};
use mcp_transport::testing;
use serde_json::json;

use super::{demo::*, reach::*};
use crate::{fixtures::*, support::revisions};

#[tokio::test]
async fn it_speaks_any_revision_as_any_caller_and_records_notifications() {
    for revision in revisions() {
        let client = testing::client(demo().0).revision(revision).caller(Caller::new("ada"));
        let client = client.await.unwrap();
        assert_eq!(client.server_info().await.unwrap().revision, revision);
        assert_eq!(said(client.call_tool("who", ())).await, r#"["ada",null,null]"#);
        client.call_tool("report", ()).await.unwrap();
        let steps: Vec<_> = client.progress().iter().map(|step| step.progress).collect();
        let logs: Vec<_> = client.logs().into_iter().map(|log| log.data).collect();
        assert_eq!((steps, json!(logs)), (vec![1.0, 2.0], json!(["detail", "careful"])));
        assert_eq!(client.notifications().len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn it_answers_from_a_script_and_repeats_a_question_that_has_none() {
    for revision in [NEW, OLD] {
        let client = testing::client(demo().0).revision(revision).await.unwrap();
        client.will_answer(ElicitResult::accept(json!({ "name": "Ada" })));
        client.will_answer(ElicitResult::decline()).will_sample("Hello");
        client.will_list_roots([Root::new("file:///home")]);
        assert_eq!(said(client.call_tool("interview", ())).await, INTERVIEW);
        assert_eq!(said(client.call_tool("job", ())).await, "false");
        let asked = json!(client.questions());
        assert_eq!(
            [&asked[0]["params"]["message"], &asked[3]["params"]["message"]],
            ["Who?", "yes"]
        );

        let unscripted = said(client.call_tool("confirm", json!({ "what": "Really?" }))).await;
        assert_has(&unscripted, "The test has no `will_answer`");
        assert_has(&unscripted, "Really?");
    }
}

#[tokio::test]
async fn it_can_be_a_poorer_client_of_a_stricter_server() {
    let client = testing::client(demo().0).without_questions().without_tasks().await.unwrap();
    assert_eq!(code(client.call_tool("job", ()).start().await), -32021);

    let mut limits = Limits::default();
    limits.rounds = 1;
    let client = testing::client(demo().0).limits(limits).await.unwrap();
    client.will_answer(ElicitResult::accept(json!({ "name": "Ada" })));
    assert_has(said(client.call_tool("interview", ())).await, "`rounds`");

    let twice = testing::client(builder().tool::<add>().tool::<add>()).await;
    assert_eq!(twice.unwrap_err().to_string(), "tool `add`: it is registered twice");
}

#[tokio::test]
async fn it_gives_calls_headers_and_extensions_and_can_be_a_remote_caller() {
    use mcp_core::prelude::*;
    use mcp_transport::http::{Extension, Headers, Peer};

    #[tool]
    async fn head(headers: &Headers, tenant: &Extension<u8>, peer: &Peer) -> String {
        format!("{:?} {} {}", headers["x-region"], tenant.0, peer.addr())
    }
    #[tool]
    async fn fail() -> Result<()> {
        Err(std::io::Error::other("secret"))?
    }
    #[tool(scope = "admin")]
    async fn guarded() -> &'static str {
        "let in"
    }
    let server = || builder().tool::<head>().tool::<fail>().tool::<guarded>();
    let peer = Peer::new(([192, 0, 2, 1], 80).into());
    let local = testing::client(server()).header("X-Region", "eu").extension(7_u8).extension(peer);
    let (local, remote) = (local.await.unwrap(), testing::client(server()).remote().await.unwrap());
    assert_eq!(said(local.call_tool("head", ())).await, r#""eu" 7 192.0.2.1:80"#);
    assert!(said(local.call_tool("fail", ())).await.contains("secret"));
    assert!(said(remote.call_tool("fail", ())).await.contains("Its log has the details"));
    assert_eq!(said(local.call_tool("guarded", ())).await, "let in");
    assert!(said(remote.call_tool("guarded", ())).await.contains("-31002"));

    let invalid = testing::client(server()).header("X Region", "eu").await.unwrap_err();
    assert!(invalid.to_string().contains("invalid HTTP header name"), "{invalid}");
}

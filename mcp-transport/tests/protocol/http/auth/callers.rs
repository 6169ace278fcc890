//! What belongs to one token's caller, and for how long.

use mcp_core::{Revision, ServerBuilder};

use super::{issuer::*, *};
use crate::{
    http::client::Answer,
    live::{
        changes::{items, live},
        pass, said, seconds,
        tasks::{both_answers, jobs, unknown},
    },
    support::Peer,
};

const NEW: Revision = Revision::V2026_07_28;
const OLD: Revision = Revision::V2025_11_25;

#[tool]
async fn confirm(ask: &Ask) -> Result<bool> {
    ask.confirm("Sure?").await
}

/// Ada, and those who must be strangers to her: another user, her namesake in another tenant, and
/// the holder of a key.
fn callers(server: ServerBuilder) -> (Server, Site, [Site; 3]) {
    let server = server.tool::<confirm>().build().unwrap();
    let auth = Auth::new().api_key("s3cret").jwt(jwt());
    let site = Site::mounted(server.clone(), Config::new().auth(auth));
    let others = [token(json!({ "sub": "bo" })), token(json!({ "tid": "acme" })), "s3cret".into()];
    (server, site.bearer(&token(json!({}))), others.map(|token| site.bearer(&token)))
}

/// The same caller, with the token that a refresh gives.
fn refreshed(ada: &Site) -> Site {
    ada.bearer(&token(json!({ "jti": "second" })))
}

/// A peer that takes questions and tasks, on Streamable HTTP or on `/sse`.
async fn peer(site: &Site, revision: Revision, is_sse: bool) -> Peer {
    let mut peer = if is_sse { site.sse_peer(revision) } else { site.peer(revision) };
    peer.capabilities =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    peer.ready().await
}

fn answer(question: &Value, action: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action } })
}

fn cancel() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } })
}

async fn is_silent(stream: &mut Answer) -> bool {
    tokio::time::timeout(seconds(1), stream.frame()).await.is_err()
}

#[tokio::test(start_paused = true)]
async fn a_stranger_with_a_sessions_id_reaches_neither_its_calls_nor_its_stream() {
    let (server, ada, others) = callers(live().merge(items("a", "")));
    let id = ada.initialize("2025-11-25", json!({ "elicitation": {} })).await;
    let ada = ada.with(SESSION, &id);
    let mut stream = ada.request("GET", "/mcp").await;
    ada.post(&request("resources/subscribe", json!({ "uri": "a://fixed" }))).await;
    let mut asking = ada.post(&call("confirm", json!({}))).await;
    let question = asking.message().await.unwrap();

    for other in others.map(|other| other.with(SESSION, &id)) {
        let mut theirs = other.request("GET", "/mcp").await;
        other.post(&request("resources/unsubscribe", json!({ "uri": "a://fixed" }))).await;
        other.post(&answer(&question, "accept")).await;
        other.post(&cancel()).await;
        server.catalog().resource_updated("a://fixed");
        assert_eq!(stream.message().await.unwrap()["params"]["uri"], "a://fixed");
        assert!(is_silent(&mut theirs).await);
        other.request("DELETE", "/mcp").await;
        assert!(is_silent(&mut asking).await && is_silent(&mut stream).await);
    }
    refreshed(&ada).post(&answer(&question, "decline")).await;
    assert_eq!(asking.summary().await, "200 false");
}

#[tokio::test(start_paused = true)]
async fn a_stranger_cannot_post_to_an_sse_stream() {
    let (_, ada, others) = callers(server());
    let (mut stream, path) = ada.open_sse().await;
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } });
    ada.post(&request("initialize", hello)).path(&path).await;
    stream.message().await.unwrap();
    ada.post(&call("confirm", json!({}))).path(&path).await;
    let question = stream.message().await.unwrap();

    for other in others {
        for message in [hi(), answer(&question, "accept"), cancel()] {
            assert_eq!(other.post(&message).path(&path).await.status, 404);
        }
        let first = other.request("GET", &path).await.block().await.unwrap();
        assert!(!first.contains(path.split_once('=').unwrap().1), "{first}");
        assert!(is_silent(&mut stream).await);
    }
    refreshed(&ada).post(&answer(&question, "decline")).path(&path).await;
    assert_eq!(stream.summary().await, "200 false");
}

#[tokio::test(start_paused = true)]
async fn a_stranger_can_use_neither_a_task_nor_a_state() {
    for is_sse in [false, true] {
        let (_, site, others) = callers(jobs().0);
        let mut ada = peer(&site, NEW, is_sse).await;
        let id = ada.task("interview", json!({})).await;
        let round = &ada.call("confirm", json!({})).await["result"];
        let key = crate::live::keys(&round["inputRequests"])[0];
        let next_round = json!({
            "name": "confirm",
            "arguments": {},
            "requestState": round["requestState"],
            "inputResponses": { key: { "action": "accept" } },
        });

        for other in others {
            let mut other = peer(&other, NEW, is_sse).await;
            for response in [
                other.look(&id).await,
                other.update(&id, both_answers()).await,
                other.cancel(&id).await,
            ] {
                assert_eq!(said(&response), unknown(&id));
            }
            let refusal = said(&other.request("tools/call", next_round.clone()).await);
            assert_starts(refusal, "-32602: `requestState`");
            let (_, honoured) = other.listen_for(json!({ "taskIds": [id] })).await;
            assert_eq!(honoured, json!({ "taskIds": [] }));
        }
        let mut ada = peer(&refreshed(&site), NEW, is_sse).await;
        assert_eq!(ada.status(&id).await, "input_required sure who");
        assert_eq!(said(&ada.request("tools/call", next_round).await), "true");
    }
}

#[tokio::test(start_paused = true)]
async fn a_notice_for_one_caller_reaches_no_stranger() {
    for (revision, is_sse) in [(NEW, false), (NEW, true), (OLD, false), (OLD, true)] {
        let (server, ada, others) = callers(live().merge(items("a", "")));
        let mut peers = Vec::new();
        for site in [ada].iter().chain(&others) {
            peers.push(peer(site, revision, is_sse).await);
            peers.last_mut().unwrap().listen(&["a://fixed"]).await;
        }
        let catalog = server.catalog().only_for(&Caller::new("https://login.example#sub=ada"));
        catalog.resource_updated("a://fixed");
        catalog.list_changed(List::Resources);
        for (peer, expected) in peers.iter().zip([2, 0, 0, 0]) {
            assert_eq!(peer.drain().await.len(), expected, "{revision} {is_sse}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn streams_end_when_their_token_expires() {
    let (_, lasting, _) = callers(server().live([List::Tools]));
    let site = lasting.bearer(&token(json!({ "exp": time(3600) })));
    let listen =
        request("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    let mut listening = site.post(&stateless(listen)).await;
    listening.message().await.expect("the acknowledgement");
    let mut of_session = site.session().await.request("GET", "/mcp").await;
    let (mut legacy, path) = site.open_sse().await;
    let long_call = stateless(call("sleep", json!({ "seconds": 5000 })));
    site.post(&long_call).path(&path).await;
    let mut running = site.post(&long_call).await;
    let mut of_other_token = lasting.open_sse().await.0;

    pass(3000).await;
    for stream in [&mut listening, &mut of_session, &mut legacy] {
        assert!(is_silent(stream).await);
    }
    pass(1200).await;
    assert_eq!(listening.message().await.unwrap()["result"]["resultType"], "complete");
    let cut_off = said(&legacy.message().await.unwrap());
    assert_eq!(cut_off, "-32603: The stream's credentials expired before the call had ended.");
    for stream in [&mut listening, &mut of_session, &mut legacy] {
        assert_eq!(stream.message().await, None);
    }
    assert!(is_silent(&mut of_other_token).await);
    assert_eq!(site.post(&hi()).summary().await, "401 -32600: The token has expired (`exp`).");
    pass(800).await;
    assert_eq!(running.summary().await, "200 slept", "a call that was let in gets its reply");
}

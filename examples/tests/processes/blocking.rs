//! Tools that hold a thread. They end only when `release` is called, so a reply that comes before
//! theirs proves that the server went on meanwhile.

use mcp_core::serde_json::json;

use crate::host::*;

const HELD: u64 = 100;

/// Shows that the server is alive while `held` calls hold their threads, and then lets them go.
#[track_caller]
fn answers_and_releases(host: &mut Host, held: usize) {
    (0..held).for_each(|_| host.stderr.wait_for("holding"));
    assert_eq!(host.ask(PING), pong());
    assert_eq!(text(&host.call("echo", json!({ "text": "alive" }))), "alive");
    assert_eq!(text(&host.call("sleep", json!({ "millis": 1 }))), "slept");
    host.send(&call(1, "release", json!({})));
    let replies: Vec<_> = (0..=held).map(|_| host.stdout.json()).collect();
    let released = replies.iter().filter(|reply| reply["id"] != 1 && text(reply) == "released");
    assert_eq!(released.count(), held);
}

#[test]
fn plain_functions_run_on_the_blocking_pool() {
    let mut host = Host::start(&mut fixture("one-thread"));
    (0..4).for_each(|index| host.send(&call(HELD + index, "hold_plain", json!({}))));
    answers_and_releases(&mut host, 4);
    host.finish();
}

#[test]
fn an_async_function_that_blocks_holds_up_nothing_else() {
    let mut host = Host::start(&mut fixture(""));
    for sleep_first in [false, true].repeat(10) {
        host.send(&call(HELD, "hold_async", json!({ "sleep_first": sleep_first })));
        answers_and_releases(&mut host, 1);
    }
    host.finish();
}

#[test]
fn calls_that_arrive_together_with_one_that_blocks_are_answered() {
    let mut host = Host::start(&mut fixture(""));
    let (echo, sleep) = (json!({ "text": "quick" }), json!({ "millis": 1 }));
    let neighbours =
        [call(1, "echo", echo), call(2, "sleep", sleep), call(3, "give_way", json!({}))].concat();
    for _ in 0..20 {
        // After a slow call the driver is wary for a while. This ends that.
        (0..20).for_each(|_| assert_eq!(host.ask(PING), pong()));
        host.send(&[&*neighbours, &call(HELD, "hold_async", json!({})), &neighbours].concat());
        let mut texts = [(); 6].map(|()| text(&host.stdout.json()).to_owned());
        texts.sort();
        assert_eq!(texts, ["quick", "quick", "slept", "slept", "yielded", "yielded"]);
        answers_and_releases(&mut host, 1);
    }
    host.finish();
}

#[test]
fn once_cancelled_calls_hold_the_threads_a_plain_function_is_refused_at_once() {
    let mut host = Host::start(&mut fixture(""));
    let ids = HELD..HELD + 512;
    ids.clone().for_each(|id| host.send(&call(id, "hold_plain", json!({}))));
    ids.clone().for_each(|_| host.stderr.wait_for("holding"));
    // This one waits for a thread, until it is clear that none will come.
    host.send(&call(2, "census", json!({})));
    for id in ids {
        let params = json!({ "requestId": id });
        let cancel =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
        host.send(&format!("{cancel}\n"));
    }
    let refusal = "The limit of 448 cancelled calls that still block a thread is reached (`blocked_threads`). Try again when one has ended.";
    assert_eq!(host.stdout.json()["error"]["message"], refusal);
    assert_eq!(host.call("census", json!({}))["error"]["message"], refusal);
    host.call("release", json!({}));
    while host.call("census", json!({})).get("error").is_some() {}
    let log = host.finish();
    assert_eq!(log.iter().filter(|line| line.contains("blocked_threads")).count(), 1, "{log:?}");
}

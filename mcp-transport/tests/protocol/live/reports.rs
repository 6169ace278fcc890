//! Progress, log messages and time-outs.

use std::time::Duration;

use mcp_core::{Revision::*, ServerBuilder, prelude::*};
use serde_json::{Value, json};

use super::*;
use crate::support::Peer;

struct Worker(Events);

#[server]
impl Worker {
    #[tool]
    async fn wander(progress: &Progress) {
        for done in [1.0, 1.0, 0.5, f64::NAN, f64::INFINITY, 2.5, 2.0] {
            progress.report(done, 4);
        }
        progress.step("One more");
        progress.report_with(4, f64::NAN, "Done");
    }

    #[tool]
    async fn steady(progress: &Progress) {
        for done in 1..=25 {
            tokio::time::sleep(Duration::from_millis(35)).await;
            progress.report(done, 25);
        }
    }

    #[tool]
    fn threads(progress: &Progress, log: &Log) {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..250).for_each(|_| progress.step("Step")));
            }
        });
        log.error("Done");
    }

    #[tool]
    async fn rounds(ask: &Ask, progress: &Progress) -> Result<()> {
        progress.step("Before");
        ask.roots().await?;
        progress.step("After");
        Ok(())
    }

    /// Leaves something behind that goes on reporting.
    #[tool]
    async fn linger(progress: &Progress, log: &Log, time: u64) {
        let (progress, log) = (progress.clone(), log.clone());
        tokio::spawn(async move {
            for _ in 0..3 {
                pass(2).await;
                progress.step("Still here");
                log.error("Still here");
            }
        });
        pass(time).await;
    }

    #[tool]
    async fn chat(log: &Log) {
        log.debug("a");
        log.info("b");
        log.named("db").warning(json!({ "line": "one\n\ntwo" }));
        log.error("d");
    }

    #[tool]
    async fn flood(log: &Log, progress: &Progress) {
        (0..1000).for_each(|_| log.error("x".repeat(100)));
        (1..=5).for_each(|done| progress.report(done, 5));
    }

    #[tool(drop_on_cancel)]
    async fn slow(&self, time: u64) -> &'static str {
        let _watch = self.0.watch();
        pass(time).await;
        "Done."
    }

    #[tool(timeout = seconds(20), finish_on_cancel)]
    async fn patient(&self, stop: &Cancellation, time: u64) -> &'static str {
        if tokio::time::timeout(seconds(time), stop.cancelled()).await.is_ok() {
            self.0.add("told");
        }
        "Done."
    }

    #[prompt(name = "slow")]
    async fn slow_prompt(&self, time: u64) -> &'static str {
        self.slow(time).await
    }

    #[tool]
    async fn slow_rounds(ask: &Ask) -> Result<&'static str> {
        pass(4).await;
        ask.roots().await.map(|_| "Done.")
    }
}

pub fn worker() -> ServerBuilder {
    Worker(Events::default()).into_builder()
}

/// A call that wants progress, and log messages from `error` up.
pub fn watched(name: &str, arguments: Value, stage: Stage) -> Value {
    let mut meta = json!({ "progressToken": "t" });
    if stage.is_stateless() {
        meta["io.modelcontextprotocol/logLevel"] = "error".into();
    }
    json!({ "name": name, "arguments": arguments, "_meta": meta })
}

async fn watch(peer: &mut Peer, name: &str, stage: Stage) -> Talk {
    peer.talk("tools/call", watched(name, json!({}), stage), agree).await
}

fn progress(talk: &Talk) -> Vec<f64> {
    let notices = talk.notices("notifications/progress").into_iter();
    notices.map(|notice| notice["progress"].as_f64().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn progress_only_increases_and_goes_only_to_who_asked() {
    for stage in stages() {
        let mut peer = stage.start(worker()).await;
        let mut expected = json!([
            { "progressToken": "t", "progress": 1.0, "total": 4.0 },
            { "progressToken": "t", "progress": 2.5, "total": 4.0 },
            { "progressToken": "t", "progress": 3.5 },
            { "progressToken": "t", "progress": 4.0 },
        ]);
        if stage.revision > V2024_11_05 {
            (expected[2]["message"], expected[3]["message"]) = ("One more".into(), "Done".into());
        }
        let talk = watch(&mut peer, "wander", stage).await;
        assert_eq!(json!(talk.notices("notifications/progress")), expected);
        assert_eq!(peer.agree_to("wander").await.messages.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn progress_only_increases_across_rounds() {
    for stage in stages() {
        let talk = watch(&mut stage.start(worker()).await, "rounds", stage).await;
        assert_eq!((progress(&talk), talk.rounds.len()), (vec![1.0, 2.0], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn progress_is_throttled_after_ten_and_the_latest_precedes_the_result() {
    for stage in stages() {
        let mut peer = stage.start(worker()).await;
        let expected = (1..=10).chain([12, 15, 18, 21, 24, 25]).map(f64::from);
        assert_eq!(
            progress(&watch(&mut peer, "steady", stage).await),
            expected.collect::<Vec<_>>()
        );
        assert!(peer.drain().await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_fn_reports_from_any_thread() {
    for stage in stages() {
        let talk = watch(&mut stage.start(worker()).await, "threads", stage).await;
        assert_eq!(progress(&talk), (1..=10).chain([1000]).map(f64::from).collect::<Vec<_>>());
        assert_eq!(talk.notices("notifications/message").len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_follows_a_result_or_a_cancellation() {
    for stage in stages() {
        let mut peer = stage.start(worker()).await;
        let talk =
            peer.talk("tools/call", watched("linger", json!({ "time": 3 }), stage), agree).await;
        assert_eq!(talk.messages.len(), 3);
        assert!(peer.within(seconds(30)).await.is_empty());

        let id = peer.begin("tools/call", watched("linger", json!({ "time": 20 }), stage)).await;
        assert_eq!(peer.within(seconds(3)).await.len(), 2);
        peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
        assert!(peer.within(seconds(30)).await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn log_messages_follow_the_clients_level() {
    let all = [
        json!({ "level": "debug", "data": "a" }),
        json!({ "level": "info", "data": "b" }),
        json!({ "level": "warning", "logger": "db", "data": { "line": "one\n\ntwo" } }),
        json!({ "level": "error", "data": "d" }),
    ];
    for stage in stages() {
        let host = stage.host(worker(), |_| {});
        let unset = if stage.is_stateless() { 4 } else { 1 };
        // The last shows that a level is one client's own.
        for (level, first) in
            [(Some("debug"), 0), (Some("notice"), 2), (Some("alert"), 4), (None, unset)]
        {
            let (mut peer, mut call) = (host.peer().await, json!({ "name": "chat" }));
            match level {
                Some(level) if stage.is_stateless() => {
                    call["_meta"] = json!({ "io.modelcontextprotocol/logLevel": level })
                }
                Some(level) => {
                    drop(peer.result("logging/setLevel", json!({ "level": level })).await)
                }
                None => {}
            }
            let talk = peer.talk("tools/call", call, agree).await;
            assert_eq!(json!(talk.notices("notifications/message")), json!(all[first..]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_is_behind_loses_log_messages_but_not_the_latest_progress() {
    for stage in stages() {
        let mut peer = stage.host(worker(), |limits| limits.unread_bytes = 1000).peer().await;
        let talk = watch(&mut peer, "flood", stage).await;
        assert_eq!(talk.notices("notifications/message").len(), 6);
        assert_eq!(progress(&talk), [5.0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_out_is_the_handlers_own_or_else_the_servers() {
    let late = |kind, time| {
        format!(
            "{kind}: The call took longer than its time-out of {time}s. It may have done a part of its work."
        )
    };
    for stage in stages() {
        let events = Events::default();
        let mut peer = stage.start(Worker(events.clone()).into_builder().timeout(seconds(5))).await;
        for (method, name, time, expected, happened) in [
            ("tools/call", "slow", "4", "Done.".into(), &["gone"][..]),
            ("tools/call", "slow", "50", late("isError", 5), &["gone"]),
            ("prompts/get", "slow", "50", late("-32603", 5), &["gone"]),
            ("tools/call", "patient", "19", "Done.".into(), &[]),
            ("tools/call", "patient", "50", late("isError", 20), &["told"]),
        ] {
            let params = json!({ "name": name, "arguments": { "time": time } });
            assert_eq!(said(&peer.request(method, params).await), expected);
            assert!(peer.drain().await.is_empty());
            assert_eq!(events.take(), happened);
        }
        // Each round has the time anew.
        assert_eq!(peer.agree_to("slow_rounds").await.said(), "Done.");
    }
}

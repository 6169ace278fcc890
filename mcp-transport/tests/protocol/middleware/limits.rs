//! `RateLimit` and `ConcurrencyLimit`.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use mcp_core::{
    Revision, Service,
    jsonrpc::{Params, Request},
    middleware::{ConcurrencyLimit, RateLimit},
    prelude::*,
};
use mcp_transport::http::Config;
use serde_json::json;

use crate::{
    fixtures::{add, builder, sleep},
    http::client::{Site, call},
    live::{clock::OwnClock, tasks::jobs, *},
    support::Peer,
};

const HOUR: u64 = 3600;
const BUSY: &str = "-31000: The limit of 1 requests at once is reached (`ConcurrencyLimit`). \
                    Try again when one has ended.";

/// How many of `tries` calls pass. The others must have met the rate limit.
async fn passing(peer: &mut Peer, tries: usize) -> usize {
    let mut count = 0;
    for _ in 0..tries {
        let outcome = said(&peer.call("add", json!({ "a": 1, "b": 2 })).await);
        assert!(outcome == "3" || outcome.starts_with("-31001: Too many requests."), "{outcome}");
        count += usize::from(outcome == "3");
    }
    count
}

#[tokio::test(start_paused = true)]
async fn each_caller_has_an_allowance_that_fills_up_again() {
    for stage in stages() {
        let limit = RateLimit::new(3, seconds(3 * HOUR));
        let host = stage.host(builder().tool::<add>().layer(limit), |_| {});
        let mut ada = host.caller("ada").peer().await;
        assert_eq!(passing(&mut ada, 5).await, 3);
        assert_eq!(passing(&mut host.caller("ada").peer().await, 1).await, 0, "a new connection");
        assert_eq!(passing(&mut host.caller("bo").peer().await, 5).await, 3);
        assert_eq!(passing(&mut host.peer().await, 5).await, 3, "anonymous");
        assert!(ada.introduce().await["capabilities"].is_object());
        pass(HOUR + HOUR / 2).await;
        assert_eq!(passing(&mut ada, 3).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_can_have_a_burst_or_any_extreme_value() {
    let stage = stages().next().unwrap();
    for (limit, expected) in [
        (RateLimit::new(1, seconds(HOUR)).burst(4), 4),
        (RateLimit::new(10, seconds(10 * HOUR)).burst(0), 1),
        (RateLimit::per_minute(0), 0),
        (RateLimit::per_second(u32::MAX), 6),
        (RateLimit::new(2, Duration::MAX), 2),
    ] {
        let mut peer = stage.start(builder().tool::<add>().layer(limit.clone())).await;
        assert_eq!(passing(&mut peer, 6).await, expected, "{limit:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn over_http_a_rate_limit_says_when_to_come_back_and_many_callers_do_not_reset_it() {
    let server = builder().tool::<add>().layer(RateLimit::new(1, seconds(HOUR)));
    let (site, sum) =
        (Site::mounted(server, Config::new()), call("add", json!({ "a": 1, "b": 2 })));
    for user in 0..1100 {
        assert_eq!(site.with("x-user", &user.to_string()).post(&sum).await.status, 200);
    }
    let mut refusal = site.with("x-user", "0").post(&sum).await;
    let wait: u64 = refusal.header("retry-after").unwrap().parse().unwrap();
    assert_eq!(refusal.status, 429);
    assert!((HOUR / 2..=HOUR).contains(&wait), "{wait}");
    let error = &refusal.message().await.unwrap()["error"];
    assert_eq!(error["data"]["retryAfterMs"].as_u64().unwrap().div_ceil(1000), wait);
}

#[tokio::test]
async fn a_clock_that_is_set_back_locks_nobody_out() {
    let server = builder().tool::<add>().layer(RateLimit::per_minute(2)).build().unwrap();
    let clock = Arc::new(Mutex::new(SystemTime::UNIX_EPOCH));
    for (time, wait) in [(HOUR, None), (0, None), (0, Some(30_000)), (29, Some(1000)), (30, None)] {
        *clock.lock().unwrap() = SystemTime::UNIX_EPOCH + seconds(time);
        let clock = clock.clone();
        let runtime = OwnClock { now: move || *clock.lock().unwrap(), has_instant: false };
        let cx = Context::new(Revision::V2026_07_28, runtime);
        let refusal = server.call(Request::new(1, "tools/list", Params::default()), cx).await.err();
        assert_eq!(
            refusal.map(|error| error.data.unwrap()["retryAfterMs"].as_u64().unwrap()),
            wait
        );
    }
}

async fn begin_sleep(peer: &mut Peer, time: u64) -> serde_json::Value {
    let params = json!({ "name": "sleep", "arguments": { "seconds": time } });
    let id = peer.begin("tools/call", params).await;
    pass(1).await;
    id
}

async fn sum(peer: &mut Peer) -> String {
    said(&peer.call("add", json!({ "a": 1, "b": 2 })).await)
}

#[tokio::test(start_paused = true)]
async fn a_place_is_shared_by_all_callers_and_freed_by_an_end_or_a_cancellation() {
    for stage in stages() {
        let server = builder().tool::<add>().tool::<sleep>().layer(ConcurrencyLimit::new(1));
        let host = stage.host(server.live([List::Tools]), |_| {});
        let (mut ada, mut bo) = (host.caller("ada").peer().await, host.caller("bo").peer().await);
        begin_sleep(&mut ada, 3).await;
        assert_eq!(sum(&mut bo).await, BUSY);
        assert!(bo.introduce().await["capabilities"].is_object());
        assert_eq!(said(&ada.next().await), "slept 3 s with 0 bytes");
        assert_eq!(sum(&mut bo).await, "3");

        let id = begin_sleep(&mut ada, HOUR).await;
        ada.notify("notifications/cancelled", json!({ "requestId": id })).await;
        pass(4).await;
        assert_eq!(sum(&mut bo).await, BUSY, "the handler still has its grace");
        pass(2).await;
        assert_eq!(sum(&mut bo).await, "3");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_can_wait_for_a_place() {
    for stage in stages() {
        let limit = ConcurrencyLimit::new(1).wait(seconds(10));
        let host = stage.host(builder().tool::<add>().tool::<sleep>().layer(limit), |_| {});
        let (mut ada, mut bo) = (host.peer().await, host.peer().await);
        begin_sleep(&mut ada, 16).await;
        assert_eq!(sum(&mut bo).await, BUSY);
        assert_eq!(sum(&mut bo).await, "3");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_keeps_its_place_until_it_ends() {
    for stage in stateless() {
        let mut peer = stage.start(jobs().0.tool::<add>().layer(ConcurrencyLimit::new(1))).await;
        let id = peer.work(1).await;
        assert_eq!(peer.status(&id).await, "working Working (1 of 1)");
        assert_eq!(sum(&mut peer).await, BUSY);
        pass(10).await;
        assert_eq!(sum(&mut peer).await, "3");

        let id = peer.work(100).await;
        peer.cancel(&id).await;
        pass(1).await;
        assert_eq!(sum(&mut peer).await, "3");
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_keeps_its_context_gives_its_place_back() {
    #[tool(layer = ConcurrencyLimit::new(1))]
    async fn keep(cx: &Context, kept: &State<Mutex<Vec<Context>>>) -> usize {
        let mut kept = kept.lock().unwrap();
        kept.push(cx.clone());
        kept.len()
    }
    let server = builder().state(Mutex::new(Vec::<Context>::new())).tool::<keep>();
    let mut peer = Peer::start(server.layer(ConcurrencyLimit::new(1)), Revision::V2026_07_28).await;
    for count in ["1", "2"] {
        assert_eq!(said(&peer.call("keep", json!({})).await), count);
    }
}

#[tokio::test(start_paused = true)]
async fn rounds_of_questions_give_their_place_back() {
    #[tool(layer = ConcurrencyLimit::new(1))]
    async fn twice(ask: &Ask) -> Result<bool> {
        Ok(ask.confirm("Sure?").await? && ask.confirm("Really?").await?)
    }
    for stage in since(Revision::V2025_06_18) {
        let mut peer = stage.start(builder().tool::<twice>()).await;
        for _ in 0..2 {
            assert_eq!(peer.agree_to("twice").await.said(), "true");
        }
    }
}

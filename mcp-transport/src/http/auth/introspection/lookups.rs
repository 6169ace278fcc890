//! Decides when the issuer is asked: it caches verdicts, shares requests, and limits their number.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_core::{Caller, Runtime};
use tokio::{sync::SetOnce, time::Instant};

use super::cache::{Cache, TokenHash};
use crate::{
    TokioRuntime,
    http::{Rejection, auth::check::digest},
    util::lock,
};

const ACCEPTED_BYTES: usize = 16 << 20;
const REJECTED_BYTES: usize = 1 << 20;
const REFUSAL_TIME: Duration = Duration::from_secs(5);
const OUTAGE_TIME: Duration = Duration::from_secs(1);
/// Unknown tokens get only half of these, so that they cannot lock out callers who have a good one.
const MAX_RUNNING: usize = 256;
/// Anybody can make up a token, so this many may fail at once, and then this many in each second.
const MAX_ALLOWANCE: f64 = 200.0;
const ALLOWANCE_PER_SECOND: f64 = 50.0;

type Verdict = Result<Caller, Rejection>;
/// A caller with the bytes that it holds, or why there is none.
type Finding = Result<(Caller, usize), Rejection>;

pub(super) struct Lookups {
    cache_time: Duration,
    table: Mutex<LookupTable>,
}

struct LookupTable {
    /// Each caller, and when the issuer was asked. A stale entry still shows that the token is known.
    accepted: Cache<(Caller, Instant)>,
    /// Each rejection, and when it ends. They have their own cache, so that they push no caller out.
    rejected: Cache<(Rejection, Instant)>,
    running: HashMap<TokenHash, Arc<SetOnce<Verdict>>>,
    /// How many unknown tokens may be looked up now. One that turns out to be good is not counted.
    allowance: f64,
    refilled: Instant,
}

impl LookupTable {
    /// Returns true if another lookup may start, and counts it.
    fn admit(&mut self, is_known: bool) -> bool {
        if is_known {
            return self.running.len() < MAX_RUNNING;
        }
        let now = Instant::now();
        self.refill(now.duration_since(self.refilled).as_secs_f64() * ALLOWANCE_PER_SECOND);
        self.refilled = now;
        let is_admitted = self.allowance >= 1.0 && self.running.len() < MAX_RUNNING / 2;
        if is_admitted {
            self.allowance -= 1.0;
        }
        is_admitted
    }

    fn refill(&mut self, amount: f64) {
        self.allowance = MAX_ALLOWANCE.min(self.allowance + amount);
    }
}

impl Lookups {
    pub fn new(cache_time: Duration) -> Arc<Self> {
        let table = LookupTable {
            accepted: Cache::new(ACCEPTED_BYTES),
            rejected: Cache::new(REJECTED_BYTES),
            running: HashMap::new(),
            allowance: MAX_ALLOWANCE,
            refilled: Instant::now(),
        };
        Arc::new(Self { cache_time, table: table.into() })
    }

    /// Returns the verdict on `token`: a cached one, that of a running lookup, or that of `ask`.
    pub async fn verdict<F>(self: &Arc<Self>, token: &str, ask: impl FnOnce() -> F) -> Verdict
    where
        F: Future<Output = Finding> + Send + 'static,
    {
        let (hash, now) = (digest(token.as_bytes()), TokioRuntime::current().now());
        let mut new = None;
        let verdict = {
            let mut table = lock(&self.table);
            let known = table.accepted.get(&hash).filter(|(caller, _)| Some(now) < caller.expiry());
            if let Some((caller, _)) = known.filter(|(_, asked)| asked.elapsed() < self.cache_time)
            {
                return Ok(caller.clone());
            }
            let is_known = known.is_some();
            if let Some((rejection, end)) = table.rejected.get(&hash)
                && Instant::now() < *end
            {
                return Err(rejection.clone());
            }
            if !table.running.contains_key(&hash) {
                if !table.admit(is_known) {
                    // The token may be good, and a 401 would make its client throw it away.
                    let cause = "too many tokens need introspection, so this one was not looked up";
                    return Err(Rejection::Unavailable(cause.to_owned()));
                }
                let (lookups, asked) = (self.clone(), Instant::now());
                new = Some(Lookup { lookups, hash, is_known, asked, finding: None });
            }
            table.running.entry(hash).or_default().clone()
        };
        if let Some(lookup) = new {
            // It is a separate task, so that a client cannot abort it by disconnecting.
            tokio::spawn(lookup.run(ask()));
        }
        verdict.wait().await.clone()
    }
}

/// A running lookup. It publishes its verdict on drop, so waiters wake even if its runtime stops.
struct Lookup {
    lookups: Arc<Lookups>,
    hash: TokenHash,
    is_known: bool,
    asked: Instant,
    finding: Option<Finding>,
}

impl Lookup {
    async fn run(mut self, ask: impl Future<Output = Finding>) {
        self.finding = Some(ask.await);
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        let cut_off = || Err(Rejection::Unavailable("the introspection was cut off".to_owned()));
        let finding = self.finding.take().unwrap_or_else(cut_off);
        let mut table = lock(&self.lookups.table);
        match &finding {
            Ok((caller, bytes)) => {
                table.accepted.insert(self.hash, (caller.clone(), self.asked), *bytes);
                if !self.is_known {
                    table.refill(1.0);
                }
            }
            Err(rejection) => {
                let time = if matches!(rejection, Rejection::Unavailable(_)) {
                    OUTAGE_TIME
                } else {
                    table.accepted.remove(&self.hash);
                    REFUSAL_TIME.min(self.lookups.cache_time)
                };
                let entry = (rejection.clone(), Instant::now() + time);
                table.rejected.insert(self.hash, entry, rejection.to_string().len());
            }
        }
        if let Some(verdict) = table.running.remove(&self.hash) {
            let _is_the_first = verdict.set(finding.map(|(caller, _)| caller));
        }
    }
}

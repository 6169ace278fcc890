//! A seeded mix of calls, cancellations, panics, disconnects, unanswered questions, slow readers,
//! batches, long heads and messages with many values.
//!
//! `SOAK_SECONDS` makes it go on for that long, and `SOAK_SEED` changes the mix.

mod http;
mod stdio;

use std::{
    env, fs, thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use mcp_core::serde_json::{Value, json};

use crate::host::{HANG, Host};

const WARM_UP_ROUNDS: usize = 5;
const LEAST_ROUNDS: usize = 20;
/// What the allocator may keep of memory that was freed.
const SLACK_KIB: i64 = 8 << 10;
/// More than a pipe or a socket takes unread.
const LARGE_BYTES: usize = 300_000;
const HOUR: u64 = 3_600_000;

trait Subject {
    /// What [`tasks`](Self::tasks) gives when nothing is left over.
    const IDLE_TASKS: usize;

    fn host(&self) -> &Host;
    /// Misbehaves, checks every reply, leaves nothing running, and gives the number of requests.
    fn round(&mut self, rng: &mut Rng) -> usize;
    /// The number of tokio's tasks in the server.
    fn tasks(&mut self) -> usize;

    /// Its tasks and descriptors.
    fn held(&mut self) -> (usize, usize) {
        (
            self.tasks(),
            fs::read_dir(format!("/proc/{}/fd", self.host().child.id())).unwrap().count(),
        )
    }

    /// Connections and cancelled calls end a little after their clients have left them.
    fn wait_until_back_at(&mut self, baseline: (usize, usize)) {
        let started = Instant::now();
        loop {
            let held = self.held();
            if held.0 == baseline.0 && held.1 <= baseline.1 {
                return;
            }
            assert!(started.elapsed() < HANG, "{held:?} tasks and descriptors, not {baseline:?}");
            thread::sleep(Duration::from_millis(5));
        }
    }
}

fn soak<S: Subject>(name: &str, subject: &mut S) {
    let setting = |name| env::var(name).map_or(0, |value| value.parse().expect(name));
    let (mut rng, time) =
        (Rng::with_seed(setting("SOAK_SEED")), Duration::from_secs(setting("SOAK_SECONDS")));
    let baseline = (S::IDLE_TASKS, subject.held().1);
    for _ in 0..WARM_UP_ROUNDS {
        subject.round(&mut rng);
    }
    subject.wait_until_back_at(baseline);

    let (before, started) = (subject.host().kibibytes("VmRSS"), Instant::now());
    let rounds = (0..).take_while(|round| *round < LEAST_ROUNDS || started.elapsed() < time);
    let requests: usize = rounds.map(|_| subject.round(&mut rng)).sum();
    subject.wait_until_back_at(baseline);
    let after = subject.host().kibibytes("VmRSS");
    println!(
        "{name}: {requests} requests; {baseline:?} tasks and descriptors; {before} KiB, then {after} KiB"
    );
    assert!(after < before + SLACK_KIB);
}

/// A text that tells its request apart.
fn word(rng: &mut Rng, bytes: usize) -> String {
    format!("{}{}", rng.u64(..), "x".repeat(bytes))
}

/// Many values in few bytes.
fn dense() -> Value {
    vec![json!({ "": 0 }); 2000].into()
}

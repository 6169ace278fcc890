//! The load that a client under test makes. Its arguments are `TARGET REVISION IN_FLIGHT SECONDS`.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::Result;

pub struct Calling {
    /// A server's program, or its URL.
    pub target: String,
    pub revision: String,
    in_flight: usize,
    duration: Duration,
}

impl Calling {
    pub fn from_arguments() -> Result<Self> {
        let arguments: Vec<_> = std::env::args().skip(1).collect();
        let [target, revision, in_flight, seconds] =
            arguments.try_into().map_err(|_| "give TARGET REVISION IN_FLIGHT SECONDS")?;
        let duration = Duration::from_secs_f64(seconds.parse()?);
        Ok(Self { target, revision, in_flight: in_flight.parse()?, duration })
    }

    /// Prints the calls in a second. `add_one` calls `add` with its number and 1, and gives the text.
    pub async fn measure<F>(&self, add_one: impl Fn(u32) -> F + Clone + Send + 'static) -> Result
    where
        F: Future<Output = String> + Send,
    {
        let (started, duration, mut callers) = (Instant::now(), self.duration, JoinSet::new());
        for add_one in std::iter::repeat_n(add_one, self.in_flight) {
            callers.spawn(async move {
                let mut calls = 0;
                while started.elapsed() < duration {
                    let sum = add_one(calls).await;
                    calls += 1;
                    assert_eq!(sum.parse(), Ok(calls));
                }
                calls
            });
        }
        let calls: u32 = callers.join_all().await.into_iter().sum();
        println!("{}", f64::from(calls) / started.elapsed().as_secs_f64());
        Ok(())
    }
}

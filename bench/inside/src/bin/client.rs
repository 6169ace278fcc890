//! Calls `add` on a server's process with Tenon's client. Usage: client PROGRAM

use std::process::Stdio;
use std::time::{Duration, Instant};

use bench_inside::{ROUNDS, median};
use mcp_core::{Result, Revision, client::Client, serde_json::json};
use mcp_transport::{Lines, connect};
use tokio::{process::Command, task::JoinSet};

const RUN: Duration = Duration::from_secs(1);

/// Calls a second, over a fresh process.
async fn rate(program: &str, revision: Revision, in_flight: usize) -> Result<f64> {
    let mut command = Command::new(program);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("no pipes")?;
    let client = Client::builder("bench", "1")
        .revision(revision)
        .connect(connect::over(Lines::new(output, input)))
        .await?;

    let (started, mut callers) = (Instant::now(), JoinSet::<Result<u32>>::new());
    for client in std::iter::repeat_n(client, in_flight) {
        callers.spawn(async move {
            let mut calls = 0;
            while started.elapsed() < RUN {
                let sum = client.call_tool("add", json!({ "a": calls, "b": 1 })).await?;
                calls += 1;
                assert_eq!(sum.text().parse(), Ok(calls));
            }
            Ok(calls)
        });
    }
    let calls = callers.join_all().await.into_iter().sum::<Result<u32>>()?;
    Ok(f64::from(calls) / started.elapsed().as_secs_f64())
}

#[tokio::main]
async fn main() -> Result<()> {
    let program = std::env::args().nth(1).ok_or("Name the program of a server that has `add`.")?;
    println!("| Revision | 64 in flight (calls/s) | One at a time (µs) |\n|---|--:|--:|");
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let (mut many, mut single) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            many.push(rate(&program, revision, 64).await?);
            single.push(1e6 / rate(&program, revision, 1).await?);
        }
        println!("| {revision} | {:.0} | {:.1} |", median(many), median(single));
    }
    Ok(())
}

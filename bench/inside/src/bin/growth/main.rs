//! Time and memory of each job, at its usual size and at larger ones.
//!
//! Each run is a process of its own, which this program starts with a job's index and a size.

mod jobs;
mod peer;

use std::{env, fs, process::Command, time::Duration};

use bench_inside::{ROUNDS, median};
use mcp_core::{BoxFuture, Result};

/// It gives the time of the part that is measured.
type Job = fn(usize) -> BoxFuture<'static, Result<Duration>>;

const JOBS: &[(&str, &[usize], Job)] = &[
    ("Register tools one at a time, and list them", &[100, 1000, 10_000], |size| {
        Box::pin(jobs::tools(size))
    }),
    ("10,000 calls, among this many tools", &[10, 10_000], |size| Box::pin(jobs::calls(size))),
    ("Register templates, and read the last one 100 times", &[100, 1000], |size| {
        Box::pin(jobs::templates(size))
    }),
    ("Echo a text of this many MiB", &[1, 10], |size| Box::pin(jobs::message(size))),
    ("Refuse an array of faulty arguments", &[1000, 10_000], |size| Box::pin(jobs::faults(size))),
    ("Connect listeners, and send all a notice", &[1000, 10_000], |size| {
        Box::pin(jobs::listeners(size))
    }),
    ("Start, read and cancel tasks", &[1000, 10_000], |size| Box::pin(jobs::tasks(size))),
];

fn peak_mebibytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

fn run(job: usize, size: usize) -> Result<(f64, f64)> {
    let output =
        Command::new(env::current_exe()?).args([job, size].map(|it| it.to_string())).output()?;
    let figures = String::from_utf8(output.stdout)?;
    let (time, memory) = figures.trim().split_once(' ').ok_or(String::from_utf8(output.stderr)?)?;
    Ok((time.parse()?, memory.parse()?))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if let [job, size] =
        env::args().skip(1).map(|it| it.parse()).collect::<Result<Vec<usize>, _>>()?[..]
    {
        let before = peak_mebibytes()?;
        let time = JOBS.get(job).ok_or("There is no such job.")?.2(size).await?;
        println!("{} {}", time.as_secs_f64() * 1e3, peak_mebibytes()? - before);
        return Ok(());
    }
    println!("| Job | Size | Time (ms) | Added peak memory (MiB) |\n|---|--:|--:|--:|");
    for (job, (title, sizes, _)) in JOBS.iter().enumerate() {
        for &size in *sizes {
            let (times, memory) = (0..ROUNDS).map(|_| run(job, size)).collect::<Result<_>>()?;
            println!("| {title} | {size} | {:.2} | {:.1} |", median(times), median(memory));
        }
    }
    Ok(())
}

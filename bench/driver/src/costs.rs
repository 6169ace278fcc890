//! What logs, metrics and authorization each add to a call of Tenon's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;
use crate::compile;
use crate::era::Era;
use crate::measure::{Load, Run, median};
use crate::options::Options;
use crate::report::number;
use crate::rows::{ROWS, Row};
use crate::servers::{Program, Runtime};

const API_KEY: &str = "0123456789abcdef0123456789abcdef";

struct Setting {
    title: &'static str,
    /// What `tenon-costs` turns on. `None` is the `minimal` example.
    with: Option<&'static str>,
    flags: &'static [&'static str],
    tokens: Tokens,
}

enum Tokens {
    None,
    ApiKey,
    One,
    Many,
}

const OFF: Setting =
    Setting { title: "all off", with: Some("nothing"), flags: &[], tokens: Tokens::None };

/// The first is what the others are held against.
const SETTINGS: &[Setting] = &[
    OFF,
    Setting { title: "`minimal`, built without `metrics` and `jwt`", with: None, ..OFF },
    Setting { title: "logs as text", flags: &["--log-requests"], ..OFF },
    Setting { title: "logs as JSON", flags: &["--log-requests", "--log-format=json"], ..OFF },
    Setting { title: "logs as text, with payloads", flags: &["--log-requests=full"], ..OFF },
    Setting { title: "metrics", with: Some("metrics"), ..OFF },
    Setting { title: "API key", with: Some("api-key"), tokens: Tokens::ApiKey, ..OFF },
    Setting { title: "JWT, seen before", with: Some("jwt"), tokens: Tokens::One, ..OFF },
    Setting { title: "JWT, new for each call", with: Some("jwt"), tokens: Tokens::Many, ..OFF },
];

/// The programs, and the credentials that they take.
struct Subject {
    minimal: PathBuf,
    costs: PathBuf,
    key_set: String,
    tokens: Vec<String>,
}

/// One workload in one era, under each setting that applies to it.
struct Series {
    row: &'static Row,
    era: Era,
    samples: Vec<(&'static Setting, Vec<Load>)>,
}

/// Measures all settings, and returns the table.
pub fn run(options: &Options) -> Result<String> {
    let subject = Subject::prepare(options.build)?;
    let mut all = Vec::new();
    for row in ROWS.iter().filter(|row| ["pipes", "http"].contains(&row.name)) {
        let applies = |setting: &&Setting| {
            row.name == "http" || matches!(setting.with, None | Some("nothing"))
        };
        for &&era in &options.eras {
            let samples = SETTINGS.iter().filter(applies).map(|it| (it, Vec::new())).collect();
            all.push(Series { row, era, samples });
        }
    }
    for round in 0..options.rounds {
        for Series { row, era, samples } in &mut all {
            eprintln!("round {}/{}: {}, {}", round + 1, options.rounds, row.name, era.name());
            let count = samples.len();
            for turn in 0..count {
                let (setting, loads) = &mut samples[(round + turn) % count];
                let command = &|| subject.command(setting);
                let run = Run { row, era: *era, duration: options.duration, command };
                let load = run.load(&subject.tokens(setting));
                loads.push(load.map_err(|error| format!("{}: {error}", setting.title))?);
            }
        }
    }
    Ok(format!(
        "| Workload | Era | Setting | Calls/s | Server's CPU for a call (µs) | Over all off (µs) |\n\
         |---|---|---|--:|--:|--:|\n{}\nMedians; rounds: {}, each run {:?}.\n",
        all.iter().map(Series::lines).collect::<String>(),
        options.rounds,
        options.duration
    ))
}

impl Subject {
    fn prepare(build: bool) -> Result<Self> {
        let executable = |program| compile::required(program, build);
        let minimal = executable(Program::Example("minimal"))?;
        let costs = executable(Program::Binary("costs", "tenon-costs"))?;
        let mut tokens = issue(&costs)?;
        Ok(Self { minimal, costs, key_set: tokens.remove(0), tokens })
    }

    fn command(&self, setting: &Setting) -> Command {
        let Some(with) = setting.with else { return Runtime::Default.command(&self.minimal) };
        let mut command = Runtime::Default.command(&self.costs);
        command.args(setting.flags).env("BENCH_WITH", with).env("BENCH_KEY_SET", &self.key_set);
        command.env("BENCH_API_KEY", API_KEY);
        command
    }

    fn tokens(&self, setting: &Setting) -> Vec<&str> {
        match setting.tokens {
            Tokens::None => Vec::new(),
            Tokens::ApiKey => vec![API_KEY],
            Tokens::One => vec![&self.tokens[0]],
            Tokens::Many => self.tokens.iter().map(String::as_str).collect(),
        }
    }
}

/// A key set, and then tokens that it has signed.
fn issue(program: &Path) -> Result<Vec<String>> {
    let mut command = Runtime::Default.command(program);
    let output = command.env("BENCH_WITH", "issuer").stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("the issuer of tokens ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.lines().map(String::from).collect())
}

impl Series {
    fn lines(&self) -> String {
        let middle = |loads: &[Load], figure: fn(&Load) -> f64| {
            median(&loads.iter().map(figure).collect::<Vec<_>>())
        };
        let off = middle(&self.samples[0].1, |load| load.cpu_micros);
        let line = |(setting, loads): &(&Setting, Vec<Load>)| {
            let (rate, cpu) = (middle(loads, |it| it.rate), middle(loads, |it| it.cpu_micros));
            let (row, era, title) = (self.row.title, self.era.name(), setting.title);
            format!(
                "| {row} | {era} | {title} | {} | {cpu:.2} | {:+.2} |\n",
                number(rate),
                cpu - off
            )
        };
        self.samples.iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_the_median_time_over_that_with_all_off() {
        let loads = |times: [f64; 3]| {
            times.map(|cpu_micros| Load { rate: 12_000.0 / cpu_micros, cpu_micros }).into()
        };
        let samples =
            vec![(&SETTINGS[0], loads([2.0, 9.0, 1.0])), (&SETTINGS[2], loads([4.0, 5.0, 6.0]))];
        assert_eq!(
            Series { row: &ROWS[0], era: Era::Stateless, samples }.lines(),
            "| pipes, 64 in flight | stateless | all off | 6,000 | 2.00 | +0.00 |\n\
             | pipes, 64 in flight | stateless | logs as text | 2,400 | 5.00 | +3.00 |\n"
        );
    }
}

//! The command line.

use std::time::Duration;

use crate::Result;
use crate::era::{ERAS, Era};
use crate::rows::{ROWS, Row};
use crate::servers::{SERVERS, Server};

/// It gives its table.
type Study = fn(&Options) -> Result<String>;

pub struct Options {
    pub rows: Vec<&'static Row>,
    pub servers: Vec<&'static Server>,
    pub eras: Vec<&'static Era>,
    pub rounds: usize,
    pub duration: Duration,
    pub build: bool,
    /// What to measure in place of the rows.
    pub study: Option<Study>,
}

impl Options {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        let mut options = Self {
            rows: ROWS.iter().collect(),
            servers: SERVERS.iter().collect(),
            eras: ERAS.iter().collect(),
            rounds: 5,
            duration: Duration::from_secs(1),
            build: true,
            study: None,
        };
        let mut arguments = arguments.iter();
        while let Some(flag) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{flag} needs a value"));
            match flag.as_str() {
                "--rows" => options.rows = choose(value()?, ROWS, |row| row.name)?,
                "--servers" => options.servers = choose(value()?, SERVERS, |server| server.name)?,
                "--eras" => options.eras = choose(value()?, ERAS, |era| era.name())?,
                "--rounds" => match value()?.parse() {
                    Ok(rounds @ 1..=100) => options.rounds = rounds,
                    _ => return Err("--rounds takes a whole number from 1 to 100".into()),
                },
                "--seconds" => match value()?.parse() {
                    Ok(seconds @ 0.01..=600.0) => {
                        options.duration = Duration::from_secs_f64(seconds);
                    }
                    _ => return Err("--seconds takes a number from 0.01 to 600".into()),
                },
                "--costs" => options.study = Some(crate::costs::run),
                "--replicas" => options.study = Some(crate::replicas::run),
                "--gateway" => options.study = Some(crate::gateway::run),
                "--clients" => options.study = Some(crate::clients::run),
                "--builds" => options.study = Some(crate::builds::run),
                "--no-build" => options.build = false,
                _ => return Err(format!("unknown flag {flag}").into()),
            }
        }
        if options.study.is_some()
            && (options.rows.len(), options.servers.len()) != (ROWS.len(), SERVERS.len())
        {
            return Err("a study has its own rows and servers".into());
        }
        Ok(options)
    }
}

fn choose<T>(names: &str, all: &'static [T], name_of: fn(&T) -> &str) -> Result<Vec<&'static T>> {
    let find = |name| {
        let found = all.iter().find(|item| name_of(item) == name);
        found.ok_or_else(|| format!("unknown name {name:?}").into())
    };
    names.split(',').map(find).collect()
}

pub fn usage() -> String {
    let servers: Vec<_> = SERVERS.iter().map(|server| server.name).collect();
    let rows: Vec<_> =
        ROWS.iter().map(|row| format!("  {:<18} {}\n", row.name, row.title)).collect();
    format!(
        "Usage: bench-driver [FLAGS]

  --rows A,B         rows to run (default: all)
  --servers A,B      any of {} (default: all)
  --eras A,B         handshake, stateless (default: both)
  --rounds N         runs behind each median (default: 5)
  --seconds S        length of one run (default: 1)
  --no-build         use the binaries as they are
  --costs            in place of the rows: what logs, metrics and a JWT cost a call of Tenon's
  --replicas         in place of the rows: what Redis costs a call and a notice
  --gateway          in place of the rows: calls through `tenon gateway`, beside direct ones
  --clients          in place of the rows: Tenon's client beside rmcp's
  --builds           in place of the rows: the CPU time of debug builds, beside rmcp's

Rows:
{}",
        servers.join(", "),
        rows.concat()
    )
}

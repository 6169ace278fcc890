//! One run: a fresh server process, one row, one figure.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::era::Era;
use crate::ledger::Ledger;
use crate::rows::{Metric, Row};
use crate::stdio::{Channel, Connection};
use crate::supervisor::{self, Supervisor};
use crate::workload::ECHO_BYTES;
use crate::{Result, http};

const IN_FLIGHT: usize = 64;
const HTTP_CONNECTIONS: usize = 32;
const WARM_UP_SHARE: f64 = 0.2;
/// How long a run may overstay before its server counts as hung.
const GRACE: Duration = Duration::from_secs(10);

pub struct Run<'a> {
    pub row: &'a Row,
    pub era: Era,
    pub duration: Duration,
    pub command: &'a dyn Fn() -> Command,
}

pub struct Load {
    /// Calls in a second.
    pub rate: f64,
    /// The server's user and system time for each call, over all its threads.
    pub cpu_micros: f64,
}

impl Run<'_> {
    pub fn measure(&self) -> Result<f64> {
        supervisor::within(self.limit(), |supervisor| {
            let rate = |channel, in_flight| {
                self.stdio_load(supervisor, channel, in_flight).map(|load| load.rate)
            };
            match self.row.metric {
                Metric::Rate(channel) => rate(channel, IN_FLIGHT),
                Metric::Latency(channel) => Ok(1e6 / rate(channel, 1)?),
                Metric::Bandwidth => Ok(rate(Channel::Pipes, 1)? * ECHO_BYTES as f64 / 1e6),
                Metric::Startup => self.startup_millis(supervisor),
                Metric::PeakMemory => self.peak_mebibytes(supervisor),
                Metric::HttpRate => Ok(self.http_load(supervisor, &[])?.rate),
            }
        })
    }

    /// Runs a row that is a rate. Over HTTP the requests carry these bearer tokens in turn.
    pub fn load(&self, tokens: &[&str]) -> Result<Load> {
        supervisor::within(self.limit(), |supervisor| match self.row.metric {
            Metric::Rate(channel) => self.stdio_load(supervisor, channel, IN_FLIGHT),
            Metric::HttpRate => self.http_load(supervisor, tokens),
            _ => Err(format!("the row {} is no rate", self.row.name).into()),
        })
    }

    fn limit(&self) -> Duration {
        self.duration.mul_f64(1.0 + WARM_UP_SHARE) + GRACE
    }

    fn ledger(&self) -> Ledger {
        Ledger::new(self.row.workload.calls(), self.era)
    }

    fn connect(&self, supervisor: &Supervisor, channel: Channel) -> Result<Connection> {
        let mut connection = Connection::open(supervisor, (self.command)(), channel)?;
        if self.era == Era::Handshake {
            connection.shake_hands()?;
        }
        Ok(connection)
    }

    fn stdio_load(
        &self,
        supervisor: &Supervisor,
        channel: Channel,
        in_flight: usize,
    ) -> Result<Load> {
        let mut ledger = self.ledger();
        let mut connection = self.connect(supervisor, channel)?;
        if let Some(call) = self.row.workload.invalid_call() {
            let mut probe = Ledger::new(vec![call], self.era);
            connection.call_once(&mut probe)?;
            ledger.continue_after(&probe);
        }
        self.when_warm(supervisor, |deadline| connection.drive(&mut ledger, in_flight, deadline))
    }

    fn http_load(&self, supervisor: &Supervisor, tokens: &[&str]) -> Result<Load> {
        let mut ledger = self.ledger();
        let mut pool =
            http::Pool::open(supervisor, (self.command)(), self.era, HTTP_CONNECTIONS, tokens)?;
        self.when_warm(supervisor, |deadline| pool.drive(&mut ledger, deadline))
    }

    fn when_warm(
        &self,
        supervisor: &Supervisor,
        mut drive_until: impl FnMut(Instant) -> Result<u64>,
    ) -> Result<Load> {
        drive_until(Instant::now() + self.duration.mul_f64(WARM_UP_SHARE))?;
        let (cpu_before, start) = (cpu_seconds(supervisor)?, Instant::now());
        let calls = drive_until(start + self.duration)? as f64;
        let rate = calls / start.elapsed().as_secs_f64();
        Ok(Load { rate, cpu_micros: (cpu_seconds(supervisor)? - cpu_before) * 1e6 / calls })
    }

    fn startup_millis(&self, supervisor: &Supervisor) -> Result<f64> {
        let mut ledger = self.ledger();
        let mut samples = Vec::new();
        let deadline = Instant::now() + self.duration;
        while samples.is_empty() || Instant::now() < deadline {
            let start = Instant::now();
            let mut connection = self.connect(supervisor, Channel::Pipes)?;
            connection.call_once(&mut ledger)?;
            samples.push(start.elapsed().as_secs_f64() * 1e3);
            supervisor.stop();
        }
        Ok(median(&samples))
    }

    fn peak_mebibytes(&self, supervisor: &Supervisor) -> Result<f64> {
        // The connection stays open, as a server that has ended has no memory to read.
        let mut connection = self.connect(supervisor, Channel::Pipes)?;
        let deadline = Instant::now() + self.duration;
        connection.drive(&mut self.ledger(), IN_FLIGHT, deadline)?;
        let status = std::fs::read_to_string(format!("/proc/{}/status", supervisor.running_id()?))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = peak.and_then(|peak| peak.split_whitespace().next());
        Ok(kibibytes.ok_or("no VmHWM in /proc")?.parse::<f64>()? / 1024.0)
    }
}

pub fn cpu_seconds(supervisor: &Supervisor) -> Result<f64> {
    // `utime` and `stime` are the 14th and the 15th field.
    ticks_as_seconds(supervisor.running_id()?, 14)
}

/// Adds the field of a process's `stat` with this number to the next one.
pub fn ticks_as_seconds(process: impl std::fmt::Display, field: usize) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    // The second field is the program's name, which may hold spaces.
    let (_, after_name) = stat.rsplit_once(") ").ok_or("no name in /proc")?;
    let ticks = after_name.split(' ').skip(field - 3).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / rustix::param::clock_ticks_per_second() as f64)
}

/// Measures each of `N` subjects in turn, with another one first in each round. Gives the medians.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for subject in (0..rounds).flat_map(|round| (0..N).map(move |turn| (round + turn) % N)) {
        samples[subject].push(measure(subject)?);
    }
    Ok(samples.map(|samples| median(&samples)))
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

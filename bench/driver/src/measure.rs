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

impl Run<'_> {
    pub fn measure(&self) -> Result<f64> {
        let limit = self.duration.mul_f64(1.0 + WARM_UP_SHARE) + GRACE;
        supervisor::within(limit, |supervisor| {
            let rate = |channel, in_flight| self.stdio_rate(supervisor, channel, in_flight);
            match self.row.metric {
                Metric::Rate(channel) => rate(channel, IN_FLIGHT),
                Metric::Latency(channel) => Ok(1e6 / rate(channel, 1)?),
                Metric::Bandwidth => Ok(rate(Channel::Pipes, 1)? * ECHO_BYTES as f64 / 1e6),
                Metric::Startup => self.startup_millis(supervisor),
                Metric::PeakMemory => self.peak_mebibytes(supervisor),
                Metric::HttpRate => self.http_rate(supervisor),
            }
        })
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

    fn stdio_rate(
        &self,
        supervisor: &Supervisor,
        channel: Channel,
        in_flight: usize,
    ) -> Result<f64> {
        let mut ledger = self.ledger();
        let mut connection = self.connect(supervisor, channel)?;
        if let Some(call) = self.row.workload.invalid_call() {
            let mut probe = Ledger::new(vec![call], self.era);
            connection.call_once(&mut probe)?;
            ledger.continue_after(&probe);
        }
        self.rate_when_warm(|deadline| connection.drive(&mut ledger, in_flight, deadline))
    }

    fn http_rate(&self, supervisor: &Supervisor) -> Result<f64> {
        let mut ledger = self.ledger();
        let mut pool = http::Pool::open(supervisor, (self.command)(), self.era, HTTP_CONNECTIONS)?;
        self.rate_when_warm(|deadline| pool.drive(&mut ledger, deadline))
    }

    fn rate_when_warm(&self, mut drive_until: impl FnMut(Instant) -> Result<u64>) -> Result<f64> {
        drive_until(Instant::now() + self.duration.mul_f64(WARM_UP_SHARE))?;
        let start = Instant::now();
        let calls = drive_until(start + self.duration)?;
        Ok(calls as f64 / start.elapsed().as_secs_f64())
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

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

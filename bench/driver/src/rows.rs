//! The rows of the table: a workload, how it is delivered, and what is read off.

use crate::stdio::Channel::{self, Pipes, SocketPairs};
use crate::workload::Workload;

pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub workload: Workload,
    pub metric: Metric,
}

#[derive(Clone, Copy)]
pub enum Metric {
    /// With 64 calls in flight.
    Rate(Channel),
    /// The mean round trip, one call at a time.
    Latency(Channel),
    /// Bytes of text echoed, counted in one direction, one call at a time.
    Bandwidth,
    Startup,
    /// With 64 calls in flight.
    PeakMemory,
    HttpRate,
}

impl Metric {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Rate(_) | Self::HttpRate => "calls/s",
            Self::Latency(_) => "µs",
            Self::Bandwidth => "MB/s",
            Self::Startup => "ms",
            Self::PeakMemory => "MiB",
        }
    }

    /// How many times better `figure` is than `other`.
    pub fn advantage(self, figure: f64, other: f64) -> f64 {
        match self {
            Self::Rate(_) | Self::HttpRate | Self::Bandwidth => figure / other,
            Self::Latency(_) | Self::Startup | Self::PeakMemory => other / figure,
        }
    }
}

pub const ROWS: &[Row] = &[
    Row {
        name: "pipes",
        title: "pipes, 64 in flight",
        workload: Workload::Add,
        metric: Metric::Rate(Pipes),
    },
    Row {
        name: "socket",
        title: "socket pair, 64 in flight",
        workload: Workload::Add,
        metric: Metric::Rate(SocketPairs),
    },
    Row {
        name: "pipes-single",
        title: "pipes, one at a time",
        workload: Workload::Add,
        metric: Metric::Latency(Pipes),
    },
    Row {
        name: "socket-single",
        title: "socket pair, one at a time",
        workload: Workload::Add,
        metric: Metric::Latency(SocketPairs),
    },
    Row {
        name: "echo",
        title: "echo of 1 MiB",
        workload: Workload::Echo,
        metric: Metric::Bandwidth,
    },
    Row {
        name: "spawn",
        title: "spawn to first call",
        workload: Workload::Add,
        metric: Metric::Startup,
    },
    Row {
        name: "memory",
        title: "peak memory, 64 in flight",
        workload: Workload::Add,
        metric: Metric::PeakMemory,
    },
    Row {
        name: "http",
        title: "HTTP, 32 connections",
        workload: Workload::Add,
        metric: Metric::HttpRate,
    },
    Row {
        name: "list",
        title: "list of 100 tools, 64 in flight",
        workload: Workload::ListTools,
        metric: Metric::Rate(Pipes),
    },
    Row {
        name: "await",
        title: "awaiting handler, 64 in flight",
        workload: Workload::AddAwaited,
        metric: Metric::Rate(Pipes),
    },
    Row {
        name: "await-single",
        title: "awaiting handler, one at a time",
        workload: Workload::AddAwaited,
        metric: Metric::Latency(Pipes),
    },
    Row {
        name: "blocking",
        title: "blocking fn tool, 64 in flight",
        workload: Workload::AddBlocking,
        metric: Metric::Rate(Pipes),
    },
    Row {
        name: "nested",
        title: "nested argument, structured result, 64 in flight",
        workload: Workload::PriceOrder,
        metric: Metric::Rate(Pipes),
    },
    Row {
        name: "escaped",
        title: "echo of 1 MiB that needs escaping",
        workload: Workload::EchoEscaped,
        metric: Metric::Bandwidth,
    },
];

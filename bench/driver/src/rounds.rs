//! Interleaves the runs, so that a slow spell of the machine falls on every server alike.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::compile::{self, Unbuilt};
use crate::era::Era;
use crate::measure::Run;
use crate::options::Options;
use crate::rows::Row;
use crate::servers::{Runtime, Server};

/// One row in one era.
pub struct Comparison {
    pub row: &'static Row,
    pub era: Era,
    pub cells: Vec<Cell>,
}

pub struct Cell {
    pub server: &'static Server,
    pub outcome: Result<Samples, Gap>,
}

pub struct Samples {
    pub executable: PathBuf,
    pub by_runtime: Vec<(Runtime, Vec<f64>)>,
}

/// Why a cell has no figure.
pub enum Gap {
    Unable(&'static str),
    NotBuilt(String),
    Failed(String),
}

pub fn run(options: &Options) -> Vec<Comparison> {
    let mut comparisons = prepare(options);
    for round in 0..options.rounds {
        for comparison in &mut comparisons {
            let (row, era) = (comparison.row.name, comparison.era.name());
            eprintln!("round {}/{}: {row}, {era}", round + 1, options.rounds);
            comparison.run_round(round, options.duration);
        }
    }
    comparisons
}

/// Does all the building, so that no compiler runs beside a measurement.
fn prepare(options: &Options) -> Vec<Comparison> {
    let mut executables = HashMap::new();
    let mut no_samples_yet = |server: &Server, row: &Row| {
        let program = server.program_for(row.workload).map_err(Gap::Unable)?;
        let built = executables
            .entry(program)
            .or_insert_with(|| compile::executable(program, options.build));
        match built.clone() {
            Ok(executable) => Ok(Samples {
                executable,
                by_runtime: server.runtimes().iter().map(|&it| (it, vec![])).collect(),
            }),
            Err(Unbuilt::Absent(reason)) => Err(Gap::NotBuilt(reason)),
            Err(Unbuilt::Broken(reason)) => Err(Gap::Failed(reason)),
        }
    };

    let mut comparisons = Vec::new();
    for &row in &options.rows {
        for &&era in &options.eras {
            let cell = |&server| Cell { server, outcome: no_samples_yet(server, row) };
            let cells = options.servers.iter().map(cell).collect();
            comparisons.push(Comparison { row, era, cells });
        }
    }
    comparisons
}

impl Comparison {
    pub fn has_failure(&self) -> bool {
        let failed = |cell: &Cell| matches!(cell.outcome, Err(Gap::Failed(_)));
        self.cells.iter().any(failed)
    }

    fn run_round(&mut self, round: usize, duration: Duration) {
        let count = self.cells.len();
        for turn in 0..count {
            // Another server goes first in each round.
            let cell = &mut self.cells[(round + turn) % count];
            if let Ok(samples) = &mut cell.outcome
                && let Err(error) = samples.add_round(self.row, self.era, duration)
            {
                eprintln!("  {} failed: {error}", cell.server.name);
                cell.outcome = Err(Gap::Failed(error.to_string()));
            }
        }
    }
}

impl Samples {
    fn add_round(&mut self, row: &Row, era: Era, duration: Duration) -> crate::Result<()> {
        for (runtime, figures) in &mut self.by_runtime {
            let command = &|| runtime.command(&self.executable);
            let run = Run { row, era, duration, command };
            figures.push(run.measure()?);
        }
        Ok(())
    }
}

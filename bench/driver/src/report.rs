//! The Markdown table.

use crate::measure::median;
use crate::options::Options;
use crate::rounds::{Cell, Comparison, Gap, Samples};
use crate::rows::Metric;
use crate::servers::{Role, Runtime, Server};

pub fn render(options: &Options, comparisons: &[Comparison]) -> String {
    let mut titles = vec!["Workload", "Era"];
    titles.extend(options.servers.iter().map(|server| server.name));
    titles.extend(["Tenon vs best peer", "Tenon vs rmcp"]);
    let mut text = format!("| {} |\n", titles.join(" | "));
    text += &format!("|---|---|{}\n", "--:|".repeat(titles.len() - 2));

    let mut notes = Vec::new();
    for comparison in comparisons {
        text += &format!("| {} |\n", columns(comparison, &mut notes).join(" | "));
    }
    text += &format!(
        "\nMedians; rounds: {}, each run {:?}. A ratio above 1 favours Tenon. \
         † The peer did better on tokio's current-thread runtime.\n\n",
        options.rounds, options.duration
    );
    for (index, note) in notes.iter().enumerate() {
        text += &format!("{}. {note}\n", index + 1);
    }
    text
}

fn columns(comparison: &Comparison, notes: &mut Vec<String>) -> Vec<String> {
    let metric = comparison.row.metric;
    let mut columns = vec![
        format!("{} ({})", comparison.row.title, metric.unit()),
        comparison.era.name().to_owned(),
    ];
    for Cell { server, outcome } in &comparison.cells {
        columns.push(match outcome.as_ref().map(|it| better_runtime(metric, it)) {
            Ok((Runtime::Default, figure)) => number(figure),
            Ok((Runtime::CurrentThread, figure)) => format!("{}†", number(figure)),
            Err(gap) => explain(server, gap, notes),
        });
    }

    let tenon = best_server(comparison, |server| server.role == Role::Subject);
    let ratio = |other| Some(metric.advantage(tenon?.1, other));
    let against_best = best_server(comparison, |server| server.role == Role::Peer)
        .and_then(|(name, figure)| Some(format!("{:.2}× ({name})", ratio(figure)?)));
    let against_rmcp = best_server(comparison, |server| server.name == "rmcp")
        .and_then(|(_, figure)| Some(format!("{:.2}×", ratio(figure)?)));
    columns.extend([against_best, against_rmcp].map(|it| it.unwrap_or("–".into())));
    columns
}

fn best<T>(metric: Metric, figures: impl Iterator<Item = (T, f64)>) -> Option<(T, f64)> {
    figures.max_by(|left, right| metric.advantage(left.1, right.1).total_cmp(&1.0))
}

fn better_runtime(metric: Metric, samples: &Samples) -> (Runtime, f64) {
    let runtimes = samples.by_runtime.iter();
    let medians = runtimes.map(|(runtime, figures)| (*runtime, median(figures)));
    best(metric, medians).expect("every server has a runtime")
}

fn best_server(comparison: &Comparison, among: fn(&Server) -> bool) -> Option<(&str, f64)> {
    let metric = comparison.row.metric;
    let cells = comparison.cells.iter().filter(|cell| among(cell.server));
    let figures = cells.filter_map(|cell| {
        let (_, figure) = better_runtime(metric, cell.outcome.as_ref().ok()?);
        Some((cell.server.name, figure))
    });
    best(metric, figures)
}

/// The cell's text, which points at a note under the table.
fn explain(server: &Server, gap: &Gap, notes: &mut Vec<String>) -> String {
    let (label, reason) = match gap {
        Gap::Unable(reason) => ("cannot", *reason),
        Gap::NotBuilt(reason) => ("not built", reason.as_str()),
        Gap::Failed(reason) => ("FAILED", reason.as_str()),
    };
    let note = format!("{}: {reason}", server.name);
    let index = notes.iter().position(|it| *it == note).unwrap_or_else(|| {
        notes.push(note);
        notes.len() - 1
    });
    format!("{label} ({})", index + 1)
}

pub fn number(figure: f64) -> String {
    match figure {
        ..10.0 => format!("{figure:.2}"),
        10.0..100.0 => format!("{figure:.1}"),
        _ => with_commas(figure.round() as u64),
    }
}

fn with_commas(whole: u64) -> String {
    match whole / 1000 {
        0 => whole.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), whole % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::era::Era;
    use crate::rows::ROWS;
    use crate::servers::SERVERS;

    fn line(row: &str) -> Vec<String> {
        let measured = |by_runtime| Ok(Samples { executable: "".into(), by_runtime });
        let outcomes = [
            measured(vec![(Runtime::Default, vec![10.0, 90.0, 9.0])]),
            measured(vec![(Runtime::Default, vec![40.0]), (Runtime::CurrentThread, vec![30.0])]),
            measured(vec![(Runtime::Default, vec![20.0])]),
            Err(Gap::Failed("hung".into())),
            measured(vec![(Runtime::Default, vec![1.0])]),
        ];
        let cells = SERVERS.iter().zip(outcomes);
        let comparison = Comparison {
            row: ROWS.iter().find(|it| it.name == row).unwrap(),
            era: Era::Stateless,
            cells: cells.map(|(server, outcome)| Cell { server, outcome }).collect(),
        };
        columns(&comparison, &mut Vec::new()).split_off(2)
    }

    #[test]
    fn the_lowest_time_is_best_and_the_floor_is_no_peer() {
        assert_eq!(
            line("pipes-single").join(" | "),
            "10.0 | 30.0† | 20.0 | FAILED (1) | 1.00 | 2.00× (tower-mcp) | 3.00×"
        );
    }

    #[test]
    fn the_highest_rate_is_best() {
        assert_eq!(
            line("pipes").join(" | "),
            "10.0 | 40.0 | 20.0 | FAILED (1) | 1.00 | 0.25× (rmcp) | 0.25×"
        );
    }
}

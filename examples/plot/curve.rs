//! A function's values at even steps, and their description for the model.

use mcp_core::prelude::*;

use crate::expression::evaluate;

const STEPS: usize = 600;

#[data]
pub struct Curve {
    expression: String,
    from: f64,
    to: f64,
    /// The values from `from` to `to`, with `null` where the function is undefined.
    values: Vec<Option<f64>>,
}

impl Curve {
    pub fn sample(expression: String, from: f64, to: f64) -> Result<Self> {
        if from >= to || !(to - from).is_finite() {
            return Err(Error::new("`from` must be less than `to`, by a finite amount."));
        }
        let mut curve = Self { expression, from, to, values: Vec::new() };
        for step in 0..=STEPS {
            let value = evaluate(&curve.expression, Some(curve.x(step)))
                .map_err(|fault| Error::new(fault.to_string()))?;
            curve.values.push(value.is_finite().then_some(value));
        }
        Ok(curve)
    }

    fn x(&self, step: usize) -> f64 {
        self.from + (self.to - self.from) * (step as f64 / STEPS as f64)
    }

    /// What a host without views has to go by.
    pub fn summary(&self) -> String {
        let Self { expression, from, to, values } = self;
        let title = format!("y = {expression}, for x from {} to {}", brief(*from), brief(*to));
        let points = values.iter().enumerate().filter_map(|(step, y)| Some((step, (*y)?)));
        let by_value = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
        let Some((lowest, highest)) = points.clone().min_by(by_value).zip(points.max_by(by_value))
        else {
            return format!(
                "{title}, is undefined at all {} points that were tried.",
                values.len()
            );
        };
        let point = |step: usize| {
            let y = values[step].map_or("undefined".to_owned(), brief);
            format!("({}, {y})", brief(self.x(step)))
        };
        let table: Vec<_> = (0..=STEPS).step_by(STEPS / 10).map(point).collect();
        format!(
            "{title}.\nOf {} points, the lowest is {} and the highest is {}.\nSome points: {}",
            values.len(),
            point(lowest.0),
            point(highest.0),
            table.join(" ")
        )
    }
}

/// Writes a number with at most six significant digits.
fn brief(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e9 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

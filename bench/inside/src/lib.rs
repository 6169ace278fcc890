//! What the measurements share.

/// Runs behind each median.
pub const ROUNDS: usize = 5;

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

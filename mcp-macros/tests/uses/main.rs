//! Correct but unusual uses of the macros, under strict lints, in a package that depends on
//! neither `serde` nor `schemars`.

#![deny(warnings, missing_docs, unused_qualifications, unused_results, clippy::pedantic)]

pub mod names;
pub mod signatures;
mod support;
pub mod types;

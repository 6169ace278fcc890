//! What the macros' output calls. Not part of the public API.

mod blocking;
mod complete;
mod flatten;
mod handler;
mod parameters;
mod run;

pub use std::sync::Arc;

pub use mcp_macros::without_bounds;

pub use self::{
    blocking::blocking,
    complete::completer,
    flatten::{AllOrNone, all_or_none},
    handler::Handler,
    parameters::{Argument, DataField, Fit, Injected, Input, NotLent, Unfit},
    run::{MissingRun, struct_tool},
};
pub use crate::schema::exact_input;

use schemars::Schema;

use crate::schema::UNKNOWN_TO_SERDE;

/// `#[arg(min_length)]` and `#[arg(max_length)]`: the keyword depends on the field's type.
pub fn length(end: &'static str, length: usize) -> impl FnMut(&mut Schema) {
    move |schema| {
        let is = |kind: &str| {
            let types = schema.get("type");
            types.is_some_and(|types| {
                types == kind || types.as_array().is_some_and(|types| types.contains(&kind.into()))
            })
        };
        let unit = if is("array") {
            "Items"
        } else if is("object") {
            "Properties"
        } else {
            "Length"
        };
        schema.insert(format!("{end}{unit}"), length.into());
        schema.insert(UNKNOWN_TO_SERDE.to_owned(), true.into());
    }
}

/// The text of a doc comment's lines.
pub fn doc_text(lines: &[&str]) -> String {
    let lines: Vec<&str> =
        lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n").trim().to_owned()
}

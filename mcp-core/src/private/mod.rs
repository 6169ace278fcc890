//! The items that the macros' generated code calls. They are not part of the public API.

pub mod as_string;
mod blocking;
mod complete;
mod errors;
mod flatten;
mod handler;
mod parameters;
mod run;

pub use std::sync::Arc;

pub use inventory::submit;
pub use mcp_macros::without_bounds;

pub use self::{
    blocking::blocking,
    complete::completer,
    errors::AsDynError,
    flatten::{AllOrNone, all_or_none},
    handler::Handler,
    parameters::{Argument, DataField, Fit, Injected, Input, NotLent, Unfit},
    run::{MissingRun, struct_tool},
};
pub use crate::{
    protocol::handler_error::{Recognizer, Shown},
    schema::exact_input,
};

use schemars::Schema;

use crate::schema::{UNKNOWN_TO_SERDE, has_type, without_rustdoc};

/// Applies `#[arg(min_length)]` or `#[arg(max_length)]`, with the keyword for the field's type.
pub fn length(end: &'static str, length: usize) -> impl FnMut(&mut Schema) {
    move |schema| {
        let is = |kind| schema.as_object().is_some_and(|schema| has_type(schema, kind));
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

/// Joins the lines of a doc comment into its text for the model.
pub fn doc_text(lines: &[&str]) -> String {
    let lines: Vec<&str> =
        lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    without_rustdoc(lines.join("\n").trim())
}

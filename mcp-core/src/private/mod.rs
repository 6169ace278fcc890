//! What the macros' output calls. Not part of the public API.

mod complete;
mod handler;
mod parameters;
mod run;

pub use std::sync::Arc;

pub use mcp_macros::without_bounds;

pub use self::{
    complete::completer,
    handler::Handler,
    parameters::{Argument, Basic, DataField, Fit, Injected, Input, NotLent, Unfit},
    run::{MissingRun, struct_tool},
};
pub use crate::schema::exact_input;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use schemars::Schema;

use crate::{Context, handler::Lasting, sync::Watched};

/// Runs a plain `fn` where it may block. Once started, it always runs to its end.
pub async fn blocking<T: Send + 'static>(
    cx: &Context,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let slot = Arc::new(Watched::new(None));
    let filled = slot.clone();
    let span = tracing::Span::current();
    cx.runtime().spawn_blocking(Box::new(move || {
        let outcome = span.in_scope(|| catch_unwind(AssertUnwindSafe(work)));
        filled.update(|slot| *slot = Some(outcome));
    }));
    let finished =
        async move { slot.wait(Option::take).await.unwrap_or_else(|panic| resume_unwind(panic)) };
    Lasting::to_its_end(Box::pin(finished), cx).await
}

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
    }
}

/// The text of a doc comment's lines.
pub fn doc_text(lines: &[&str]) -> String {
    let lines: Vec<&str> =
        lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n").trim().to_owned()
}

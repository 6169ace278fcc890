//! General helpers: JSON as text, the wording of errors, waiting, URIs, the runtime and limits.
//!
//! Nothing here knows the protocol.

mod build_error;
mod cancellation;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod runtime;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod uri;
mod values;

pub use self::{
    build_error::BuildError,
    cancellation::Cancellation,
    json::{Object, RawJson},
    limits::Limits,
    runtime::{BoxFuture, BoxStream, Runtime},
    values::Values,
};
pub(crate) use self::{
    limits::at_limit,
    runtime::Stopwatch,
    sync::{Watched, catch_panic, lock, unless},
    text::{excerpt, join, shorten, suggest},
};

/// Returns `values` in their order, without duplicates.
pub(crate) fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

/// Implements `Debug` with only the type's name, for a type that holds closures or a user's data.
macro_rules! opaque_debug {
    ($name:ident) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;

//! Finds what an author has chosen to show of an error, inside any wrappers.
//!
//! `?` erases an error's type, and stable Rust cannot ask a `dyn Error` for another trait. So each
//! `#[derive(ShowError)]` registers a function that recognizes its type.

use std::error::Error as StdError;

use super::{Kind, chain};
use crate::protocol::RpcError;

/// Says how an error is shown, or returns `None` if it is not of the type with the derive.
#[derive(Debug)]
pub struct Recognizer(pub for<'a> fn(&'a (dyn StdError + 'static)) -> Option<Shown<'a>>);

inventory::collect!(Recognizer);

/// The `#[show]` of one variant.
#[derive(Debug)]
pub enum Shown<'a> {
    /// The variant has none.
    Never,
    /// `#[show]`
    AsMessage,
    /// `#[show(invalid_params)]`
    AsInvalidParams,
    /// `#[show(code = …)]`
    WithCode(i64),
    /// The variant is `#[error(transparent)]`, so the error inside it decides.
    Like(&'a (dyn StdError + 'static)),
}

pub(super) enum Choice {
    /// The error is an `RpcError`, or wraps an `Error`.
    Carried(Kind),
    /// The error has a `#[show]`, or wraps one that has.
    Derived(Kind),
}

pub(super) fn choice_in(error: &(dyn StdError + 'static)) -> Option<Choice> {
    // As a cause, an `RpcError` may be another server's response.
    if let Some(error) = error.downcast_ref::<RpcError>() {
        return Some(Choice::Carried(Kind::Rpc(error.clone())));
    }
    // A variant without `#[show]` also hides the variants that have caused it.
    let mut is_hidden = false;
    for cause in chain(error) {
        if let Some(kind) = cause.downcast_ref().and_then(copy_unless_foreign) {
            return Some(Choice::Carried(kind));
        }
        let shown = inventory::iter::<Recognizer>().find_map(|recognize| recognize.0(cause));
        let kind = match shown.filter(|_| !is_hidden) {
            None => continue,
            Some(Shown::Never) => {
                is_hidden = true;
                continue;
            }
            Some(Shown::Like(inner)) => return choice_in(inner),
            Some(Shown::AsMessage) => Kind::Message(cause.to_string()),
            Some(Shown::AsInvalidParams) => Kind::Arguments(cause.to_string()),
            Some(Shown::WithCode(code)) => Kind::Rpc(RpcError::new(code, cause.to_string())),
        };
        return Some(Choice::Derived(kind));
    }
    None
}

fn copy_unless_foreign(kind: &Kind) -> Option<Kind> {
    match kind {
        Kind::Message(text) => Some(Kind::Message(text.clone())),
        Kind::Arguments(text) => Some(Kind::Arguments(text.clone())),
        Kind::Rpc(error) => Some(Kind::Rpc(error.clone())),
        Kind::Foreign(_) => None,
    }
}

//! Finds the elicitation forms that a handler uses, so that `build()` can check their types.

use proc_macro2::TokenTree;
use syn::{Block, Error, FnArg, Ident, Pat, Path, Result, Signature, Type};

use crate::syntax::{flat_tokens, inside, mentions, type_name, ungroup};

/// If a body has one of these words, a type name in it may mean something else outside it.
const MAY_HIDE_NAMES: [&str; 8] =
    ["struct", "enum", "type", "use", "mod", "fn", "cfg", "macro_rules"];

/// Returns the `T` of each `ask.form::<T>` that is sure to mean the same outside the body.
pub fn asked_for(signature: &Signature, body: &Block) -> Result<Vec<Path>> {
    let injected =
        |name| signature.inputs.iter().find_map(|parameter| reference_to(name, parameter));
    if let Some(task) = injected("Task")
        && signature.asyncness.is_none()
    {
        let message = "`start` is awaited: make this an `async fn`, or remove this parameter and write `#[tool(task)]`";
        return Err(Error::new(task.span(), message));
    }
    let Some(ask) = injected("Ask") else { return Ok(Vec::new()) };
    if signature.asyncness.is_none() {
        return Err(Error::new(ask.span(), "a question is awaited: make this an `async fn`"));
    }
    if MAY_HIDE_NAMES.iter().any(|word| mentions(body, word)) {
        return Ok(Vec::new());
    }
    let tokens = flat_tokens(body);
    let words: Vec<String> = tokens.iter().map(TokenTree::to_string).collect();
    let start = [&ask.to_string(), ".", "form", ":", ":", "<"];
    let form = |index: usize| {
        let length = words[index..].iter().position(|word| word == ">")?;
        syn::parse2::<Path>(tokens[index..index + length].iter().cloned().collect()).ok()
    };
    let starts = words.windows(start.len()).enumerate().filter(|(_, window)| *window == start);
    Ok(starts.filter_map(|(index, _)| form(index + start.len())).collect())
}

fn reference_to<'a>(wanted: &str, parameter: &'a FnArg) -> Option<&'a Ident> {
    let FnArg::Typed(parameter) = parameter else { return None };
    match (&*parameter.pat, ungroup(inside("Option", &parameter.ty).unwrap_or(&parameter.ty))) {
        (Pat::Ident(name), Type::Reference(reference)) if type_name(&reference.elem)? == wanted => {
            Some(&name.ident)
        }
        _ => None,
    }
}

//! Helpers that inspect types, attributes and tokens for the macros.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Expr, GenericArgument, Lit, LitStr, Meta, Path, PathArguments, Token, Type,
    punctuated::Punctuated,
};

/// Strips parentheses, and the invisible groups that `macro_rules!` puts around a type.
pub fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        other => other,
    }
}

/// Returns the last name in a type's path: `Vec` for `std::vec::Vec<u8>`.
pub fn type_name(ty: &Type) -> Option<String> {
    let Type::Path(path) = ungroup(ty) else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

/// Returns the `T` of `wrapper<T>`.
pub fn inside<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    type_arguments(wrapper, ty).next()
}

/// Returns the `T` and `U` of `wrapper<T, U>`, or nothing if `ty` is another type.
pub fn type_arguments<'a>(wrapper: &str, ty: &'a Type) -> impl Iterator<Item = &'a Type> + use<'a> {
    let last = if let Type::Path(path) = ungroup(ty) { path.path.segments.last() } else { None };
    let arguments = match last.filter(|last| last.ident == wrapper).map(|last| &last.arguments) {
        Some(PathArguments::AngleBracketed(arguments)) => Some(&arguments.args),
        _ => None,
    };
    arguments.into_iter().flatten().map_while(|argument| match argument {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    })
}

/// Returns the type inside the usual containers: `Unit` for `Option<Vec<Unit>>`.
pub fn innermost(ty: &Type) -> &Type {
    let containers = ["Option", "Vec", "Box", "Patch", "HashSet", "BTreeSet"];
    containers.iter().find_map(|container| inside(container, ty)).map_or(ty, innermost)
}

/// Returns the expression as a literal, if it is one, even when `macro_rules!` passed it on.
pub fn literal(value: &Expr) -> Option<&Lit> {
    match value {
        Expr::Group(group) => literal(&group.expr),
        Expr::Lit(value) => Some(&value.lit),
        _ => None,
    }
}

/// Returns an item's `#[cfg]` attributes, which all code generated for that item must repeat.
pub fn cfgs(attributes: &[Attribute]) -> Vec<&Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect()
}

/// Replaces each `from`, which is a name or a lifetime, with `to`.
pub fn rename(tokens: impl ToTokens, from: &str, to: &str) -> TokenStream {
    let mut prefix = "";
    let replace = |token| {
        let is_tick = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        let prefix = std::mem::replace(&mut prefix, if is_tick { "'" } else { "" });
        match token {
            TokenTree::Ident(name) if format!("{prefix}{name}") == from => {
                Ident::new(to.trim_start_matches('\''), name.span()).into()
            }
            TokenTree::Group(group) if mentions(&group, from.trim_start_matches('\'')) => {
                let mut renamed = Group::new(group.delimiter(), rename(group.stream(), from, to));
                renamed.set_span(group.span());
                renamed.into()
            }
            other => other,
        }
    };
    tokens.into_token_stream().into_iter().map(replace).collect()
}

/// Returns all tokens, with each group replaced by its contents.
pub fn flat_tokens(tokens: impl ToTokens) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) => flat_tokens(group.stream()),
        other => vec![other],
    };
    tokens.into_token_stream().into_iter().flat_map(open).collect()
}

pub fn mentions(tokens: impl ToTokens, word: &str) -> bool {
    flat_tokens(tokens)
        .iter()
        .any(|token| matches!(token, TokenTree::Ident(ident) if ident == word))
}

/// Returns true if a type contains a reference or an elided lifetime.
pub fn borrows(ty: &Type) -> bool {
    flat_tokens(ty).windows(2).any(|pair| match pair {
        [TokenTree::Punct(tick), TokenTree::Ident(name)] if tick.as_char() == '\'' => name == "_",
        [TokenTree::Punct(punct), _] => punct.as_char() == '&',
        _ => false,
    })
}

pub fn is_named(attribute: &Attribute, names: &[&str]) -> bool {
    attribute.path().segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// Returns the options inside all attributes called `name`, such as `serde`.
pub fn options_of(attributes: &[Attribute], name: &str) -> Vec<Meta> {
    let ours = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    ours.filter_map(|attribute| attribute.parse_args_with(parser).ok()).flatten().collect()
}

/// Returns the string of the first `name = "…"` among `options`.
pub fn string_option(options: &[Meta], name: &str) -> Option<LitStr> {
    let option = options.iter().find(|option| option.path().is_ident(name))?;
    syn::parse2(option.require_name_value().ok()?.value.to_token_stream()).ok()
}

/// Returns true if an attribute called `attribute` has one of the options `names`.
pub fn has_option(attributes: &[Attribute], attribute: &str, names: &[&str]) -> bool {
    let options = options_of(attributes, attribute);
    options.iter().any(|option| names.iter().any(|name| option.path().is_ident(name)))
}

/// Returns an expression for the doc comment's text, if there is one.
pub fn doc_text(attributes: &[Attribute], krate: &Path) -> Option<TokenStream> {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    // The lines stay expressions, since one can be `include_str!(..)`.
    let lines: Vec<&Expr> = docs
        .filter_map(|attribute| Some(&attribute.meta.require_name_value().ok()?.value))
        .collect();
    (!lines.is_empty()).then(|| quote!(#krate::__private::doc_text(&[#(#lines),*])))
}

pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let before =
            index.checked_sub(1).map(|index| letters[index]).filter(|before| *before != '_');
        let ends_acronym = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase()
            && before.is_some_and(|before| !before.is_uppercase() || ends_acronym)
        {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

/// Returns `item` unchanged, followed by a compiler error that points at the macro's attribute.
pub fn with_error(item: TokenStream, message: &str) -> TokenStream {
    let error = syn::Error::new(Span::call_site(), message).to_compile_error();
    quote!(#item #error)
}

/// Keeps the first error of several steps, all of which still run to strip their attributes.
#[derive(Default)]
pub struct FirstError(pub Option<syn::Error>);

impl FirstError {
    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.get_or_insert(error)).ok()
    }
}

impl ToTokens for FirstError {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.as_ref().map(syn::Error::to_compile_error));
    }
}

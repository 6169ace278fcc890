//! Expands `#[tool]`, `#[resource]` and `#[prompt]` on a struct or a free function.
//!
//! On an error the item is still emitted, with a stub, so that one mistake gives one message.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Ident, Item, ItemFn, ItemStruct, Path, Result, spanned::Spanned};

use crate::{
    function::{self, Location, strip_attributes},
    input,
    options::{Kind, Options, default_crate},
    syntax::{flat_tokens, is_named, snake_case, with_error},
};

pub fn handler(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let options = Options::parse(kind, options, default_crate(), Span::call_site());
    let krate = options.as_ref().map_or_else(|_| default_crate(), |options| options.krate.clone());
    let advice = match (syn::parse2(item.clone()), kind) {
        (Ok(Item::Fn(function)), _) => return on_function(kind, options, &krate, function),
        (Ok(Item::Struct(item)), Kind::Tool) => return on_struct(options, &krate, item),
        // The compiler reports broken syntax by itself.
        (Err(_), _) => return item,
        (Ok(Item::Impl(_)), _) => "goes on each method; on the `impl` block write `#[server]`",
        (Ok(Item::Enum(_)), Kind::Tool) => {
            "goes on a struct or a function; put `#[data]` on this enum, and make it a field of one"
        }
        (_, Kind::Tool) => "goes on a struct, a function, or a method in a `#[server]` block",
        _ => "goes on a function, or on a method in a `#[server]` block",
    };
    with_error(item, &format!("`#[{}]` {advice}", kind.word()))
}

fn on_struct(options: Result<Options>, krate: &Path, mut item: ItemStruct) -> TokenStream {
    let name = item.ident.clone();
    let expanded = options.and_then(|options| {
        input::check_struct(&item)?;
        let spec = options.spec(&options.wire_name(&name, snake_case)?, &item.attrs);
        let input::Input { item: with_input, value } = input::expand(item.clone(), &options)?;
        let run = quote_spanned!(name.span()=> #name::run);
        let made = quote_spanned!(name.span()=> #krate::__private::struct_tool::<#name, _, _, _, _>(#spec, #value, #run));
        let declared = declare(Kind::Tool, krate, &name, quote!({ #[allow(unused_imports)] use #krate::__private::MissingRun as _; #made }));
        Ok(quote!(#with_input #declared))
    });
    expanded.unwrap_or_else(|error| {
        let of_fields = item.fields.iter_mut().map(|field| &mut field.attrs);
        for attributes in of_fields.chain([&mut item.attrs]) {
            attributes.retain(|it| !is_named(it, &["arg", "data", "serde", "schemars"]));
        }
        let stub = item.generics.params.is_empty().then(|| stub(Kind::Tool, krate, &name));
        let error = error.to_compile_error();
        quote!(#[allow(dead_code)] #item #stub #error)
    })
}

fn on_function(
    kind: Kind,
    options: Result<Options>,
    krate: &Path,
    mut function: ItemFn,
) -> TokenStream {
    let name = function.sig.ident.clone();
    let visibility = function.vis.clone();
    let shadowing = check_shadowing(&function).err();
    let expanded = options.and_then(|options| {
        let wire_name = options.wire_name(&name, str::to_owned)?;
        let ItemFn { attrs, sig, block, .. } = &function;
        function::expand(&options, &wire_name, attrs, sig, block, Location::Module)
    });
    strip_attributes(&mut function.attrs, &mut function.sig);
    // Omit the marker struct inside an `impl` block, and where it would shadow a path.
    let is_method = function.sig.receiver().is_some();
    if let Some(error) = shadowing.or_else(|| expanded.clone().err().filter(|_| is_method)) {
        let error = error.to_compile_error();
        return quote!(#function #error);
    }
    let declared = match expanded {
        Ok(made) => declare(kind, krate, &name, made),
        Err(error) => [stub(kind, krate, &name), error.to_compile_error()].into_iter().collect(),
    };
    let span = name.span().resolved_at(Span::call_site());
    let marker = Ident::new_raw(name.to_string().trim_start_matches("r#"), span);
    quote! {
        #function
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #[derive(Debug)]
        #visibility struct #marker {}
        #declared
    }
}

/// Fails if the marker struct would hide a crate or module of the same name from the function.
fn check_shadowing(function: &ItemFn) -> Result<()> {
    let (name, tokens) = (&function.sig.ident, flat_tokens(function));
    let is_colon =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
    let is_separator = |pair: &[TokenTree]| pair.iter().all(is_colon);
    let starts_path = |window: &&[TokenTree]| {
        matches!(window, [_, _, TokenTree::Ident(first), _, _, TokenTree::Ident(_)] if first == name)
            && !is_separator(&window[..2])
            && is_separator(&window[3..5])
    };
    match tokens.windows(6).find(starts_path).filter(|_| function.sig.receiver().is_none()) {
        Some(window) => Err(Error::new(
            window[2].span(),
            format!(
                "the function's own name hides this `{name}`: rename the function, and keep its name for clients with `name = \"{name}\"`"
            ),
        )),
        None => Ok(()),
    }
}

fn declare(kind: Kind, krate: &Path, name: &Ident, made: TokenStream) -> TokenStream {
    let (declared, handler) = (kind.name("Declared", ""), kind.name("", ""));
    let method = format_ident!("{}", kind.word());
    quote! {
        impl #krate::#declared for #name {
            fn #method() -> impl #krate::#handler { #made }
        }
    }
}

fn stub(kind: Kind, krate: &Path, name: &Ident) -> TokenStream {
    let handler = kind.name("", "");
    let body = quote_spanned!(krate.span()=> ::core::option::Option::<::std::boxed::Box<dyn #krate::#handler>>::None.unwrap());
    declare(kind, krate, name, body)
}

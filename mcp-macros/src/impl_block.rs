//! `#[server]`: gathers the handlers of an `impl` block into a router.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Attribute, Error, Expr, Ident, ImplItem, ImplItemFn, ItemImpl, Meta, Path, Result, parse_quote,
    spanned::Spanned,
};

use crate::{
    function::{self, Home, local, strip_parameters},
    options::{Kind, Options, default_crate, flag, for_each_option, setter, value},
    syntax::{FirstError, doc_text, is_named},
};

const OPTIONS: [&str; 9] = [
    "name",
    "version",
    "title",
    "description",
    "icon",
    "instructions",
    "strict",
    "part",
    "include",
];

struct ServerOptions {
    name: Expr,
    version: Expr,
    setters: Vec<TokenStream>,
    part: Option<Ident>,
    includes: Vec<Path>,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let error = Error::new(
            Span::call_site(),
            "`#[server]` goes on the `impl` block that holds the tools, not on the type",
        )
        .to_compile_error();
        return quote!(#item #error);
    };
    let (mut krate, mut error) = (default_crate(), FirstError::default());
    let mut server = ServerOptions {
        name: parse_quote!(::core::env!("CARGO_PKG_NAME")),
        version: parse_quote!(::core::env!("CARGO_PKG_VERSION")),
        setters: Vec::new(),
        part: None,
        includes: Vec::new(),
    };
    error.keep(server.parse(options, &mut krate));
    if let Some((name, _)) = &block.trait_ {
        error.keep::<()>(Err(Error::new_spanned(
            name,
            "`#[server]` goes on a plain `impl Type { .. }` block, not on a trait's",
        )));
    }

    let (mut registrations, mut taken) = (Vec::new(), Vec::new());
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            registrations
                .extend(register(method, &krate, &mut taken).and_then(|made| error.keep(made)));
        }
    }
    let routes = server.routes(&block, &krate, &registrations);
    // After an error some methods are unused, which is no news.
    let quiet = error.0.as_ref().map(|_| quote!(#[allow(dead_code)]));
    quote!(#quiet #block #routes #error)
}

/// The statement that adds a method to the router, if it has one of our attributes.
fn register(
    method: &mut ImplItemFn,
    krate: &Path,
    taken: &mut Vec<(Kind, String)>,
) -> Option<Result<TokenStream>> {
    let kind_of = |attribute: &Attribute| {
        Kind::ALL.into_iter().find(|kind| is_named(attribute, &[kind.word()]))
    };
    let ours: Vec<Attribute> =
        method.attrs.extract_if(.., |attribute| kind_of(attribute).is_some()).collect();
    let (attribute, kind) = ours.first().zip(ours.first().and_then(kind_of))?;
    let signature = method.sig.clone();
    strip_parameters(&mut method.sig);

    let mut statement = || {
        if let Some(second) = ours.get(1) {
            return Err(Error::new_spanned(
                second,
                "a method can be only one tool, resource or prompt; write a second method that calls it",
            ));
        }
        let tokens = if let Meta::List(list) = &attribute.meta {
            list.tokens.clone()
        } else {
            TokenStream::new()
        };
        let options = Options::parse(kind, tokens, krate.clone(), attribute.span())?;
        let name = options.wire_name(&signature.ident, str::to_owned)?;
        let conditions: Vec<_> =
            method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
        let key = options.uri.as_ref().unwrap_or(&name);
        if conditions.is_empty() {
            if taken.contains(&(kind, key.value())) {
                return Err(Error::new(
                    key.span(),
                    format!(
                        "this block already has the {} `{}`; change one of them",
                        kind.word(),
                        key.value()
                    ),
                ));
            }
            taken.push((kind, key.value()));
        }
        let made = function::expand(&options, &name, &method.attrs, &signature, Home::Impl)?;
        let (router, add) = (local("router"), format_ident!("with_{}", kind.word()));
        Ok(quote!(#(#conditions)* let #router = #router.#add(#made);))
    };
    Some(statement())
}

impl ServerOptions {
    fn parse(&mut self, tokens: TokenStream, krate: &mut Path) -> Result<()> {
        let mut for_main_block = None;
        for_each_option(tokens, "server", &OPTIONS, krate, |name, option| {
            match name {
                "name" => self.name = value(option)?,
                "version" => self.version = value(option)?,
                "part" => self.part = Some(value(option)?),
                "include" => option.parse_nested_meta(|part| {
                    self.includes.push(part.path);
                    Ok(())
                })?,
                "strict" => self.setters.push(flag(option).map(|()| quote!(.strict()))?),
                _ => self.setters.push(setter(name, option)?),
            }
            if !matches!(name, "part" | "include") {
                for_main_block = Some(option.error(format!("`{name}` describes the whole server: move it to the `#[server]` block that is no `part`")));
            }
            Ok(())
        })?;
        for_main_block.filter(|_| self.part.is_some()).map_or(Ok(()), Err)
    }

    fn routes(&self, block: &ItemImpl, krate: &Path, registrations: &[TokenStream]) -> TokenStream {
        let Self { name, version, setters, includes, .. } = self;
        let (this, router, ty) = (local("this"), local("router"), &block.self_ty);
        let (generics, _, conditions) = block.generics.split_for_impl();
        let body = quote! {
            let (#this, #router) = (self, #krate::Router::new());
            #(#registrations)*
            #router #(.merge(Self::#includes(#this.clone())))*
        };
        if let Some(part) = &self.part {
            return quote! {
                impl #generics #ty #conditions {
                    pub(crate) fn #part(self: #krate::__private::Arc<Self>) -> #krate::Router { #body }
                }
            };
        }
        let instructions = doc_text(&block.attrs, krate).into_iter();
        quote! {
            impl #generics #krate::Routes for #ty #conditions {
                fn router(self: #krate::__private::Arc<Self>) -> #krate::Router { #body }

                fn into_builder(self) -> #krate::ServerBuilder {
                    #krate::Server::builder(#name, #version) #(.instructions(#instructions))* #(#setters)* .merge(self)
                }
            }

            impl #generics #krate::IntoService for #ty #conditions {
                fn into_service(self) -> ::core::result::Result<#krate::__private::Arc<dyn #krate::Service>, #krate::BuildError> {
                    #krate::IntoService::into_service(#krate::Routes::into_builder(self))
                }
            }
        }
    }
}

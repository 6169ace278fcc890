//! Expands `#[server]`, which gathers the handlers of an `impl` block into a router.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{
    Attribute, Error, Expr, Ident, ImplItem, ImplItemFn, ItemImpl, Meta, Path, Result, Token,
    parse::ParseStream, parse_quote, spanned::Spanned,
};

use crate::{
    function::{self, Location, local, strip_attributes},
    options::{Kind, Options, default_crate, flag, for_each_option, setter, value},
    syntax::{FirstError, cfgs, doc_text, with_error},
};

const OPTIONS: [&str; 11] = [
    "name",
    "version",
    "title",
    "description",
    "icon",
    "instructions",
    "strict",
    "timeout",
    "live",
    "part",
    "include",
];

struct ServerOptions {
    name: Expr,
    version: Expr,
    /// Method calls that only `ServerBuilder` has.
    setters: Vec<TokenStream>,
    /// Method calls that both `ServerBuilder` and `Router` have.
    rules: Vec<TokenStream>,
    /// The call of `instructions` that takes the place of the block's doc comment.
    instructions: Option<TokenStream>,
    live: Vec<Ident>,
    part: Option<Ident>,
    includes: Vec<Path>,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let message = "`#[server]` goes on the `impl` block that holds the tools, not on the type";
        return with_error(item, message);
    };
    let mut krate = default_crate();
    let mut error = FirstError::default();
    let mut server = ServerOptions {
        name: parse_quote!(::core::env!("CARGO_PKG_NAME")),
        version: parse_quote!(::core::env!("CARGO_PKG_VERSION")),
        setters: Vec::new(),
        rules: Vec::new(),
        instructions: None,
        live: Vec::new(),
        part: None,
        includes: Vec::new(),
    };
    error.keep(server.parse(options, &mut krate));
    if let Some((name, _)) = &block.trait_ {
        let message = "`#[server]` goes on a plain `impl Type { .. }` block, not on a trait's";
        error.0.get_or_insert(Error::new_spanned(name, message));
    }

    let (mut registrations, mut taken) = (Vec::new(), Vec::new());
    let location = Location::Impl { ty: &block.self_ty, generics: &block.generics };
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            let made = register(method, location, &krate, &mut taken);
            registrations.extend(made.into_iter().filter_map(|made| error.keep(made)));
        }
    }
    let routes = server.routes(&block, &krate, &registrations);
    // An error leaves some methods unused, and warnings about them would only distract.
    let allow_unused = error.0.as_ref().map(|_| quote!(#[allow(dead_code)]));
    quote!(#allow_unused #block #routes #error)
}

/// A `#[tool]`, `#[resource]` or `#[prompt]` on a method.
struct HandlerAttr {
    kind: Kind,
    meta: Meta,
    /// The condition of the `#[cfg_attr]` around the attribute, if there is one.
    condition: Option<TokenStream>,
}

impl HandlerAttr {
    fn of(attribute: &Attribute) -> Option<Self> {
        let conditional = |input: ParseStream<'_>| {
            let mut condition = TokenStream::new();
            while input.parse::<Option<Token![,]>>()?.is_none() {
                condition.extend([input.parse::<TokenTree>()?]);
            }
            let meta = input.parse()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((Some(condition), meta))
        };
        let (condition, meta): (_, Meta) = if attribute.path().is_ident("cfg_attr") {
            attribute.parse_args_with(conditional).ok()?
        } else {
            (None, attribute.meta.clone())
        };
        let name = &meta.path().segments.last()?.ident;
        let kind = Kind::ALL.into_iter().find(|kind| name == kind.word())?;
        Some(Self { kind, meta, condition })
    }
}

/// Returns the statements that add a method to the router, one for each handler attribute.
fn register(
    method: &mut ImplItemFn,
    location: Location<'_>,
    krate: &Path,
    taken: &mut Vec<(Kind, String)>,
) -> Vec<Result<TokenStream>> {
    let mut handlers = Vec::new();
    method.attrs.retain(|attribute| {
        HandlerAttr::of(attribute).map(|handler| handlers.push(handler)).is_none()
    });
    if handlers.is_empty() {
        return Vec::new();
    }
    let signature = method.sig.clone();
    strip_attributes(&mut method.attrs, &mut method.sig);
    if let Some(second) = handlers.iter().filter(|handler| handler.condition.is_none()).nth(1) {
        let message = "a method can be only one tool, resource or prompt; write a second method that calls it";
        return vec![Err(Error::new_spanned(&second.meta, message))];
    }

    let statement = |HandlerAttr { kind, meta, condition }| {
        let tokens =
            if let Meta::List(list) = &meta { list.tokens.clone() } else { TokenStream::new() };
        let options = Options::parse(kind, tokens, krate.clone(), meta.span())?;
        let name = options.wire_name(&signature.ident, str::to_owned)?;
        let cfgs = cfgs(&method.attrs);
        let key = options.uri.as_ref().unwrap_or(&name);
        if cfgs.is_empty() && condition.is_none() {
            let (word, text) = (kind.word(), key.value());
            if taken.contains(&(kind, text.clone())) {
                let message =
                    format!("this block already has the {word} `{text}`; change one of them");
                return Err(Error::new(key.span(), message));
            }
            taken.push((kind, text));
        }
        let made =
            function::expand(&options, &name, &method.attrs, &signature, &method.block, location)?;
        let (router, add) = (local("router"), format_ident!("with_{}", kind.word()));
        let condition = condition.iter();
        Ok(quote!(#(#cfgs)* #(#[cfg(#condition)])* let #router = #router.#add(#made);))
    };
    handlers.into_iter().map(statement).collect()
}

impl ServerOptions {
    fn parse(&mut self, tokens: TokenStream, krate: &mut Path) -> Result<()> {
        let mut error_if_part = None;
        for_each_option(tokens, "server", &OPTIONS, krate, |name, option| {
            match name {
                "name" => self.name = value(option)?,
                "version" => self.version = value(option)?,
                "part" => self.part = Some(value(option)?),
                "include" => option.parse_nested_meta(|part| {
                    self.includes.push(part.path);
                    Ok(())
                })?,
                "live" => option.parse_nested_meta(|list| {
                    let is_named = |kind: &Kind| list.path.is_ident(&format!("{}s", kind.word()));
                    let Some(kind) = Kind::ALL.into_iter().find(is_named) else {
                        return Err(list.error("write `tools`, `resources` or `prompts`"));
                    };
                    self.live.push(kind.name("", "s"));
                    Ok(())
                })?,
                "strict" => self.rules.push(flag(option).map(|()| quote!(.strict()))?),
                "instructions" => self.instructions = Some(setter(name, option)?),
                "timeout" => self.rules.push(setter(name, option)?),
                _ => self.setters.push(setter(name, option)?),
            }
            if !matches!(name, "part" | "include") {
                error_if_part = Some(option.error(format!("`{name}` describes the whole server: move it to the `#[server]` block that is no `part`")));
            }
            Ok(())
        })?;
        error_if_part.filter(|_| self.part.is_some()).map_or(Ok(()), Err)
    }

    fn routes(&self, block: &ItemImpl, krate: &Path, registrations: &[TokenStream]) -> TokenStream {
        let Self { name, version, setters, rules, live, includes, .. } = self;
        let (this, router) = (local("this"), local("router"));
        let ty = &block.self_ty;
        let (generics, _, where_clause) = block.generics.split_for_impl();
        let body = quote! {
            let (#this, #router) = (self, #krate::Router::new());
            #(#registrations)*
            #router #(.merge(Self::#includes(#this.clone())))*
        };
        if let Some(part) = &self.part {
            return quote! {
                impl #generics #ty #where_clause {
                    pub(crate) fn #part(self: #krate::__private::Arc<Self>) -> #krate::Router { #body }
                }
            };
        }
        let of_docs = doc_text(&block.attrs, krate).map(|text| quote!(.instructions(#text)));
        let instructions = self.instructions.as_ref().or(of_docs.as_ref());
        let rules = quote!(#instructions #(#rules)* #(.live([#krate::List::#live]))*);
        quote! {
            impl #generics #krate::Routes for #ty #where_clause {
                fn __handlers(self: #krate::__private::Arc<Self>) -> #krate::Router { #body }

                fn router(self: #krate::__private::Arc<Self>) -> #krate::Router {
                    #krate::Routes::__handlers(self) #rules
                }

                fn into_builder(self) -> #krate::ServerBuilder {
                    #krate::Server::builder(#name, #version) #(#setters)* #rules
                        .merge(#krate::Routes::__handlers(#krate::__private::Arc::new(self)))
                }
            }

            impl #generics #krate::IntoService for #ty #where_clause {
                fn into_service(self) -> ::core::result::Result<#krate::__private::Arc<dyn #krate::Service>, #krate::BuildError> {
                    #krate::IntoService::into_service(#krate::Routes::into_builder(self))
                }
            }
        }
    }
}

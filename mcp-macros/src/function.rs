//! A function or method as a handler: which parameters are arguments, and how it is called.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Block, Error, Expr, FnArg, Generics, Ident, ItemStruct, LitStr, Pat, PatType,
    ReceiverKind, Result, ReturnType, Signature, Type, ext::IdentExt, parse_quote,
};

use crate::{
    forms, input,
    options::{Kind, Options},
    syntax::{
        bare, borrows, conditions, has_option, inside, is_named, mentions, options_of, rename,
        type_name,
    },
};

const FIELD_ATTRIBUTES: [&str; 4] = ["doc", "arg", "serde", "schemars"];

/// Removes the attributes that only mean something to us, so that the function compiles.
pub fn clean(attributes: &mut Vec<Attribute>, signature: &mut Signature) {
    // Here `async` has a meaning even with no `.await`: the call needs no thread of its own.
    if signature.asyncness.is_some() {
        attributes.insert(0, parse_quote!(#[allow(clippy::unused_async)]));
    }
    for input in &mut signature.inputs {
        if let FnArg::Typed(parameter) = input {
            parameter.attrs.retain(|attribute| !is_named(attribute, &FIELD_ATTRIBUTES));
        }
    }
}

/// Where the function lives.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    Module,
    /// In an `impl` block, where an `Arc<Self>` called `this` is in scope.
    Impl {
        ty: &'a Type,
        generics: &'a Generics,
    },
}

#[derive(Default)]
struct Parameters {
    fields: Vec<syn::Field>,
    needs: Vec<TokenStream>,
    injections: Vec<TokenStream>,
    /// What the call passes, in order.
    passed: Vec<TokenStream>,
}

/// A name that the author's own code cannot see or shadow.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// An expression that makes the handler.
pub fn expand(
    options: &Options,
    name: &LitStr,
    attributes: &[Attribute],
    signature: &Signature,
    body: &Block,
    home: Home<'_>,
) -> Result<TokenStream> {
    let Options { kind, krate, .. } = options;
    let (this, input, cx) = (local("this"), local("input"), local("cx"));
    check_signature(signature, *kind, home)?;
    let signature = &elide_lifetimes(signature)?;
    let mut parameters = Parameters::default();
    for parameter in &signature.inputs {
        match parameter {
            FnArg::Receiver(_) => parameters.passed.push(quote!(&#this)),
            FnArg::Typed(parameter) => parameters.add(parameter, options)?,
        }
    }
    let Parameters { fields, needs, injections, passed } = parameters;
    if let Some(uri) = &options.uri {
        check_variables(uri, &fields)?;
    }
    let holder = Ident::new("Arguments_", signature.ident.span().resolved_at(Span::call_site()));
    let (owner_alias, fields) = detach(&fields, home)?;
    let holder_item: ItemStruct = parse_quote!(#[allow(non_snake_case)] struct #holder { #fields });
    let input::Input { item: holder_item, value: holder_input } =
        input::expand(holder_item, krate)?;

    let function = &signature.ident;
    let (path, owner) = match home {
        Home::Module => (quote!(#function), quote!(())),
        Home::Impl { .. } => (quote!(Self::#function), quote!(#this.clone())),
    };
    let returned = match &signature.output {
        ReturnType::Default => quote_spanned!(function.span()=> ()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    };
    let convert = format_ident!("into_{}_result", kind.word());
    let result_trait = kind.name("Into", "Result");
    // Each use of a trait is spelled alike, so that the compiler reports its lack only once.
    let converter = quote!(<#returned as #krate::#result_trait>::#convert);
    let output_schema = (*kind == Kind::Tool)
        .then(|| quote!(.derived_output(<#returned as #krate::#result_trait>::output_schema())));
    let call = match signature.asyncness {
        Some(_) => quote!(#converter(#path(#(#passed),*).await)),
        None => quote!({
            let #this = ::core::clone::Clone::clone(#this);
            #krate::__private::blocking(#cx, move || #converter(#path(#(#passed),*))).await
        }),
    };
    let (spec, spec_value) = (options.spec(name, attributes), local("spec"));
    let forms = forms::asked_for(signature, body)?;
    let completers =
        options.completers.iter().map(|(argument, function)| completer(argument, function, krate));
    Ok(quote!({
        #[allow(unused_imports)]
        use #krate::__private::Unfit as _;
        #owner_alias
        #holder_item
        let #spec_value = #spec #output_schema #(.declare_form::<#forms>())* #(#completers)*;
        #(#needs)*
        #krate::__private::Handler::new(#spec_value, #holder_input, #owner, |#this, #input, #cx| {
            ::std::boxed::Box::pin(async move {
                #(#injections)*
                #call
            })
        })
    }))
}

/// A call on the spec. A method of the block gets the value that the handler has.
fn completer(argument: &str, function: &Expr, krate: &syn::Path) -> TokenStream {
    // A closure needs the bound of `complete` for its types.
    let Expr::Path(path) = function else { return quote!(.complete(#argument, #function)) };
    let this = local("this");
    let owner = if path.path.segments[0].ident == "Self" {
        quote!(#this.clone())
    } else {
        quote!(#krate::__private::Arc::new(()))
    };
    quote!(.complete(#argument, #krate::__private::completer(#function, #owner)))
}

/// The signature with `'_` for its own lifetimes, which generated code cannot name.
fn elide_lifetimes(signature: &Signature) -> Result<Signature> {
    let without = Signature { generics: Generics::default(), ..signature.clone() };
    let names = signature.generics.lifetimes().map(|parameter| parameter.lifetime.to_string());
    syn::parse2(names.fold(without.to_token_stream(), |tokens, name| rename(tokens, &name, "'_")))
}

/// Makes fields fit for a struct of their own, which sees neither `Self` nor the block's generics.
fn detach(fields: &[syn::Field], home: Home<'_>) -> Result<(TokenStream, TokenStream)> {
    let tokens = quote!(#(#fields),*);
    let Home::Impl { ty, generics } = home else { return Ok((TokenStream::new(), tokens)) };
    let mut outer: Vec<String> =
        generics.type_params().map(|name| name.ident.to_string()).collect();
    outer.extend(generics.params.first().map(|_| "Self".to_owned()));
    if let Some(field) =
        fields.iter().find(|field| outer.iter().any(|name| mentions(&field.ty, name)))
    {
        let message = "an argument cannot depend on the block's generics: use a concrete type";
        return Err(Error::new_spanned(&field.ty, message));
    }
    let alias = mentions(&tokens, "Self").then(|| quote!(type Owner_ = #ty;));
    Ok((quote!(#alias), rename(tokens, "Self", "Owner_")))
}

impl Parameters {
    fn add(&mut self, parameter: &PatType, options: &Options) -> Result<()> {
        let (ty, input) = (bare(&parameter.ty), local("input"));
        let optional = inside("Option", ty).map(bare);
        let (field_type, lend): (Type, fn(TokenStream) -> TokenStream) = match optional
            .unwrap_or(ty)
        {
            Type::Reference(reference) if reference.mutability.is_some() => {
                let message = "calls run side by side, so nothing is lent mutably: remove `mut`, and keep what changes in a `Mutex`";
                return Err(Error::new_spanned(reference, message));
            }
            Type::Reference(reference) => match (owned_form(&reference.elem), optional) {
                (None, _) => {
                    return self.inject(parameter, &reference.elem, optional.is_some(), options);
                }
                (Some(owned), None) => (owned, |field| quote!(&#field)),
                (Some(owned), Some(_)) => (
                    parse_quote!(::core::option::Option<#owned>),
                    |field| quote!(#field.as_ref().map(|value| value as _)),
                ),
            },
            owned if inside("State", owned).is_some() => {
                let shown = owned.to_token_stream().to_string().replace(' ', "");
                return Err(Error::new_spanned(
                    owned,
                    format!("the server lends this value: write `&{shown}`"),
                ));
            }
            _ => (ty.clone(), |field| field),
        };
        if mentions(&field_type, "impl") {
            return Err(Error::new_spanned(
                ty,
                "an argument needs a concrete type by its name, such as `String`",
            ));
        }
        if borrows(&field_type) {
            let message =
                "what an argument holds is owned: write `String` for `&str`, as in `Vec<String>`";
            return Err(Error::new_spanned(ty, message));
        }
        let name = &match &*parameter.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ if has_serde_option(&parameter.attrs, &["flatten"]) => {
                format_ident!("flattened_{}_", self.fields.len())
            }
            pattern => {
                let message = "the model needs a name for this argument: write `name: Type`, or put `#[arg(flatten)]` before a struct to spread its fields";
                return Err(Error::new_spanned(pattern, message));
            }
        };
        let mut attributes: Vec<_> = parameter
            .attrs
            .iter()
            .filter(|attribute| is_named(attribute, &FIELD_ATTRIBUTES))
            .cloned()
            .collect();
        // The underscore of an unused parameter is for the compiler, not for the model.
        if let Some(shown) = name
            .to_string()
            .strip_prefix('_')
            .filter(|_| !has_serde_option(&attributes, &["rename", "flatten"]))
        {
            attributes.push(parse_quote!(#[serde(rename = #shown)]));
        }
        let (conditions, passed) = (conditions(&parameter.attrs), lend(quote!(#input.#name)));
        self.fields.push(parse_quote!(#(#conditions)* #(#attributes)* #name: #field_type));
        self.passed.push(quote!(#(#conditions)* #passed));
        Ok(())
    }

    fn inject(
        &mut self,
        parameter: &PatType,
        ty: &Type,
        optional: bool,
        options: &Options,
    ) -> Result<()> {
        if let Some(attribute) =
            parameter.attrs.iter().find(|attribute| is_named(attribute, &["arg"]))
        {
            return Err(Error::new_spanned(
                attribute,
                "a reference is filled in by the server; to make it an argument, remove the `&`",
            ));
        }
        let (krate, cx, value) =
            (&options.krate, local("cx"), local(&format!("injected_{}", self.injections.len())));
        if let Type::TraitObject(object) = bare(ty) {
            let message =
                format!("for shared state, write `&State<Box<{}>>`", object.to_token_stream());
            return Err(Error::new_spanned(ty, message));
        }
        // A `State` is unfit only if it cannot be shared, and the compiler explains that best.
        let needs = match inside("State", ty) {
            Some(_) => quote!(<#ty as #krate::FromContext>::needs),
            None => quote!(<#ty as #krate::__private::Injected>::needs),
        };
        let (declare, inject, passed) = if optional {
            (quote!(declare_optional), quote!(inject_optional), quote!(#value.as_ref()))
        } else {
            (quote!(declare), quote!(inject), quote!(&#value))
        };
        let (spec, made) =
            (local("spec"), quote!(#krate::__private::Fit::<#ty>::#inject(#cx).await?));
        let conditions = conditions(&parameter.attrs);
        self.needs.push(quote!(#(#conditions)* let #spec = #spec.#declare(#needs);));
        self.injections.push(quote!(#(#conditions)* let #value = #made;));
        self.passed.push(quote!(#(#conditions)* #passed));
        Ok(())
    }
}

fn has_serde_option(attributes: &[Attribute], names: &[&str]) -> bool {
    has_option(attributes, "arg", names) || has_option(attributes, "serde", names)
}

/// The type that holds an argument which the function only borrows.
fn owned_form(borrowed: &Type) -> Option<Type> {
    if let Type::Slice(slice) = bare(borrowed) {
        let item = &slice.elem;
        return Some(parse_quote!(::std::vec::Vec<#item>));
    }
    match type_name(borrowed)?.as_str() {
        "str" => Some(parse_quote!(::std::string::String)),
        "Path" => Some(parse_quote!(::std::path::PathBuf)),
        "String" | "Vec" | "PathBuf" => Some(borrowed.clone()),
        _ => None,
    }
}

fn check_signature(signature: &Signature, kind: Kind, home: Home<'_>) -> Result<()> {
    let word = kind.word();
    if let Some(receiver) = signature.receiver() {
        if matches!(home, Home::Module) {
            return Err(Error::new_spanned(
                receiver,
                format!("a {word} that is a method needs `#[server]` on its `impl` block"),
            ));
        }
        if !matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) {
            return Err(Error::new_spanned(
                receiver,
                "calls run side by side: write `&self`, and keep what changes in a `Mutex` or an atomic",
            ));
        }
    }
    if signature.generics.params.len() > signature.generics.lifetimes().count() {
        return Err(Error::new_spanned(
            &signature.generics,
            format!("a {word} has one schema, so it cannot be generic: use concrete types"),
        ));
    }
    match &signature.output {
        ReturnType::Type(_, ty) if mentions(ty, "impl") => Err(Error::new_spanned(
            ty,
            "name the return type, such as `Result<String>` or `Json<Weather>`; `impl Trait` hides its schema",
        )),
        _ => Ok(()),
    }
}

/// Holds a template's variables against the parameters. Registration checks the template itself.
fn check_variables(uri: &LitStr, fields: &[syn::Field]) -> Result<()> {
    if fields.iter().any(|field| has_serde_option(&field.attrs, &["flatten"])) {
        return Ok(());
    }
    let template = uri.value();
    let expressions = template.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0));
    let variables: Vec<&str> =
        expressions.flat_map(|names| names.trim_start_matches(['+', '?']).split(',')).collect();
    let is_name = |name: &&str| {
        name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    };
    if let Some(odd) = variables.iter().find(|name| !is_name(name)) {
        return Err(Error::new(
            uri.span(),
            format!("`{{{odd}}}` is not supported: write `{{name}}`, `{{+name}}` or `{{?a,b}}`"),
        ));
    }
    let names: Vec<String> = fields.iter().map(wire_name).collect();
    let untaken = variables.iter().find(|variable| !names.iter().any(|name| name == *variable));
    let unfilled = fields.iter().zip(&names).find(|(_, name)| !variables.contains(&name.as_str()));
    match (unfilled, untaken) {
        (Some((field, name)), Some(variable)) => Err(Error::new_spanned(
            &field.ident,
            format!("the address has `{{{variable}}}`, not `{{{name}}}`: give both the same name"),
        )),
        (Some((field, name)), None) => Err(Error::new_spanned(
            &field.ident,
            format!("the address has no variable for this parameter: add `{{{name}}}` to it"),
        )),
        (None, Some(variable)) => Err(Error::new(
            uri.span(),
            format!("nothing takes `{{{variable}}}`: add a parameter such as `{variable}: String`"),
        )),
        (None, None) => Ok(()),
    }
}

fn wire_name(field: &syn::Field) -> String {
    let mut options = ["arg", "serde"].into_iter().flat_map(|name| options_of(&field.attrs, name));
    let renamed = options.find(|option| option.path().is_ident("rename"));
    let renamed = renamed.and_then(|option| {
        syn::parse2::<LitStr>(option.require_name_value().ok()?.value.to_token_stream()).ok()
    });
    renamed.map_or_else(
        || field.ident.iter().map(|name| name.unraw().to_string()).collect(),
        |name| name.value(),
    )
}

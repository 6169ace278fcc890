//! Turns a function or method into a handler: sorts its parameters, and generates the call.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Block, Error, Expr, FnArg, Generics, Ident, ItemStruct, LitStr, Pat, PatType, Path,
    Receiver, ReceiverKind, Result, ReturnType, Signature, Type, ext::IdentExt, parse_quote,
};

use crate::{
    forms, input,
    options::{Kind, Options},
    syntax::{
        borrows, cfgs, has_option, inside, is_named, mentions, options_of, rename, string_option,
        type_arguments, type_name, ungroup,
    },
};

const FIELD_ATTRIBUTES: [&str; 4] = ["doc", "arg", "serde", "schemars"];

/// Removes the parameter attributes that only these macros understand, so the function compiles.
pub fn strip_attributes(attributes: &mut Vec<Attribute>, signature: &mut Signature) {
    // `async` matters even without an `.await`: the call then needs no thread of its own.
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
pub enum Location<'a> {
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
    /// The expressions that the generated call passes to the function, in order.
    passed: Vec<TokenStream>,
}

/// Returns a hygienic name, which the author's own code cannot see or shadow.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// Returns an expression that creates the handler.
pub fn expand(
    options: &Options,
    name: &LitStr,
    attributes: &[Attribute],
    signature: &Signature,
    body: &Block,
    location: Location<'_>,
) -> Result<TokenStream> {
    let Options { kind, krate, .. } = options;
    let (this, input, cx) = (local("this"), local("input"), local("cx"));
    check_signature(signature, *kind, location)?;
    let signature = &elide_lifetimes(signature)?;
    let mut parameters = Parameters::default();
    for parameter in &signature.inputs {
        match parameter {
            FnArg::Receiver(receiver) if takes_arc(receiver) => {
                parameters.passed.push(quote!(#krate::__private::Arc::<Self>::clone(&#this)));
            }
            FnArg::Receiver(_) => parameters.passed.push(quote!(&#this)),
            FnArg::Typed(parameter) => parameters.add(parameter, krate)?,
        }
    }
    let Parameters { fields, needs, injections, passed } = parameters;
    // Only serde knows the names under `rename_all`. Registration checks those.
    if let (Some(uri), None) = (&options.uri, &options.rename_all) {
        check_variables(uri, &fields)?;
    }
    let holder = Ident::new("Arguments_", signature.ident.span().resolved_at(Span::call_site()));
    let (owner_alias, fields) = detach(&fields, location)?;
    let holder_item: ItemStruct = parse_quote!(#[allow(non_snake_case)] struct #holder { #fields });
    let input::Input { item: holder_item, value: holder_input } =
        input::expand(holder_item, options)?;

    let function = &signature.ident;
    let (path, owner) = match location {
        Location::Module => (quote!(#function), quote!(())),
        Location::Impl { .. } => (quote!(Self::#function), quote!(#this.clone())),
    };
    let returned = match &signature.output {
        ReturnType::Default => quote_spanned!(function.span()=> ()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    };
    let convert = format_ident!("into_{}_result", kind.word());
    let result_trait = kind.name("Into", "Result");
    // Every use of the trait is spelled alike, so that a missing impl is reported only once.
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

/// Returns a `.complete(..)` call on the spec. A `Self::` method shares the handler's receiver.
fn completer(argument: &str, function: &Expr, krate: &Path) -> TokenStream {
    // A closure is passed directly, since it infers its types from the bound of `complete`.
    let Expr::Path(path) = function else { return quote!(.complete(#argument, #function)) };
    let this = local("this");
    let owner = if path.path.segments[0].ident == "Self" {
        quote!(#this.clone())
    } else {
        quote!(#krate::__private::Arc::new(()))
    };
    quote!(.declare_completer(#argument, #krate::__private::completer(#function, #owner)))
}

/// Replaces the signature's own lifetimes with `'_`, since generated code cannot name them.
fn elide_lifetimes(signature: &Signature) -> Result<Signature> {
    let without = Signature { generics: Generics::default(), ..signature.clone() };
    let names = signature.generics.lifetimes().map(|parameter| parameter.lifetime.to_string());
    syn::parse2(names.fold(without.to_token_stream(), |tokens, name| rename(tokens, &name, "'_")))
}

/// Adapts fields to a separate struct, which sees neither `Self` nor the block's generics. Returns
/// a type alias that replaces `Self`, and the fields.
fn detach(fields: &[syn::Field], location: Location<'_>) -> Result<(TokenStream, TokenStream)> {
    let tokens = quote!(#(#fields),*);
    let Location::Impl { ty, generics } = location else { return Ok((TokenStream::new(), tokens)) };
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
    fn add(&mut self, parameter: &PatType, krate: &Path) -> Result<()> {
        let (ty, input) = (ungroup(&parameter.ty), local("input"));
        let optional = inside("Option", ty).map(ungroup);
        let required = optional.unwrap_or(ty);
        let (field_type, lend): (Type, fn(TokenStream) -> TokenStream) = match required {
            Type::Reference(reference) if reference.mutability.is_some() => {
                let message = "calls run side by side, so nothing is lent mutably: remove `mut`, and keep what changes in a `Mutex`";
                return Err(Error::new_spanned(reference, message));
            }
            Type::Reference(reference) => match (owned_form(&reference.elem), optional) {
                (None, _) => {
                    return self.inject(parameter, &reference.elem, optional.is_some(), krate);
                }
                (Some(owned), None) => (owned, |field| quote!(&#field)),
                (Some(owned), Some(_)) => (
                    parse_quote!(::core::option::Option<#owned>),
                    |field| quote!(#field.as_ref().map(|value| value as _)),
                ),
            },
            owned if inside("State", owned).is_some() => {
                let shown = owned.to_token_stream().to_string().replace(' ', "");
                let message = format!("the server lends this value: write `&{shown}`");
                return Err(Error::new_spanned(owned, message));
            }
            _ => (ty.clone(), |field| field),
        };
        if mentions(&field_type, "impl") {
            let message = "an argument needs a concrete type by its name, such as `String`";
            return Err(Error::new_spanned(ty, message));
        }
        if borrows(&field_type) {
            let message =
                "what an argument holds is owned: write `String` for `&str`, as in `Vec<String>`";
            return Err(Error::new_spanned(ty, message));
        }
        let mut name = match &*parameter.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ if has_serde_option(&parameter.attrs, &["flatten"]) => {
                format_ident!("flattened_{}_", self.fields.len())
            }
            pattern => {
                let message = "the model needs a name for this argument: write `name: Type`, or put `#[arg(flatten)]` before a struct to spread its fields";
                return Err(Error::new_spanned(pattern, message));
            }
        };
        let mut attributes = parameter.attrs.clone();
        attributes.retain(|attribute| is_named(attribute, &FIELD_ATTRIBUTES));
        // The underscore of an unused parameter is for the compiler, not for the model.
        let shown = name.to_string().strip_prefix('_').map(String::from);
        if let Some(shown) =
            shown.filter(|_| !has_serde_option(&attributes, &["rename", "flatten"]))
        {
            // Where it can, the field itself takes the name, so that `rename_all` applies to it.
            match syn::parse_str::<Ident>(&shown) {
                Ok(_) => name = Ident::new(&shown, name.span()),
                Err(_) => attributes.push(parse_quote!(#[serde(rename = #shown)])),
            }
        }
        let cfgs = cfgs(&parameter.attrs);
        let passed = lend(quote!(#input.#name));
        self.fields.push(parse_quote!(#(#cfgs)* #(#attributes)* #name: #field_type));
        self.passed.push(quote!(#(#cfgs)* #passed));
        Ok(())
    }

    fn inject(
        &mut self,
        parameter: &PatType,
        ty: &Type,
        optional: bool,
        krate: &Path,
    ) -> Result<()> {
        if let Some(attribute) = parameter.attrs.iter().find(|it| is_named(it, &["arg"])) {
            let message =
                "a reference is filled in by the server; to make it an argument, remove the `&`";
            return Err(Error::new_spanned(attribute, message));
        }
        let (spec, cx) = (local("spec"), local("cx"));
        let value = local(&format!("injected_{}", self.injections.len()));
        if let Type::TraitObject(object) = ungroup(ty) {
            let message = format!("for shared state, write `&State<{}>`", object.to_token_stream());
            return Err(Error::new_spanned(ty, message));
        }
        // A `State` fails only if it is not `Send + Sync`, which the compiler explains best.
        let needs = match inside("State", ty) {
            Some(_) => quote!(<#ty as #krate::FromContext>::needs),
            None => quote!(<#ty as #krate::__private::Injected>::needs),
        };
        let (declare, inject, passed) = if optional {
            (quote!(declare_optional), quote!(inject_optional), quote!(#value.as_ref()))
        } else {
            (quote!(declare), quote!(inject), quote!(&#value))
        };
        let made = quote!(#krate::__private::Fit::<#ty>::#inject(#cx).await?);
        let cfgs = cfgs(&parameter.attrs);
        self.needs.push(quote!(#(#cfgs)* let #spec = #spec.#declare(#needs);));
        self.injections.push(quote!(#(#cfgs)* let #value = #made;));
        self.passed.push(quote!(#(#cfgs)* #passed));
        Ok(())
    }
}

fn has_serde_option(attributes: &[Attribute], names: &[&str]) -> bool {
    has_option(attributes, "arg", names) || has_option(attributes, "serde", names)
}

/// Returns the owned type that holds an argument which the function only borrows.
fn owned_form(borrowed: &Type) -> Option<Type> {
    if let Type::Slice(slice) = ungroup(borrowed) {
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

fn takes_arc(receiver: &Receiver) -> bool {
    matches!(&receiver.kind, ReceiverKind::Typed(_, ty) if inside("Arc", ty).is_some())
}

fn check_signature(signature: &Signature, kind: Kind, location: Location<'_>) -> Result<()> {
    let word = kind.word();
    if let Some(receiver) = signature.receiver() {
        if matches!(location, Location::Module) {
            let message =
                format!("a {word} that is a method needs `#[server]` on its `impl` block");
            return Err(Error::new_spanned(receiver, message));
        }
        let is_shared = match &receiver.kind {
            ReceiverKind::Reference(_, _, mutability) => mutability.is_none(),
            ReceiverKind::Typed(_, ty) => {
                matches!(ungroup(ty), Type::Reference(it) if it.mutability.is_none())
            }
            _ => false,
        };
        if !is_shared && !takes_arc(receiver) {
            let message = "calls run side by side: write `&self` or `self: Arc<Self>`, and keep what changes in a `Mutex` or an atomic";
            return Err(Error::new_spanned(receiver, message));
        }
    }
    if signature.generics.params.len() > signature.generics.lifetimes().count() {
        let message =
            format!("a {word} has one schema, so it cannot be generic: use concrete types");
        return Err(Error::new_spanned(&signature.generics, message));
    }
    match &signature.output {
        ReturnType::Type(_, ty) if mentions(ty, "impl") => Err(Error::new_spanned(
            ty,
            "name the return type, such as `Result<String>` or `Json<Weather>`; `impl Trait` hides its schema",
        )),
        ReturnType::Type(_, ty) if has_local_error(ty) => Err(Error::new_spanned(
            ty,
            "a call can move between threads, so its error must be `Send + Sync`: write `Box<dyn Error + Send + Sync>`, or return `mcp_core::Result`",
        )),
        _ => Ok(()),
    }
}

/// Returns true for a `Result<_, Box<dyn Error>>`, whose error is not `Send + Sync`.
fn has_local_error(ty: &Type) -> bool {
    let boxed = type_arguments("Result", ty).nth(1).and_then(|error| inside("Box", error));
    boxed.map(ungroup).is_some_and(|error| {
        matches!(error, Type::TraitObject(_))
            && mentions(error, "Error")
            && !(mentions(error, "Send") && mentions(error, "Sync"))
    })
}

/// Compares a URI template's variables with the parameters. Registration checks the template.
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
    if let Some(invalid) = variables.iter().find(|name| !is_name(name)) {
        let message = format!(
            "`{{{invalid}}}` is not supported: write `{{name}}`, `{{+name}}` or `{{?a,b}}`"
        );
        return Err(Error::new(uri.span(), message));
    }
    let names: Vec<String> = fields.iter().map(wire_name).collect();
    let unused = variables.iter().find(|variable| !names.iter().any(|name| name == *variable));
    let unfilled = fields.iter().zip(&names).find(|(_, name)| !variables.contains(&name.as_str()));
    match (unfilled, unused) {
        (Some((field, name)), Some(variable)) => Err(Error::new_spanned(
            &field.ident,
            format!(
                "the URI template has `{{{variable}}}`, not `{{{name}}}`: give both the same name"
            ),
        )),
        (Some((field, name)), None) => Err(Error::new_spanned(
            &field.ident,
            format!("the URI template has no variable for this parameter: add `{{{name}}}` to it"),
        )),
        (None, Some(variable)) => Err(Error::new(
            uri.span(),
            format!("nothing takes `{{{variable}}}`: add a parameter such as `{variable}: String`"),
        )),
        (None, None) => Ok(()),
    }
}

fn wire_name(field: &syn::Field) -> String {
    let options = ["arg", "serde"].map(|name| options_of(&field.attrs, name)).concat();
    match string_option(&options, "rename") {
        Some(name) => name.value(),
        None => field.ident.as_ref().map(|name| name.unraw().to_string()).unwrap_or_default(),
    }
}

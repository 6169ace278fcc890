//! The struct that holds a handler's arguments: an author's own, or one made from parameters.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Field, ItemStruct, Path, Result, parse_quote, spanned::Spanned};

use crate::{
    arg::Lowering,
    data::add_derives,
    syntax::{inside, mentions, options_of, type_name},
};

/// Types that only the server can make.
const INJECTED: [&str; 4] = ["State", "Context", "Caller", "Cancellation"];

/// Whether a type is plainly one that the server fills in. An author's own `State` enum is not.
pub fn is_injected(ty: &syn::Type) -> bool {
    type_name(ty).is_some_and(|name| {
        INJECTED.contains(&&*name) && (name != "State" || inside("State", ty).is_some())
    })
}

/// The struct with its derives and its implementation of `Input`.
pub fn expand(mut item: ItemStruct, krate: &Path) -> Result<TokenStream> {
    let name = item.ident.clone();
    if item.fields.is_empty()
        && !item.attrs.iter().any(|attribute| attribute.path().is_ident("serde"))
    {
        return Ok(quote! {
            #item
            impl #krate::__private::Input for #name {
                fn schema() -> #krate::serde_json::Value { <#krate::__private::NoInput as #krate::__private::Input>::schema() }
                fn parse(_: &#krate::Arguments) -> #krate::Result<Self> { ::core::result::Result::Ok(Self {}) }
            }
        });
    }
    let mut lowering = Lowering::new(krate, &name, &item.generics);
    item.fields.iter_mut().for_each(|field| lowering.field(field));
    if let Some(error) = lowering.error.0.take() {
        return Err(error);
    }
    let support = lowering.finish();

    // With `for<'a>` a false bound is no error in itself. The derives then compile whatever the
    // fields are, and the author reads one message where the input is used, not a dozen.
    let checked = item.fields.iter().filter(|field| is_plain(field, &name.to_string()));
    let bounds = checked.map(|Field { ty, .. }| quote_spanned!(ty.span()=> for<'__any> #ty: #krate::__private::Argument,));
    let bounds: TokenStream = bounds.collect();
    let bounds_text = bounds.to_string();
    add_derives(&mut item.attrs, krate, &["Deserialize", "JsonSchema"]);
    item.attrs.push(parse_quote!(#[serde(bound(deserialize = #bounds_text))]));
    item.attrs.push(parse_quote!(#[schemars(bound = #bounds_text)]));
    Ok(quote! {
        #item
        #support
        impl #krate::__private::Input for #name where #bounds {
            fn schema() -> #krate::serde_json::Value { #krate::__private::exact_input::<Self>() }
            fn parse(arguments: &#krate::Arguments) -> #krate::Result<Self> { arguments.parse() }
        }
    })
}

/// Whether the field's own type is decoded and described, and is not recursive.
fn is_plain(field: &Field, owner: &str) -> bool {
    const OVERRIDES: [&str; 5] =
        ["with", "deserialize_with", "schema_with", "skip", "skip_deserializing"];
    let options = ["serde", "schemars"].into_iter().flat_map(|name| options_of(&field.attrs, name));
    !options.into_iter().any(|option| OVERRIDES.iter().any(|name| option.path().is_ident(name)))
        && !mentions(&field.ty, owner)
        && !mentions(&field.ty, "Self")
}

/// Refuses the structs that cannot be a tool.
pub fn check_struct(item: &ItemStruct) -> Result<()> {
    if let syn::Fields::Unnamed(fields) = &item.fields {
        let message = format!(
            "the model needs a name for each argument: write `struct {} {{ name: Type }}`",
            item.ident
        );
        return Err(Error::new_spanned(fields, message));
    }
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &item.generics,
            "a tool has one schema, so it cannot be generic or borrow: use concrete, owned types such as `String`",
        ));
    }
    for Field { ty, .. } in &item.fields {
        if is_injected(ty) {
            return Err(Error::new_spanned(
                ty,
                "fields are the model's arguments; make this a parameter of `run`, with `&` before its type",
            ));
        }
        if matches!(crate::syntax::bare(ty), syn::Type::Reference(_)) {
            return Err(Error::new_spanned(
                ty,
                "a field owns its value: write `String` for `&str`, and take state as a parameter of `run`",
            ));
        }
    }
    Ok(())
}

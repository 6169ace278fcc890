//! Expands `#[data]`, and adds the derives that the other macros need too.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Field, Fields, Path, Token, Variant, parse_quote,
    punctuated::Punctuated,
};

use crate::{
    arg::{Lowering, declare_aliases, declare_own_serializer},
    input::{DATA_ON_TOOL, is_plain, overrides_encoding},
    options::{default_crate, for_each_option},
    syntax::{FirstError, innermost, is_named, with_error},
};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut input = match syn::parse2::<DeriveInput>(item.clone()) {
        Ok(input) if !matches!(input.data, Data::Union(_)) => input,
        _ => return with_error(item, "`#[data]` goes on a struct or an enum"),
    };
    if input.attrs.iter().any(|attribute| is_named(attribute, &["tool"])) {
        return with_error(item, DATA_ON_TOOL);
    }
    let mut krate = default_crate();
    let mut error = FirstError::default();
    error.keep(for_each_option(options, "data", &[], &mut krate, |_, _| Ok(())));

    let mut lowering = Lowering::new(&krate, &input.ident, &input.generics);
    match &mut input.data {
        Data::Struct(data) => data.fields.iter_mut().for_each(|field| lowering.field(field)),
        Data::Enum(data) => {
            for variant in &mut data.variants {
                declare_aliases(&mut variant.attrs);
                declare_own_serializer(&mut variant.attrs);
                variant.fields.iter_mut().for_each(|field| lowering.field(field));
            }
            keep_declared_order(data);
        }
        Data::Union(_) => {}
    }
    let support = lowering.finish();
    let checks = check_fields(&input, &krate);
    add_derives(&mut input.attrs, &krate, &["Serialize", "Deserialize", "JsonSchema"]);
    quote!(#checks #input #support #error)
}

/// Keeps the declared order of unit variants. `schemars` lists those without docs or options first,
/// so if any variant has some, each gets an option that adds nothing to its schema.
fn keep_declared_order(data: &mut DataEnum) {
    let is_unit = |variant: &Variant| matches!(variant.fields, Fields::Unit);
    let is_annotated = |variant: &Variant| {
        let names = ["doc", "deprecated", "schemars", "cfg_attr"];
        variant.attrs.iter().any(|attribute| is_named(attribute, &names))
    };
    if data.variants.iter().any(|variant| is_unit(variant) && is_annotated(variant)) {
        for variant in data.variants.iter_mut().filter(|variant| is_unit(variant)) {
            variant.attrs.push(parse_quote!(#[schemars(transform = |_: &mut _| {})]));
        }
    }
}

/// Checks the field types, so that an error naming `#[data]` precedes those of the derives, which
/// name crates the author may not have. Bounds would silence those, but break mutual recursion.
fn check_fields(input: &DeriveInput, krate: &Path) -> Option<TokenStream> {
    if !input.generics.params.is_empty() || overrides_encoding(&input.attrs) {
        return None;
    }
    let fields: Vec<&Field> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => {
            let plain = data.variants.iter().filter(|variant| !overrides_encoding(&variant.attrs));
            plain.flat_map(|variant| &variant.fields).collect()
        }
        Data::Union(_) => return None,
    };
    let types = fields.iter().filter(|field| is_plain(field, &input.ident)).map(|field| &field.ty);
    let named = types.clone().map(innermost);
    let checks = quote!(#(let () = <#types as #krate::__private::DataField<#named>>::CHECK;)*);
    Some(quote!(const _: () = { #checks };))
}

/// Derives `traits` through the library's own copies of `serde` and `schemars`.
pub fn add_derives(attributes: &mut Vec<Attribute>, krate: &Path, traits: &[&str]) {
    // Remove the author's own derive of the same trait, which would conflict with ours.
    let is_ours = |path: &Path| {
        let mut names = path.segments.iter().rev().map(|segment| segment.ident.to_string());
        // Other crates have traits of these names too, such as `rkyv::Serialize`.
        names.next().is_some_and(|name| traits.contains(&&*name))
            && names.next().is_none_or(|it| it.starts_with("serde") || it.starts_with("schemars"))
    };
    for attribute in attributes.iter_mut().filter(|attribute| attribute.path().is_ident("derive")) {
        let parser = Punctuated::<Path, Token![,]>::parse_terminated;
        let Ok(derives) = attribute.parse_args_with(parser) else { continue };
        let (ours, others): (Vec<_>, Vec<_>) = derives.into_iter().partition(is_ours);
        if !ours.is_empty() {
            *attribute = parse_quote!(#[derive(#(#others),*)]);
        }
    }
    let paths = traits.iter().map(|name| {
        let library = if *name == "JsonSchema" { quote!(schemars) } else { quote!(serde) };
        let name = quote::format_ident!("{name}");
        quote!(#krate::#library::#name)
    });
    let path_of = |library| format!("{}::{library}", krate.to_token_stream());
    let (serde, schemars) = (path_of("serde"), path_of("schemars"));
    let ours: [Attribute; 3] = [
        parse_quote!(#[derive(#(#paths),*)]),
        parse_quote!(#[serde(crate = #serde)]),
        parse_quote!(#[schemars(crate = #schemars)]),
    ];
    attributes.splice(..0, ours);
}

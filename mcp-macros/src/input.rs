//! Expands the struct that holds a handler's arguments: the author's, or one made of parameters.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Field, Ident, ItemStruct, Result, Type, parse_quote};

use crate::{
    arg::Lowering,
    data::add_derives,
    options::Options,
    spread,
    syntax::{cfgs, has_option, innermost, inside, is_named, mentions, type_name, ungroup},
};

/// Types that only the server can make. An author's own type may have one of these names too.
const INJECTED: [&str; 7] =
    ["Context", "Caller", "Cancellation", "Ask", "Progress", "Log", "Catalog"];

pub const DATA_ON_TOOL: &str = "`#[tool]` already reads the struct from JSON; remove `#[data]`";

pub struct Input {
    /// The struct with its derives.
    pub item: TokenStream,
    /// An expression for its `__private::Input`.
    pub value: TokenStream,
}

pub fn expand(mut item: ItemStruct, options: &Options) -> Result<Input> {
    let krate = &options.krate;
    item.attrs
        .extend(options.rename_all.iter().map(|rule| parse_quote!(#[serde(rename_all = #rule)])));
    let denial = options.denies_unknown_fields.then(|| quote!(.deny_unknown_fields()));
    let name = item.ident.clone();
    if item.fields.is_empty()
        && !item.attrs.iter().any(|attribute| is_named(attribute, &["serde", "schemars"]))
    {
        let value = quote!(#krate::__private::Input::empty(|_| ::core::result::Result::Ok(#name {})) #denial);
        return Ok(Input { item: quote!(#item), value });
    }
    let mut lowering = Lowering::new(krate, &name, &item.generics);
    item.fields.iter_mut().for_each(|field| lowering.field(field));
    if let Some(error) = lowering.error.0.take() {
        return Err(error);
    }
    let support = lowering.finish();

    let checked = item.fields.iter().filter(|field| is_plain(field, &name));
    let types: Vec<&Type> =
        checked.filter(|_| !overrides_encoding(&item.attrs)).map(|field| &field.ty).collect();
    let checks = types.iter().map(|ty| {
        let named = innermost(ty);
        let is_ours = type_name(named).is_some_and(|name| INJECTED.contains(&&*name));
        let check = format_ident!("{}", if is_ours { "NotLent" } else { "Argument" });
        quote!(let () = <#ty as #krate::__private::#check<#named>>::CHECK;)
    });
    let amendments = spread::amendments(&item, krate);
    let value = quote!({
        #[allow(unused_imports)]
        use #krate::__private::Unfit as _;
        #(#checks)*
        #krate::__private::Fit::<#name>::input() #amendments #denial
    });
    // With `for<'a>`, an unmet bound is not an error in itself. The derives then compile for any
    // fields, and the author sees the check's one message instead of a dozen.
    item.generics.where_clause = Some(parse_quote! {
        where #(for<'__any> #types: #krate::serde::de::DeserializeOwned + #krate::schemars::JsonSchema,)*
    });
    add_derives(&mut item.attrs, krate, &["Deserialize", "JsonSchema"]);
    item.attrs.insert(1, parse_quote!(#[#krate::__private::without_bounds]));
    Ok(Input { item: quote!(#item #support), value })
}

/// Returns true if the field has no `#[cfg]`, is not recursive, and uses its type's own encoding.
pub fn is_plain(field: &Field, owner: &Ident) -> bool {
    !overrides_encoding(&field.attrs)
        && !mentions(&field.ty, &owner.to_string())
        && !mentions(&field.ty, "Self")
}

/// Returns true if the attributes may leave an item out, or change how it is encoded.
pub fn overrides_encoding(attributes: &[syn::Attribute]) -> bool {
    const OVERRIDES: [&str; 11] = [
        "with",
        "serialize_with",
        "deserialize_with",
        "schema_with",
        "skip",
        "skip_serializing",
        "skip_deserializing",
        "from",
        "try_from",
        "into",
        "remote",
    ];
    has_option(attributes, "serde", &OVERRIDES)
        || has_option(attributes, "schemars", &OVERRIDES)
        || !cfgs(attributes).is_empty()
        || attributes.iter().any(|attribute| is_named(attribute, &["cfg_attr", "serde_as"]))
}

/// Refuses the structs that cannot be a tool.
pub fn check_struct(item: &ItemStruct) -> Result<()> {
    if let Some(data) = item.attrs.iter().find(|attribute| is_named(attribute, &["data"])) {
        return Err(Error::new_spanned(data, DATA_ON_TOOL));
    }
    if let syn::Fields::Unnamed(fields) = &item.fields {
        let name = &item.ident;
        let message = format!(
            "the model needs a name for each argument: write `struct {name} {{ name: Type }}`"
        );
        return Err(Error::new_spanned(fields, message));
    }
    if !item.generics.params.is_empty() {
        let message = "a tool has one schema, so it cannot be generic or borrow: use concrete, owned types such as `String`";
        return Err(Error::new_spanned(&item.generics, message));
    }
    for Field { ty, .. } in &item.fields {
        if inside("State", ty).is_some() {
            let message = "fields are the model's arguments; make this a parameter of `run`, with `&` before its type";
            return Err(Error::new_spanned(ty, message));
        }
        if matches!(ungroup(ty), Type::Reference(_)) {
            let message = "a field owns its value: write `String` for `&str`, and take state as a parameter of `run`";
            return Err(Error::new_spanned(ty, message));
        }
    }
    Ok(())
}

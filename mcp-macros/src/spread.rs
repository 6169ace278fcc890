//! Restores what `#[serde(flatten)]` loses: `deny_unknown_fields`, numeric keys and 128-bit
//! integers.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Field, ItemStruct, Path, Type};

use crate::{
    input::{is_plain, overrides_encoding},
    syntax::{cfgs, options_of, string_option},
};

/// Returns calls on the `__private::Input` of `item`, whose `#[arg]`s must be lowered already.
pub fn amendments(item: &ItemStruct, krate: &Path) -> TokenStream {
    let amend = |field: &Field| {
        let (owner, name, ty) = (&item.ident, &field.ident, &field.ty);
        let options = options_of(&field.attrs, "serde");
        options.iter().find(|option| option.path().is_ident("flatten"))?;
        let schema = match schema_override(field) {
            Some(mirror) => quote!(#krate::__private::exact_input::<#mirror>()),
            None if is_plain(field, owner) => quote!(#krate::__private::Fit::<#ty>::schema()),
            None => return None,
        };
        let is_only_field = item.fields.len() == 1
            && options.len() == 1
            && options_of(&item.attrs, "serde").is_empty();
        let directly = quote! {
            |arguments| #krate::__private::Fit::<#ty>::parse(arguments).map(|all| #owner { #name: all })
        };
        Some(if is_only_field {
            quote!(.spread_alone(&#schema, #directly))
        } else {
            quote!(.spread(&#schema))
        })
    };
    let fields = item.fields.iter().filter(|field| cfgs(&field.attrs).is_empty());
    fields.filter(|_| !overrides_encoding(&item.attrs)).filter_map(amend).collect()
}

/// Returns the `T` of `#[schemars(with = "T")]`.
fn schema_override(field: &Field) -> Option<Type> {
    string_option(&options_of(&field.attrs, "schemars"), "with")?.parse().ok()
}

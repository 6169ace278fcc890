//! Makes up for what `#[serde(flatten)]` loses of a type whose fields become arguments.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Field, ItemStruct, LitStr, Path, Type};

use crate::{
    input::{is_plain, overrides_encoding},
    syntax::{conditions, options_of},
};

/// Calls on the `__private::Input` of `item`, whose `#[arg]` attributes have been lowered.
pub fn amendments(item: &ItemStruct, krate: &Path) -> TokenStream {
    let amend = |field: &Field| {
        let (owner, name, ty) = (&item.ident, &field.ident, &field.ty);
        let options = options_of(&field.attrs, "serde");
        options.iter().find(|option| option.path().is_ident("flatten"))?;
        let schema = match borrowed_schema(field) {
            Some(mirror) => quote!(#krate::__private::exact_input::<#mirror>()),
            None if is_plain(field, owner) => quote!(#krate::__private::Fit::<#ty>::schema()),
            None => return None,
        };
        let is_all = item.fields.len() == 1
            && options.len() == 1
            && options_of(&item.attrs, "serde").is_empty();
        let directly = quote! {
            |arguments| #krate::__private::Fit::<#ty>::parse(arguments).map(|all| #owner { #name: all })
        };
        Some(if is_all {
            quote!(.spread_alone(&#schema, #directly))
        } else {
            quote!(.spread(&#schema))
        })
    };
    let fields = item.fields.iter().filter(|field| conditions(&field.attrs).is_empty());
    fields.filter(|_| !overrides_encoding(&item.attrs)).filter_map(amend).collect()
}

/// The `T` of `#[schemars(with = "T")]`.
fn borrowed_schema(field: &Field) -> Option<Type> {
    let options = options_of(&field.attrs, "schemars");
    let with = options.iter().find(|option| option.path().is_ident("with"))?;
    let name: LitStr = syn::parse2(with.require_name_value().ok()?.value.to_token_stream()).ok()?;
    name.parse().ok()
}

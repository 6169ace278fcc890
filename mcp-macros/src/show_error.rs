//! Expands `#[derive(ShowError)]` into a function that recognizes the type's variants.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Error, Expr, Fields, Meta, Path, Result};

use crate::{
    options::{default_crate, flag, for_each_option, value},
    syntax::{cfgs, has_option},
};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    if !input.generics.params.is_empty() {
        let message = "`ShowError` recognizes one concrete type, so the type cannot be generic";
        return Err(Error::new_spanned(&input.generics, message));
    }
    let (name, mut krate) = (&input.ident, default_crate());
    let of_type = show_attribute(&input.attrs, &mut krate)?;
    let mut arms = Vec::new();
    match &input.data {
        Data::Struct(data) => arms.push(arm(quote!(#name), &input.attrs, &data.fields, of_type)),
        Data::Enum(data) => {
            for variant in &data.variants {
                let shown = show_attribute(&variant.attrs, &mut krate)?.or(of_type.clone());
                let variant_name = &variant.ident;
                arms.push(arm(
                    quote!(#name::#variant_name),
                    &variant.attrs,
                    &variant.fields,
                    shown,
                ));
            }
        }
        Data::Union(_) => return Err(Error::new_spanned(name, "an error is an enum or a struct")),
    }
    Ok(quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #krate::__private::{AsDynError as _, Shown as __Shown};

            #[allow(deprecated)]
            fn __recognize<'a>(
                error: &'a (dyn ::std::error::Error + 'static),
            ) -> ::core::option::Option<__Shown<'a>> {
                error.downcast_ref::<#name>().map(|error| match *error { #(#arms)* })
            }

            #krate::__private::submit!(#krate::__private::Recognizer(__recognize));
        };
    })
}

/// Returns the variant of `Shown` that a `#[show]` among `attributes` stands for.
fn show_attribute(attributes: &[Attribute], krate: &mut Path) -> Result<Option<TokenStream>> {
    let mut shown = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("show")) {
        if let Meta::Path(_) = attribute.meta {
            shown = Some(quote!(AsMessage));
            continue;
        }
        let tokens = attribute.meta.require_list()?.tokens.clone();
        for_each_option(tokens, "show", &["invalid_params", "code"], krate, |name, option| {
            if shown.is_some() {
                return Err(option.error("an error is shown in one way; remove one of them"));
            }
            shown = Some(match name {
                "code" => value(option).map(|code: Expr| quote!(WithCode(#code)))?,
                _ => flag(option).map(|()| quote!(AsInvalidParams))?,
            });
            Ok(())
        })?;
    }
    Ok(shown)
}

fn arm(
    path: TokenStream,
    attributes: &[Attribute],
    fields: &Fields,
    shown: Option<TokenStream>,
) -> TokenStream {
    let cfgs = cfgs(attributes);
    let inner =
        fields.members().next().filter(|_| has_option(attributes, "error", &["transparent"]));
    match (shown, inner) {
        (Some(shown), _) => quote!(#(#cfgs)* #path { .. } => __Shown::#shown,),
        (None, Some(inner)) => {
            quote!(#(#cfgs)* #path { #inner: ref inner } => __Shown::Like(inner.as_dyn_error()),)
        }
        (None, None) => quote!(#(#cfgs)* #path { .. } => __Shown::Never,),
    }
}

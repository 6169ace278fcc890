//! Turns `#[arg(..)]` on a field into the `serde` and `schemars` attributes that do the work.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Error, Expr, Field, Generics, Ident, Lit, LitStr, Meta, Path, Result, Token, Type,
    meta::ParseNestedMeta, parse_quote, spanned::Spanned,
};

use crate::{
    input::overrides_encoding,
    options::{flag, for_each_option, value},
    syntax::{FirstError, cfgs, has_option, inside, literal, mentions, options_of, type_name},
};

const OPTIONS: [&str; 10] = [
    "default",
    "min",
    "max",
    "min_length",
    "max_length",
    "pattern",
    "rename",
    "flatten",
    "header",
    "as_string",
];

/// Rewrites the fields of one type, and collects the functions that give their defaults.
pub struct Lowering<'a> {
    krate: &'a Path,
    owner: &'a Ident,
    generics: &'a Generics,
    defaults: Vec<TokenStream>,
    pub error: FirstError,
}

impl<'a> Lowering<'a> {
    pub fn new(krate: &'a Path, owner: &'a Ident, generics: &'a Generics) -> Self {
        Self { krate, owner, generics, defaults: Vec::new(), error: FirstError::default() }
    }

    pub fn field(&mut self, field: &mut Field) {
        let ours: Vec<Attribute> =
            field.attrs.extract_if(.., |attribute| attribute.path().is_ident("arg")).collect();
        let known_defaults = self.defaults.len();
        let is_string = has_option(&ours, "arg", &["as_string"]);
        if is_string && has_option(&ours, "arg", &["min", "max"]) {
            let message = "with `as_string` this is a string, which has no `min` or `max`: check the range in the handler";
            self.error.0.get_or_insert(Error::new_spanned(&ours[0], message));
        }
        for attribute in ours {
            let lowered = self.attribute(&attribute, &field.ty);
            field.attrs.extend(self.error.keep(lowered).into_iter().flatten());
        }
        let cfgs = cfgs(&field.attrs);
        for function in &mut self.defaults[known_defaults..] {
            *function = quote!(#(#cfgs)* #function);
        }
        let has = |option| has_option(&field.attrs, "serde", &[option]);
        if inside("Patch", &field.ty).is_some() {
            let is_absent = format!("{}::Patch::is_absent", self.krate.to_token_stream());
            let default = (!has("default")).then(|| parse_quote!(#[serde(default)]));
            let skip = (!has("skip_serializing_if"))
                .then(|| parse_quote!(#[serde(skip_serializing_if = #is_absent)]));
            field.attrs.extend([default, skip].into_iter().flatten());
        }
        if is_string {
            self.declare_string(field);
        }
        declare_aliases(&mut field.attrs);
        declare_own_serializer(&mut field.attrs);
        declare_double_option(field);
        self.keep_flattened_option_whole(field);
    }

    /// Completes `as_string`. With a deserializer of its own, an `Option` is no longer optional.
    fn declare_string(&self, field: &mut Field) {
        let (krate, ty) = (self.krate, &field.ty);
        let wire = quote!(<#ty as #krate::__private::as_string::AsString>::Wire).to_string();
        field.attrs.push(parse_quote!(#[schemars(with = #wire)]));
        if inside("Option", ty).is_some() && !has_option(&field.attrs, "serde", &["default"]) {
            field.attrs.push(parse_quote!(#[serde(default)]));
        }
    }

    /// Makes the fields of a flattened `Option` all-or-none. `schemars` would make each optional,
    /// and serde drops them all if one is missing or wrong. Generic types are left alone, since the
    /// bounds that the derives infer would not cover them.
    fn keep_flattened_option_whole(&self, field: &mut Field) {
        let Some(inner) = inside("Option", &field.ty) else { return };
        let is_generic =
            self.generics.type_params().any(|it| mentions(inner, &it.ident.to_string()));
        if !has_option(&field.attrs, "serde", &["flatten"])
            || has_option(&field.attrs, "schemars", &["required"])
            || overrides_encoding(&field.attrs)
            || is_generic
        {
            return;
        }
        let krate = self.krate;
        let schema = quote!(#krate::__private::AllOrNone<#inner>).to_string();
        let reader = quote!(#krate::__private::all_or_none).to_string();
        field.attrs.push(parse_quote!(#[schemars(with = #schema)]));
        field.attrs.push(parse_quote!(#[serde(deserialize_with = #reader)]));
    }

    fn attribute(&mut self, attribute: &Attribute, ty: &Type) -> Result<Vec<Attribute>> {
        let Meta::List(list) = &attribute.meta else {
            let message = "`#[arg]` needs options, as in `#[arg(min = 1)]`; without any, remove it";
            return Err(Error::new_spanned(attribute, message));
        };
        let mut lowered = Vec::new();
        let tokens = list.tokens.clone();
        for_each_option(tokens, "arg", &OPTIONS, &mut self.krate.clone(), |name, option| {
            lowered.push(self.option(name, option, ty)?);
            Ok(())
        })?;
        Ok(lowered)
    }

    fn option(&mut self, name: &str, option: &ParseNestedMeta<'_>, ty: &Type) -> Result<Attribute> {
        if let Some(advice) = type_mismatch(name, ty) {
            return Err(option.error(advice));
        }
        let krate = self.krate;
        Ok(match name {
            "default" if !option.input.peek(Token![=]) => parse_quote!(#[serde(default)]),
            "default" => {
                let function = self.default_function(&value(option)?, ty)?;
                parse_quote!(#[serde(default = #function)])
            }
            "min" | "max" => {
                let keyword = format!("{name}imum");
                let bound: Expr = value(option)?;
                if !matches!(literal(&bound), None | Some(Lit::Int(_) | Lit::Float(_))) {
                    let message = format!("write a number without quotes, as in `{name} = 1`");
                    return Err(Error::new_spanned(bound, message));
                }
                parse_quote!(#[schemars(extend(#keyword = #bound))])
            }
            "min_length" | "max_length" => {
                let end = &name[..3];
                let length: Expr = value(option)?;
                parse_quote!(#[schemars(transform = #krate::__private::length(#end, #length))])
            }
            "pattern" => {
                let pattern: Expr = value(option)?;
                parse_quote!(#[schemars(extend("pattern" = #pattern))])
            }
            "header" => {
                let name: LitStr = value(option)?;
                parse_quote!(#[schemars(extend("x-mcp-header" = #name))])
            }
            "as_string" => {
                flag(option)?;
                let module = quote!(#krate::__private::as_string).to_string().replace(' ', "");
                parse_quote!(#[serde(with = #module)])
            }
            "rename" => {
                let name: LitStr = value(option)?;
                parse_quote!(#[serde(rename = #name)])
            }
            _ => {
                flag(option)?;
                parse_quote!(#[serde(flatten)])
            }
        })
    }

    /// Declares a function that returns `value`. Returns its path, for `#[serde(default = "…")]`.
    fn default_function(&mut self, value: &Expr, ty: &Type) -> Result<String> {
        let name = format_ident!("__default_{}", self.defaults.len());
        let body = match literal(value) {
            Some(Lit::Str(_)) if is_number(ty) => {
                let message = "write a number without quotes, as in `default = 1`";
                return Err(Error::new_spanned(value, message));
            }
            Some(Lit::Str(_)) => {
                quote_spanned!(value.span()=> ::core::convert::From::from(#value))
            }
            _ => value.to_token_stream(),
        };
        self.defaults.push(quote!(#[doc(hidden)] fn #name() -> #ty { #body }));
        let owner = self.owner;
        let (_, generics, _) = self.generics.split_for_impl();
        let generics = generics.as_turbofish();
        Ok(quote!(#owner #generics::#name).to_string())
    }

    /// Returns the functions for the defaults, and the first error.
    pub fn finish(self) -> TokenStream {
        let Self { owner, defaults, error, .. } = self;
        let (parameters, arguments, where_clause) = self.generics.split_for_impl();
        let defaults = (!defaults.is_empty())
            .then(|| quote!(impl #parameters #owner #arguments #where_clause { #(#defaults)* }));
        quote!(#defaults #error)
    }
}

/// Returns advice if an option plainly does not fit the type. Registration catches the rest.
fn type_mismatch(option: &str, ty: &Type) -> Option<String> {
    let name = type_name(inside("Option", ty).unwrap_or(ty))?;
    match option {
        "min" | "max" if name == "String" || name == "Vec" => Some(format!(
            "`{option}` is for numbers; for the length of a `{name}` write `{option}_length`"
        )),
        "min_length" | "max_length" if is_number(ty) => Some(format!(
            "`{option}` is for strings and lists; for a number write `{}`",
            &option[..3]
        )),
        "default" if inside("Option", ty).is_some() => Some(format!(
            "a `default` already makes it optional; write the type as `{name}`, without `Option`"
        )),
        _ => None,
    }
}

fn is_number(ty: &Type) -> bool {
    let name = type_name(inside("Option", ty).unwrap_or(ty)).unwrap_or_default();
    name.strip_prefix(['i', 'u', 'f'])
        .is_some_and(|size| size == "size" || size.parse::<u8>().is_ok())
}

/// Tells the argument check about `#[serde(alias)]`, which `schemars` leaves out.
pub fn declare_aliases(attributes: &mut Vec<Attribute>) {
    let options = options_of(attributes, "serde");
    let aliases = options.iter().filter(|meta| meta.path().is_ident("alias"));
    let aliases: Vec<&Expr> =
        aliases.filter_map(|meta| Some(&meta.require_name_value().ok()?.value)).collect();
    if !aliases.is_empty() {
        attributes.push(parse_quote!(#[schemars(extend("x-tenon-aliases" = [#(#aliases),*]))]));
    }
}

/// Makes the `outputSchema` allow any value from a `serialize_with` that has no stated schema.
pub fn declare_own_serializer(attributes: &mut Vec<Attribute>) {
    if has_option(attributes, "serde", &["serialize_with"])
        && !has_option(attributes, "serde", &["flatten"])
        && !has_option(attributes, "schemars", &["with", "schema_with"])
    {
        attributes.push(parse_quote!(#[schemars(extend("x-tenon-own-serializer" = true))]));
    }
}

/// Keeps `null` in the schema of an `Option<Option<T>>` whose deserializer tells it from absence.
fn declare_double_option(field: &mut Field) {
    let is_double = inside("Option", &field.ty).and_then(|inner| inside("Option", inner)).is_some();
    if is_double && has_option(&field.attrs, "serde", &["with", "deserialize_with"]) {
        field.attrs.push(parse_quote!(#[schemars(extend("x-tenon-keeps-null" = true))]));
    }
}

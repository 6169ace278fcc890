//! Parses the options of `#[tool]`, `#[resource]`, `#[prompt]` and `#[server]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Error, Expr, Ident, Lit, LitStr, Path, Result, Token,
    ext::IdentExt,
    meta::ParseNestedMeta,
    parse::{Parse, ParseStream, Parser},
    parse_quote,
    spanned::Spanned,
};

use crate::syntax::{doc_text, literal};

const COMMON_OPTIONS: [&str; 10] = [
    "name",
    "title",
    "description",
    "icon",
    "meta",
    "timeout",
    "visible_if",
    "scope",
    "tag",
    "layer",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tool,
    Resource,
    Prompt,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Tool, Self::Resource, Self::Prompt];

    pub fn word(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
        }
    }

    /// Builds one of the library's names for this kind: `name("Into", "Result")` is
    /// `IntoToolResult`.
    pub fn name(self, before: &str, after: &str) -> Ident {
        let (first, rest) = self.word().split_at(1);
        format_ident!("{before}{}{rest}{after}", first.to_uppercase())
    }

    fn options(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Tool => &[
                "read_only",
                "destructive",
                "idempotent",
                "open_world",
                "finish_on_cancel",
                "drop_on_cancel",
                "strict",
                "task",
                "pinned",
                "view",
                "view_only",
                "deny_unknown_fields",
                "rename_all",
            ],
            Self::Resource => {
                &["mime_type", "annotations", "cache", "complete", "raw_variables", "rename_all"]
            }
            Self::Prompt => &["complete", "deny_unknown_fields", "rename_all"],
        };
        [&COMMON_OPTIONS, own].concat()
    }
}

pub fn default_crate() -> Path {
    parse_quote!(::mcp_core)
}

/// Runs `each` on every option, and refuses unknown and repeated ones. Handles `crate` itself.
pub fn for_each_option(
    tokens: TokenStream,
    attribute: &str,
    known: &[&str],
    krate: &mut Path,
    mut each: impl FnMut(&str, &ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    let mut seen = Vec::new();
    let parser = syn::meta::parser(|option| {
        let name = option.path.to_token_stream().to_string();
        if name == "crate" && attribute != "arg" {
            *krate = option.value()?.parse()?;
            return Ok(());
        }
        if !known.contains(&&*name) {
            let advice = match (attribute, &*name) {
                ("arg", "description" | "desc" | "doc" | "help") => {
                    "describe the argument in a doc comment above it: `/// …`".to_owned()
                }
                ("data", _) => format!("for an option of serde, add `#[serde({name}…)]` below it"),
                _ => advise(&name, known),
            };
            return Err(option.error(format!("`#[{attribute}]` has no option `{name}`; {advice}")));
        }
        if !matches!(&*name, "icon" | "scope" | "tag" | "layer") && seen.contains(&name) {
            return Err(option.error(format!("`{name}` is given twice; remove one")));
        }
        each(&name, &option)?;
        seen.push(name);
        Ok(())
    });
    parser.parse2(tokens)
}

/// Suggests the option that an unknown one resembles, or else lists all of them.
fn advise(unknown: &str, known: &[&str]) -> String {
    let likeness = |name: &&&str| strsim::jaro_winkler(unknown, name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(&nearest) > 0.85 => format!("did you mean `{nearest}`?"),
        _ => format!("it takes `{}`", known.join("`, `")),
    }
}

/// Parses the value of `name = value`.
pub fn value<T: Parse>(option: &ParseNestedMeta<'_>) -> Result<T> {
    if !option.input.peek(Token![=]) {
        let name = option.path.to_token_stream();
        return Err(option.error(format!("`{name}` needs a value: write `{name} = …`")));
    }
    option.value()?.parse()
}

/// Refuses a value on an option that takes none.
pub fn flag(option: &ParseNestedMeta<'_>) -> Result<()> {
    if option.input.is_empty() || option.input.peek(Token![,]) {
        return Ok(());
    }
    let name = option.path.to_token_stream();
    Err(option.error(format!("`{name}` takes no value: write just `{name}`")))
}

/// Returns a call of the builder's method `name` with the option's value.
pub fn setter(name: &str, option: &ParseNestedMeta<'_>) -> Result<TokenStream> {
    let method = Ident::new(name, option.path.span());
    let value: Expr = value(option)?;
    let is_text = matches!(
        name,
        "title" | "description" | "icon" | "scope" | "tag" | "instructions" | "mime_type"
    );
    if is_text && !matches!(literal(&value), None | Some(Lit::Str(_))) {
        let name = option.path.to_token_stream();
        return Err(Error::new_spanned(value, format!("write a text, as in `{name} = \"…\"`")));
    }
    if name == "timeout" && literal(&value).is_some() {
        let message = "write a `Duration`, as in `timeout = Duration::from_secs(30)`";
        return Err(Error::new_spanned(value, message));
    }
    Ok(quote!(.#method(#value)))
}

/// Checks the value of `rename_all`, since serde's own error would be followed by several others.
fn case_rule(rule: LitStr) -> Result<LitStr> {
    const RULES: [&str; 8] = [
        "camelCase",
        "snake_case",
        "kebab-case",
        "PascalCase",
        "lowercase",
        "UPPERCASE",
        "SCREAMING_SNAKE_CASE",
        "SCREAMING-KEBAB-CASE",
    ];
    if RULES.contains(&&*rule.value()) {
        return Ok(rule);
    }
    Err(Error::new(rule.span(), format!("`rename_all` takes \"{}\"", RULES.join("\", \""))))
}

/// The options of one handler.
pub struct Options {
    pub kind: Kind,
    pub krate: Path,
    pub uri: Option<LitStr>,
    name: Option<LitStr>,
    /// Calls on the spec, such as `.title("…")`.
    setters: Vec<TokenStream>,
    annotations: Vec<TokenStream>,
    view: Option<Expr>,
    /// Each argument that has completion, and the function that completes it.
    pub completers: Vec<(String, Expr)>,
    pub denies_unknown_fields: bool,
    pub rename_all: Option<LitStr>,
}

impl Options {
    pub fn parse(
        kind: Kind,
        tokens: TokenStream,
        mut krate: Path,
        attribute: Span,
    ) -> Result<Self> {
        let split = |input: ParseStream<'_>| {
            let uri: Option<LitStr> = input.parse()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((uri, input.parse::<TokenStream>()?))
        };
        let (uri, rest) = split.parse2(tokens)?;
        match (&uri, kind) {
            (None, Kind::Resource) => {
                let message =
                    "a resource needs its URI first: write `#[resource(\"note://{id}\")]`";
                return Err(Error::new(attribute, message));
            }
            (Some(text), Kind::Tool | Kind::Prompt) => {
                let message =
                    "say what this text is: write `name = \"…\"` or `description = \"…\"`";
                return Err(Error::new(text.span(), message));
            }
            _ => {}
        }
        let mut options = Self {
            kind,
            krate: krate.clone(),
            uri,
            name: None,
            setters: Vec::new(),
            annotations: Vec::new(),
            view: None,
            completers: Vec::new(),
            denies_unknown_fields: false,
            rename_all: None,
        };
        let mut exclusive_flags = 0;
        for_each_option(rest, kind.word(), &kind.options(), &mut krate, |name, option| {
            if matches!(name, "read_only" | "destructive") && !option.input.peek(Token![=]) {
                exclusive_flags += 1;
            }
            if exclusive_flags > 1 {
                let message = "a tool cannot be both `read_only` and `destructive`; remove one";
                return Err(option.error(message));
            }
            options.add(name, option)
        })?;
        Ok(Self { krate, ..options })
    }

    fn add(&mut self, name: &str, option: &ParseNestedMeta<'_>) -> Result<()> {
        match name {
            "name" => self.name = Some(value(option)?),
            "deny_unknown_fields" => self.denies_unknown_fields = flag(option).map(|()| true)?,
            "rename_all" => self.rename_all = Some(case_rule(value(option)?)?),
            "read_only" | "destructive" | "idempotent" | "open_world" => {
                let method = format_ident!("with_{name}_hint");
                let hint: Expr =
                    if option.input.peek(Token![=]) { value(option)? } else { parse_quote!(true) };
                self.annotations.push(quote!(.#method(#hint)));
            }
            "strict" | "finish_on_cancel" | "drop_on_cancel" | "raw_variables" | "pinned"
            | "view_only" => {
                flag(option)?;
                let method = &option.path;
                self.setters.push(quote!(.#method()));
            }
            "view" => self.view = Some(value(option)?),
            "meta" => {
                let pairs;
                syn::parenthesized!(pairs in option.input);
                let pair = |input: ParseStream<'_>| {
                    let key: LitStr = input.parse()?;
                    input.parse::<Token![=]>()?;
                    let value: Expr = input.parse()?;
                    Ok(quote!(.meta(#key, #value)))
                };
                self.setters.extend(pairs.parse_terminated(pair, Token![,])?);
            }
            "task" if option.input.peek(syn::token::Paren) => {
                option.parse_nested_meta(|inner| {
                    if !inner.path.is_ident("required") {
                        return Err(inner.error("write `task`, or `task(required)`"));
                    }
                    self.setters.push(quote!(.task_required()));
                    Ok(())
                })?
            }
            "task" => self.setters.push(flag(option).map(|()| quote!(.task()))?),
            "complete" if !option.input.peek(syn::token::Paren) => {
                let message = "name the argument and a function: write `complete(city = cities)`";
                return Err(option.error(message));
            }
            "complete" => option.parse_nested_meta(|argument| {
                let name = argument.path.require_ident()?.unraw().to_string();
                self.completers.push((name, value(&argument)?));
                Ok(())
            })?,
            _ => self.setters.push(setter(name, option)?),
        }
        Ok(())
    }

    /// Returns the name that clients see. Without a `name` option, `derive` makes it from `item`.
    pub fn wire_name(&self, item: &Ident, derive: fn(&str) -> String) -> Result<LitStr> {
        let derived = || LitStr::new(&derive(&item.unraw().to_string()), item.span());
        let name = self.name.clone().unwrap_or_else(derived);
        let text = name.value();
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if self.kind == Kind::Resource
            || ((1..=128).contains(&text.len()) && text.bytes().all(allowed))
        {
            return Ok(name);
        }
        let message = "a name must be 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`; \
                       write `name = \"get_weather\"`, and put a name for people in `title = \"…\"`";
        Err(Error::new(name.span(), message))
    }

    /// Returns an expression for the spec, without the parts that depend on the signature.
    pub fn spec(&self, name: &LitStr, attributes: &[Attribute]) -> TokenStream {
        let Self { krate, uri, setters, annotations, .. } = self;
        let spec = self.kind.name("", "Spec");
        let uri = uri.iter();
        let view = self.view.as_ref().map(|view| self.view_setter(view));
        let description = doc_text(attributes, krate).into_iter();
        let annotations = (!annotations.is_empty())
            .then(|| quote!(.annotations(#krate::model::ToolAnnotations::new() #(#annotations)*)));
        quote_spanned!(Span::call_site()=> #krate::#spec::new(#(#uri,)* #name) #(.description(#description))* #annotations #(#setters)* #view)
    }

    /// Returns the call for `view = …`, whose value is a URI, the path of a file, or a `View`.
    fn view_setter(&self, view: &Expr) -> TokenStream {
        let krate = &self.krate;
        match literal(view) {
            Some(Lit::Str(uri)) if uri.value().starts_with("ui://") => quote!(.view_uri(#uri)),
            // With the span of the text, the path starts at the author's file.
            Some(Lit::Str(path)) => {
                quote_spanned!(path.span()=> .view(#krate::apps::View::new(::core::include_str!(#path))))
            }
            _ => quote!(.view(#view)),
        }
    }
}

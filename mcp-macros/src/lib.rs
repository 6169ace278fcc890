//! The attribute macros of Tenon. Use them through `mcp_core`, which re-exports them.
//!
//! | Macro | Goes on | Makes |
//! |---|---|---|
//! | [`#[tool]`](macro@tool) | A struct, a function or a method | Something that a model can call |
//! | [`#[resource]`](macro@resource) | A function or a method | Data that a host reads by its URI |
//! | [`#[prompt]`](macro@prompt) | A function or a method | Messages that a user picks |
//! | [`#[server]`](macro@server) | An `impl` block | A server of the methods that have one of the three attributes above |
//! | [`#[data]`](macro@data) | A struct or an enum | An argument or a structured result |
//! | [`#[derive(ShowError)]`](ShowError) | An error type | Variants whose text the model may read |
//!
//! The macros work in a crate that depends on neither `serde` nor `schemars`. If that crate renames
//! `mcp_core`, pass the new path as the option `crate = path`.

#![forbid(unsafe_code)]

mod arg;
mod data;
mod expand;
mod forms;
mod function;
mod impl_block;
mod input;
mod options;
mod show_error;
#[cfg(feature = "skills")]
mod skills;
mod spread;
mod syntax;

use proc_macro::TokenStream;

use crate::options::Kind;

/// Turns a struct, a function, or a method in a [`#[server]`](macro@server) block into a tool.
///
/// The doc comment becomes the description, without the sections `# Errors`, `# Panics`, `# Safety`
/// and `# Examples`, and with each link to a Rust item as its text alone. Register it with `.tool::<name>()`.
///
/// # On a struct
///
/// The fields are the arguments, and the tool's name is the struct's name in snake case. Write a
/// `run` method that takes `self` or `&self`, and up to six references for the server to fill in.
///
/// ```
/// use mcp_core::prelude::*;
///
/// /// Repeats a text.
/// #[tool(read_only)]
/// struct Repeat {
///     /// What to repeat.
///     text: String,
///     #[arg(default = 2, min = 1, max = 10)]
///     times: usize,
/// }
///
/// impl Repeat {
///     async fn run(self) -> String {
///         self.text.repeat(self.times)
///     }
/// }
///
/// Server::builder("texts", "1").tool::<Repeat>().build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// # On a function or method
///
/// Owned parameters, `&str`, `&Path` and `&[T]` are arguments. Other references are filled in by
/// the server, through `FromContext`. The function stays callable. Beside a free function the
/// macro declares an empty struct of the same name, which is what `.tool::<name>()` refers to.
///
/// ```
/// use mcp_core::prelude::*;
///
/// struct Greeting(String);
///
/// /// Greets somebody.
/// #[tool]
/// fn greet(
///     greeting: &State<Greeting>,
///     /// Who to greet.
///     name: &str,
/// ) -> String {
///     format!("{}, {name}!", greeting.0)
/// }
///
/// assert_eq!(greet(&State::new(Greeting("Hi".into())), "Ada"), "Hi, Ada!");
/// ```
///
/// A plain `fn` runs on a thread that may block. An `async fn` must not block for long, and has
/// `Limits::grace` to finish if its call is cancelled. `IntoToolResult` lists the return types.
///
/// Each parameter is one argument, even a lone struct: the model sends `request: Transfer` as
/// `{"request": {"from": ..}}`. With `#[arg(flatten)]` the struct's fields are the arguments.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[data]
/// struct Transfer { from: String, to: String }
///
/// /// Takes `{"from": .., "to": ..}`.
/// #[tool]
/// async fn transfer(#[arg(flatten)] Transfer { from, to }: Transfer) -> String {
///     format!("Moved from {from} to {to}.")
/// }
/// ```
///
/// | The compiler says | Because |
/// |---|---|
/// | At `.tool::<name>()`, that `name` "is a function item, not a type" | `#[tool]` is missing. |
/// | At `.tool(name)`, that the method takes 0 arguments (E0061) | It is `.tool::<name>()`. |
/// | That `name` is defined multiple times (E0428) | A `mod name` clashes with the struct. Rename the function, and keep the tool's name with `name = "…"`. |
///
/// # Options
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "…"` | The name by which clients call the tool. |
/// | `title = …`, `description = …` | The name shown to people, and the description for the model. |
/// | `icon = …`, `meta("key" = value)` | An icon, and entries of the tool's `_meta`. |
/// | `read_only`, `destructive`, `idempotent`, `open_world` | The tool's annotations, for the host. Each also takes `= false`. |
/// | `finish_on_cancel` | A cancelled call runs to its end, as a `destructive` one does. |
/// | `drop_on_cancel` | A cancelled call is dropped at its next `.await`, as a `read_only` one is. |
/// | `strict` | Arguments of the wrong JSON type are refused, not converted. |
/// | `timeout = Duration` | A call that takes longer is cancelled, and fails. |
/// | `task`, `task(required)` | The call runs as a `Task` if the client supports tasks. Other clients get an ordinary call, or with `required` an error. |
/// | `visible_if = fn(&Context) -> bool` | The tool exists only for requests for which the function returns true. |
/// | `scope = "notes:write"` | Callers need this scope. The option can be repeated. |
/// | `tag = "billing"` | A tag, by which `--tags` can choose the tool. The option can be repeated. |
/// | `pinned` | The tool stays in the list under `--tool-search`. |
/// | `view = "page.html"` | An interactive view: a file beside this one, a `View`, or the `ui://` URI of a resource. See `mcp_core::apps`. |
/// | `view_only` | Views call the tool, and hosts keep it from the model. |
/// | `deny_unknown_fields` | A call with an argument that the tool does not take is refused. |
/// | `rename_all = "camelCase"` | The case of the arguments' names, as in serde. |
/// | `layer = middleware` | Middleware that runs around the tool's calls. The option can be repeated. |
///
/// # `#[arg]`
///
/// `#[arg]` goes on a field or a parameter, and on the fields of [`#[data]`](macro@data) types.
/// `#[serde]` and `#[schemars]` attributes work there too, and a doc comment is the description.
///
/// | Option | Meaning |
/// |---|---|
/// | `default`, `default = …` | The value to use when the argument is left out. |
/// | `min = …`, `max = …` | The range of a number, ends included. |
/// | `min_length = …`, `max_length = …` | The number of characters in a string, items in a list, or keys in a map. |
/// | `pattern = "…"` | A regular expression that a string must match, in `regex-lite` syntax. `\s` and `.` mean what they do in JavaScript. The schema has the pattern translated for JavaScript. If that is not possible, only the description has it. For the items of a list, write `#[schemars(inner(regex(pattern = "…")))]`. |
/// | `rename = "…"` | The name that the model sees. |
/// | `as_string` | The integer travels as a string, since JavaScript rounds numbers beyond 2^53. Also for an `Option` or a `Vec` of integers. |
/// | `flatten` | Spreads the fields of a struct among the arguments. |
/// | `header = "Region"` | Stateless HTTP clients repeat the value as `Mcp-Param-Region`, for gateways. Not for secrets. |
#[doc(alias = "Parameters")]
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::handler(Kind::Tool, options.into(), item.into()).into()
}

/// Turns a function, or a method in a [`#[server]`](macro@server) block, into a resource.
///
/// The first option is the resource's URI. A URI with variables declares a resource template. Each
/// variable is passed to the parameter of the same name, and converted to its type:
///
/// | Variable | Takes |
/// |---|---|
/// | `{name}` | One path segment. |
/// | `{+name}` | Any text, slashes included. |
/// | `{?a,b}`, at the end | Query parameters, which must be `Option`s or have defaults. |
///
/// Values are percent-decoded. If a value would lead out of a folder, as `../secret` or `/etc`
/// does, the resource is not found. The option `raw_variables` turns that check off.
///
/// ```
/// use mcp_core::prelude::*;
///
/// /// A chapter of the manual.
/// #[resource("manual://{chapter}", mime_type = "text/markdown")]
/// async fn chapter(chapter: usize) -> Result<Option<&'static str>> {
///     // This is error -32602, and `None` is "Resource not found". `Error::new` would be -32603.
///     let index = chapter.checked_sub(1).ok_or(Error::invalid_params("Chapters count from 1."))?;
///     Ok(["# Start", "# Tools"].get(index).copied())
/// }
///
/// Server::builder("manual", "1").resource::<chapter>().build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// The options `name`, `title`, `description`, `icon`, `meta`, `timeout`, `visible_if`, `scope`, `tag`,
/// `layer` and `rename_all` work as on [`#[tool]`](macro@tool). A resource also takes `mime_type = "…"`,
/// `annotations = Annotations`, `cache = CacheHint`, and `complete(variable = function)`, which
/// `Partial` explains. `IntoResourceResult` lists the return types.
#[proc_macro_attribute]
pub fn resource(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::handler(Kind::Resource, options.into(), item.into()).into()
}

/// Turns a function, or a method in a [`#[server]`](macro@server) block, into a prompt.
///
/// Hosts send each argument as a string, which is converted to the parameter's type.
///
/// ```
/// use mcp_core::prelude::*;
///
/// /// Asks for a code review.
/// #[prompt(title = "Review code")]
/// async fn review(code: String, #[arg(default = 3)] findings: u8) -> Result<String> {
///     if code.trim().is_empty() {
///         // This is error -32602. `Error::new` would be -32603, an internal error.
///         return Err(Error::invalid_params("There is no code to review."));
///     }
///     Ok(format!("Name the {findings} worst faults of this code:\n{code}"))
/// }
///
/// Server::builder("reviews", "1").prompt::<review>().build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// The options `name`, `title`, `description`, `icon`, `meta`, `timeout`, `visible_if`, `scope`, `tag`,
/// `layer`, `deny_unknown_fields` and `rename_all` work as on [`#[tool]`](macro@tool). A prompt
/// also takes `complete(argument = function)`,
/// which `Partial` explains. `IntoPromptResult` lists the return types.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::handler(Kind::Prompt, options.into(), item.into()).into()
}

/// Turns a type into a server that has the tools, resources and prompts of an `impl` block.
///
/// Pass a value of the type straight to a transport, or call `into_builder()` to add to it first.
/// `merge` and `nest` put it into another server. Methods take `&self` or `self: Arc<Self>`, since
/// calls run concurrently. The block's doc comment becomes the server's instructions.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use mcp_core::prelude::*;
///
/// #[derive(Default)]
/// struct Counter(AtomicU64);
///
/// /// Call `next` for a number that nobody has had.
/// #[server(name = "counter", include(admin))]
/// impl Counter {
///     /// The next number.
///     #[tool]
///     async fn next(&self) -> u64 {
///         self.0.fetch_add(1, Ordering::Relaxed)
///     }
/// }
///
/// // Further blocks, in any module, are parts that the main block includes.
/// #[server(part = admin)]
/// impl Counter {
///     /// Starts again from zero.
///     #[tool(destructive)]
///     async fn reset(&self) {
///         self.0.store(0, Ordering::Relaxed);
///     }
/// }
///
/// Counter::default().into_builder().title("Counter").build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `name = …`, `version = …` | The server's name and version. The defaults are those of your package. |
/// | `title = …`, `description = …`, `icon = …`, `instructions = …` | As on `ServerBuilder`. |
/// | `strict` | Every tool refuses arguments of the wrong JSON type. |
/// | `timeout = Duration` | The timeout of completers, and of every handler that has none of its own. |
/// | `live(tools, resources, prompts)` | The lists that a `Catalog` changes or sends notifications about. |
/// | `part = name` | Marks a further block, and declares `fn name(self: Arc<Self>) -> Router`. |
/// | `include(name, …)` | The parts that belong to the server. |
///
/// A type has one main block. A second without `part` gives "conflicting implementations" (E0119).
/// When another server merges the value, `strict` and `timeout` cover only the value's own
/// handlers, while `live` applies to that whole server, and the instructions follow that server's own.
///
/// # Changing the server at run time
///
/// A part that is not included can be added later, through the `Catalog`. To list resources from
/// its own data, the type implements `ResourceSource`. Both need a second handle to the value, so
/// make the type `Clone`, and keep its mutable state behind an `Arc`.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use mcp_core::model::{ListResourcesResult, ResourceInfo};
/// use mcp_core::{ResourceSource, async_trait, prelude::*};
///
/// #[derive(Clone, Default)]
/// struct Shelf(Arc<Mutex<Vec<String>>>);
///
/// #[server(live(tools))]
/// impl Shelf {
///     /// Offers the tools that change the shelf.
///     #[tool]
///     async fn unlock(&self, catalog: &Catalog) -> Result<()> {
///         Ok(catalog.replace(Arc::new(self.clone()).editing())?)
///     }
///
///     #[resource("book://{index}")]
///     async fn book(&self, index: usize) -> Option<String> {
///         self.0.lock().unwrap().get(index).cloned()
///     }
/// }
///
/// #[server(part = editing)]
/// impl Shelf {
///     /// Adds a book.
///     #[tool]
///     async fn add(&self, title: String) {
///         self.0.lock().unwrap().push(title);
///     }
/// }
///
/// #[async_trait]
/// impl ResourceSource for Shelf {
///     async fn list(&self, _: Option<&str>, _: &Context) -> Result<ListResourcesResult> {
///         let titles = self.0.lock().unwrap();
///         let book = |(index, title)| ResourceInfo::new(format!("book://{index}"), title);
///         Ok(ListResourcesResult::new(titles.iter().enumerate().map(book).collect::<Vec<_>>()))
///     }
/// }
///
/// let shelf = Shelf::default();
/// shelf.clone().into_builder().source(shelf).build()?;
/// # Ok::<(), Error>(())
/// ```
#[doc(alias = "tool_router", alias = "tool_handler", alias = "ServerHandler")]
#[proc_macro_attribute]
pub fn server(options: TokenStream, item: TokenStream) -> TokenStream {
    impl_block::expand(options.into(), item.into()).into()
}

/// Lets a struct or enum be an argument or a structured result.
///
/// The macro derives `Serialize`, `Deserialize` and `JsonSchema`, with no dependency of your own.
/// Fields take `#[arg]`, as described at [`#[tool]`](macro@tool). Put `#[data]` above any
/// `#[serde]` or `#[schemars]` attribute. Your own derive of one of the three traits is removed,
/// unless you name it through another path, such as `prelude::Serialize`.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[data]
/// #[serde(rename_all = "lowercase")]
/// enum Priority {
///     /// Whenever there is time.
///     Low,
///     /// Today.
///     High,
/// }
///
/// #[data]
/// struct Ticket {
///     #[arg(max_length = 80)]
///     title: String,
///     priority: Option<Priority>,
/// }
/// ```
///
/// # Types from other crates
///
/// A type that has only serde's traits lacks a schema. If its crate has a feature for `schemars` 1,
/// turn that on. Otherwise name a type with the same JSON, in `#[schemars(with = "…")]` on the
/// field or parameter: a `String`, or a mirror type that you write. A mirror repeats the original's
/// `#[serde]` attributes, such as `rename_all` and `default`. `with` replaces the whole type, so an
/// `Option<geo::Point>` needs `with = "Option<PointMirror>"`, or the field becomes required.
///
/// ```
/// use mcp_core::{prelude::*, serde_json::{self, Value}};
/// # mod geo {
/// #     use mcp_core::serde::{Deserialize, Serialize};
/// #     #[derive(Serialize, Deserialize)]
/// #     #[serde(crate = "mcp_core::serde")]
/// #     pub struct Country(String);
/// #     #[derive(Serialize, Deserialize)]
/// #     #[serde(crate = "mcp_core::serde")]
/// #     pub struct Point { pub x: f64, pub y: f64 }
/// # }
///
/// /// A place on the map.
/// #[data]
/// struct PointMirror { x: f64, y: f64 }
///
/// #[data]
/// struct Capital {
///     #[schemars(with = "PointMirror")]
///     place: geo::Point,
/// }
///
/// #[tool]
/// async fn capital(#[schemars(with = "String")] country: geo::Country) -> Json<Capital> {
///     Json(Capital { place: geo::Point { x: 10.7, y: 59.9 } })
/// }
///
/// // A result can also be a `Value`, whose schema allows any JSON.
/// #[tool]
/// async fn origin() -> Result<Json<Value>> {
///     Ok(Json(serde_json::to_value(geo::Point { x: 0.0, y: 0.0 })?))
/// }
///
/// Server::builder("atlas", "1").tool::<capital>().tool::<origin>().build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// To derive only the schema, with no dependency on `schemars`, write
/// `#[derive(mcp_core::schemars::JsonSchema)]` and `#[schemars(crate = "mcp_core::schemars")]`.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    data::expand(options.into(), item.into()).into()
}

/// Says which variants of your error type the caller may read, on every transport.
///
/// The text of an error that comes through `?` may hold secrets, so by default a remote caller gets
/// only a reference to the log. Mark the variants that are written for the model with `#[show]`:
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[derive(Debug, thiserror::Error, ShowError)]
/// enum TrackerError {
///     #[error("There is no issue {0}. Call `search` to find one.")]
///     #[show]
///     NotFound(u32),
///     #[error("the database failed")]
///     Database(#[from] std::io::Error),
///     /// For `?` on `Ask` and the rest of the library.
///     #[error(transparent)]
///     Mcp(#[from] Error),
/// }
///
/// #[tool]
/// async fn close(ask: &Ask, id: u32) -> Result<bool, TrackerError> {
///     match id {
///         0 => Err(TrackerError::NotFound(id)),
///         _ => Ok(ask.confirm("Close it?").await?),
///     }
/// }
/// ```
///
/// | On a variant | The caller gets its `Display` text, without its causes |
/// |---|---|
/// | `#[show]` | As from `Error::new` |
/// | `#[show(invalid_params)]` | As from `Error::invalid_params` |
/// | `#[show(code = 4001)]` | As a JSON-RPC error with that code |
/// | `#[error(transparent)]` alone | If the error inside would be shown |
///
/// On the type itself, `#[show]` covers all variants. The type implements `std::error::Error`, with
/// `thiserror` or by hand, and is not generic. Its variants are also found inside `mcp_core::Error`
/// and `anyhow::Error`, and among another error's causes, unless that is a variant without `#[show]`.
/// `on_error` hooks see the error first.
#[proc_macro_derive(ShowError, attributes(show))]
pub fn show_error(item: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(item as syn::DeriveInput);
    show_error::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Builds a folder of skills into the program, and returns a `Result<Skills, BuildError>`, as in
/// `.merge(include_skills!("skills")?)`.
///
/// The path starts at the folder of your `Cargo.toml`. Files and folders whose name starts with a
/// dot are left out. A symbolic link that leads out of the folder is a compile error. The skills
/// themselves are checked at run time, by `Skills::from_files`.
///
/// Cargo compiles again when one of the files changes. To make it notice a new file too, print
/// `cargo::rerun-if-changed=skills` in a build script.
#[cfg(feature = "skills")]
#[proc_macro]
pub fn include_skills(folder: TokenStream) -> TokenStream {
    let folder = syn::parse_macro_input!(folder as syn::LitStr);
    skills::expand(&folder).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Takes the `where` clause off a struct, once the derives above this attribute have read it.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn without_bounds(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = syn::parse_macro_input!(item as syn::ItemStruct);
    item.generics.where_clause = None;
    quote::ToTokens::into_token_stream(item).into()
}

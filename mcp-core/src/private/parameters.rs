//! Decodes arguments and injects references, so that an unsuitable type gives one compiler error.
//!
//! The macros check each type once, where the author wrote it, through a trait with a custom
//! message. All other generated code must compile for any type. So it calls methods of [`Fit`] that
//! exist only for suitable types, and falls back to the stubs of [`Unfit`] for the others.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    protocol::Result,
    schema::{Arguments, exact_input},
    service::{Context, FromContext, Needs},
    util::BoxFuture,
};

/// How a handler's arguments are described and decoded.
#[derive(Debug)]
pub struct Input<T> {
    pub(super) schema: Value,
    pub(super) parse: fn(&Arguments) -> Result<T>,
}

impl<T> Input<T> {
    /// Returns the input of a handler that has no arguments.
    pub fn empty(parse: fn(&Arguments) -> Result<T>) -> Self {
        Self { schema: serde_json::json!({ "type": "object" }), parse }
    }

    /// Applies the option `deny_unknown_fields`. Serde's own fails beside a flattened enum or map.
    pub fn deny_unknown_fields(mut self) -> Self {
        self.schema["unevaluatedProperties"] = false.into();
        self
    }

    /// Applies the `deny_unknown_fields` of a flattened type, with schema `part`, to all arguments.
    pub fn spread(self, part: &Value) -> Self {
        let denies =
            part["additionalProperties"] == false || part["unevaluatedProperties"] == false;
        if denies { self.deny_unknown_fields() } else { self }
    }

    /// Like [`spread`](Self::spread), for a flattened type that is the only parameter. An object is
    /// then read `directly`, since serde's buffer takes neither numeric keys nor 128-bit integers.
    pub fn spread_alone(self, part: &Value, directly: fn(&Arguments) -> Result<T>) -> Self {
        let parse = if part["type"] == "object" { directly } else { self.parse };
        Self { parse, ..self.spread(part) }
    }
}

/// Gives generated code the schema, parser or injector of a `T` that has the necessary traits.
#[derive(Debug)]
pub struct Fit<T>(PhantomData<T>);

impl<T: DeserializeOwned + JsonSchema> Fit<T> {
    pub fn input() -> Input<T> {
        Input { schema: exact_input::<T>(), parse: Self::parse }
    }

    pub fn schema() -> Value {
        exact_input::<T>()
    }
}

impl<T: DeserializeOwned> Fit<T> {
    pub fn parse(arguments: &Arguments) -> Result<T> {
        arguments.parse()
    }
}

impl<T: FromContext> Fit<T> {
    pub fn inject(cx: &Context) -> impl Future<Output = Result<T>> + Send {
        T::from_context(cx)
    }

    pub fn inject_optional(cx: &Context) -> impl Future<Output = Result<Option<T>>> + Send {
        T::optional(cx)
    }
}

/// Stubs that method resolution picks when `T` lacks the traits for a method of [`Fit`].
pub trait Unfit<T> {
    fn input() -> Input<T> {
        unreachable!("the check of an argument's type has failed the build")
    }

    fn schema() -> Value {
        unreachable!("the check of an argument's type has failed the build")
    }

    fn parse(_: &Arguments) -> Result<T> {
        unreachable!("the check of an argument's type has failed the build")
    }

    fn inject(_: &Context) -> BoxFuture<'_, Result<T>> {
        unreachable!("the check of a reference's type has failed the build")
    }

    fn inject_optional(_: &Context) -> BoxFuture<'_, Result<Option<T>>> {
        unreachable!("the check of a reference's type has failed the build")
    }
}

impl<T> Unfit<T> for Fit<T> {}

/// Checks an argument's type. The message names `Named`, which is `Unit` for an `Option<Unit>`.
#[diagnostic::on_unimplemented(
    message = "`{Named}` cannot be an argument",
    label = "it has no schema, or cannot be read from JSON",
    note = "if it implements `FromContext`, take `&{Named}`; if it is shared state, take `&State<{Named}>`",
    note = "if the model sends it, put `#[data]` on `{Named}`, or derive `Deserialize` and `JsonSchema` for it",
    note = "if it is not yours, see \"Types from other crates\" in the documentation of `#[data]`"
)]
pub trait Argument<Named: ?Sized> {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema, Named: ?Sized> Argument<Named> for T {}

/// Like [`Argument`], for a name such as `Context` that probably means an injected type.
#[diagnostic::on_unimplemented(
    message = "`{Named}` cannot be an argument",
    label = "the server lends this value",
    note = "take it as a parameter of type `&{Named}`"
)]
pub trait NotLent<Named> {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema, Named> NotLent<Named> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Named}` cannot be part of a `#[data]` type",
    label = "it has no schema, or cannot be written as JSON",
    note = "put `#[data]` on `{Named}` too, or `#[serde(skip)]` on this field",
    note = "if it is not yours, see \"Types from other crates\" in the documentation of `#[data]`"
)]
pub trait DataField<Named: ?Sized> {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema, Named: ?Sized> DataField<Named> for T {}

/// Like [`FromContext`], but the compiler's error does not list every type that implements it.
#[diagnostic::on_unimplemented(
    message = "the server cannot fill in a parameter of type `&{Self}`",
    label = "references are filled in by the server",
    note = "for shared state, write `&State<{Self}>` and call `.state(..)` on the builder",
    note = "for an argument from the model, take it by value, or make it a field of a tool struct",
    note = "to make one for each request, implement `FromContext`"
)]
pub trait Injected: Sized {
    fn needs(needs: &mut Needs);
    fn inject(cx: &Context) -> impl Future<Output = Result<Self>> + Send;
}

#[diagnostic::do_not_recommend]
impl<T: FromContext> Injected for T {
    fn needs(needs: &mut Needs) {
        needs.add::<T>();
    }

    fn inject(cx: &Context) -> impl Future<Output = Result<Self>> + Send {
        T::from_context(cx)
    }
}

//! Decodes arguments and makes injected values, so that an unfit type is one compiler error.
//!
//! The macros check each type once, where the author wrote it, with a trait that has a message.
//! All other generated code must then compile whatever the type is. It names inherent items that
//! exist only for fit types, and gets the stand-ins of [`Unfit`] for the others.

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
    /// The input of a handler that has no arguments.
    pub fn empty(parse: fn(&Arguments) -> Result<T>) -> Self {
        Self { schema: serde_json::json!({ "type": "object" }), parse }
    }

    /// Keeps the `deny_unknown_fields` of a flattened type with the schema `part`, for all arguments.
    pub fn spread(mut self, part: &Value) -> Self {
        if part["additionalProperties"] == false || part["unevaluatedProperties"] == false {
            self.schema["unevaluatedProperties"] = false.into();
        }
        self
    }

    /// The same where `part` is all arguments. An object is then read `directly`, and not through
    /// serde's buffer, which takes neither numbers as keys nor 128 bits.
    pub fn spread_alone(self, part: &Value, directly: fn(&Arguments) -> Result<T>) -> Self {
        let parse = if part["type"] == "object" { directly } else { self.parse };
        Self { parse, ..self.spread(part) }
    }
}

/// What generated code asks about a `T`.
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

/// `Named` is the type to name in the message: `Unit` for an `Option<Unit>`.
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

/// [`Argument`] for a name such as `Context`, which is likelier ours than the author's.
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

/// [`FromContext`], without the compiler's list of all that implement it.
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

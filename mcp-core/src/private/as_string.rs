//! `#[arg(as_string)]`: an integer that travels as a string, since JavaScript rounds large numbers.

use std::{borrow::Cow, fmt::Display, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::schema::DIGITS;

/// A type whose integers can be written as strings.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as a string",
    note = "`as_string` is for an integer, or an `Option` or `Vec` of one"
)]
pub trait AsString: Sized {
    /// The same type, with each integer in [`Digits`].
    type Wire: Serialize + DeserializeOwned + JsonSchema;

    fn to_wire(&self) -> Self::Wire;
    fn from_wire(wire: Self::Wire) -> Self;
}

/// Serves as serde's `serialize_with`.
///
/// # Errors
///
/// If the serializer fails.
pub fn serialize<S: Serializer>(value: &impl AsString, serializer: S) -> Result<S::Ok, S::Error> {
    value.to_wire().serialize(serializer)
}

/// Serves as serde's `deserialize_with`.
///
/// # Errors
///
/// If a string is no integer of the type.
pub fn deserialize<'de, T: AsString, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::Wire::deserialize(deserializer).map(T::from_wire)
}

/// An integer that is written as a string.
#[derive(Debug)]
pub struct Digits<N>(N);

impl<N: Display> Serialize for Digits<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, N: FromStr<Err: Display>> Deserialize<'de> for Digits<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl<N: FromStr> JsonSchema for Digits<N> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = if "-1".parse::<N>().is_ok() { "^-?[0-9]+$" } else { "^[0-9]+$" };
        json_schema!({ "type": "string", "pattern": pattern, DIGITS: true })
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl AsString for $integer {
            type Wire = Digits<Self>;

            fn to_wire(&self) -> Self::Wire {
                Digits(*self)
            }

            fn from_wire(wire: Self::Wire) -> Self {
                wire.0
            }
        }
    )*};
}

integers!(u32, u64, u128, usize, i32, i64, i128, isize);

impl<T: AsString> AsString for Option<T> {
    type Wire = Option<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.as_ref().map(T::to_wire)
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.map(T::from_wire)
    }
}

impl<T: AsString> AsString for Vec<T> {
    type Wire = Vec<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.into_iter().map(T::from_wire).collect()
    }
}

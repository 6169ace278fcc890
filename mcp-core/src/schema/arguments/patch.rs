//! [`Patch`], the type of a field for which `null` and absence differ.

use std::{borrow::Cow, fmt, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};

/// An argument that can be set, cleared with `null`, or left out.
///
/// An `Option` treats `null` as left out, because models send it for fields that they mean to
/// skip. Use this where the model must be able to say "clear this value".
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// async fn edit(due: Patch<String>) -> String {
///     match due {
///         Patch::Absent => "The date stays.".into(),
///         Patch::Null => "The date is cleared.".into(),
///         Patch::Value(date) => format!("The date is {date}."),
///     }
/// }
/// ```
///
/// In a type with its own `#[derive(Deserialize)]`, the field needs `#[serde(default)]`.
///
/// # Passing it on
///
/// **On its own, `Absent` serializes as `null`.** So `json!({ "due": due })` tells another service
/// to clear a value that the model left out. Send the `Patch` as a field of a
/// [`#[data]`](crate::data) struct, which omits it when it is absent. With your own derive, add
/// `#[serde(skip_serializing_if = "Patch::is_absent")]`. A `None` in the same struct is still sent
/// as `null`, unless its field has `#[serde(skip_serializing_if = "Option::is_none")]`.
///
/// ```
/// use mcp_core::{prelude::*, serde_json};
///
/// #[data]
/// struct Changes { title: Patch<String>, due: Patch<String> }
///
/// let body = serde_json::to_string(&Changes { title: Patch::Absent, due: Patch::Null })?;
/// assert_eq!(body, r#"{"due":null}"#);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Patch<T> {
    /// The field was left out.
    #[default]
    Absent,
    /// The field was `null`.
    Null,
    /// The field had this value.
    Value(T),
}

impl<T> Patch<T> {
    /// Returns true if the field was left out.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Converts the value, if there is one.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Patch<U> {
        match self {
            Self::Absent => Patch::Absent,
            Self::Null => Patch::Null,
            Self::Value(value) => Patch::Value(convert(value)),
        }
    }

    /// Sets `target` for `Value`, clears it for `Null`, and leaves it unchanged for `Absent`.
    pub fn apply(self, target: &mut Option<T>) {
        match self {
            Self::Absent => {}
            Self::Null => *target = None,
            Self::Value(value) => *target = Some(value),
        }
    }
}

impl<T: Serialize> Serialize for Patch<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Value(value) => serializer.serialize_some(value),
            Self::Absent | Self::Null => serializer.serialize_none(),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patch<T> {
    // This asks for a newtype, because serde passes a missing field to a bare `Option` as `null`.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Present<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Present<T> {
            type Value = Patch<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value or null")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(
                self,
                inner: D,
            ) -> Result<Patch<T>, D::Error> {
                Ok(Option::deserialize(inner)?.map_or(Patch::Null, Patch::Value))
            }
        }
        deserializer.deserialize_newtype_struct("Patch", Present(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Patch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Patch_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Option::<T>::json_schema(generator);
        schema.insert(crate::schema::KEEPS_NULL.to_owned(), true.into());
        schema
    }
}

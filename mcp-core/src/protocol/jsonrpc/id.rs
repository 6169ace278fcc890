//! Request ids, which a response repeats exactly as the request wrote them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::util::{
    RawJson,
    json::{as_integer, unquote},
};

/// The id of a request, or a progress token: a string, or an integer of any size.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RequestId(Repr);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    /// The text of an integer that `i64` cannot hold, or would print differently, such as `1.0`.
    Written(Box<str>),
    Text(Box<str>),
}

impl RequestId {
    pub(crate) fn from_json(json: &str) -> Option<Self> {
        Some(Self(match json.parse() {
            Ok(small) if json != "-0" => Repr::Small(small),
            _ if as_integer(json).is_some() => Repr::Written(json.into()),
            _ => Repr::Text(unquote(json)?.into()),
        }))
    }

    /// Returns the number that this crate's client sent, even if the server echoed it as a string.
    #[cfg(feature = "client")]
    pub(crate) fn as_number(&self) -> Option<i64> {
        match &self.0 {
            Repr::Small(id) => Some(*id),
            Repr::Written(id) | Repr::Text(id) => as_integer(id)?.parse().ok(),
        }
    }
}

impl From<i64> for RequestId {
    fn from(id: i64) -> Self {
        Self(Repr::Small(id))
    }
}

impl From<&str> for RequestId {
    fn from(id: &str) -> Self {
        Self(Repr::Text(id.into()))
    }
}

impl From<String> for RequestId {
    fn from(id: String) -> Self {
        Self(Repr::Text(id.into()))
    }
}

/// Writes the digits or the string, without quotes.
impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small(id) => id.fmt(f),
            Repr::Written(id) | Repr::Text(id) => id.fmt(f),
        }
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Repr::Small(id) => id.serialize(serializer),
            Repr::Text(id) => id.serialize(serializer),
            Repr::Written(id) => serde_json::from_str::<&RawValue>(id)
                .map_err(ser::Error::custom)?
                .serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for RequestId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(RawJson::deserialize(deserializer)?.as_str())
            .ok_or_else(|| de::Error::custom("expected a string or an integer"))
    }
}

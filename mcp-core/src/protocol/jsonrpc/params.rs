//! The `params` of a message, split at the top level only.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};

use super::RpcError;
use crate::util::{
    RawJson,
    json::{Cursor, reason, replace_lone_surrogates, unquote, write_text},
};

/// The parameters of a request or notification. Each member stays text until it is asked for.
#[derive(Clone, Default, PartialEq)]
pub struct Params(Vec<(Cow<'static, str>, RawJson)>);

impl Params {
    /// Serializes `params`. `()` has no members.
    ///
    /// # Errors
    ///
    /// If `params` does not serialize as an object.
    pub fn new(params: &impl Serialize) -> serde_json::Result<Self> {
        let json = RawJson::new(params)?;
        Self::split(&replace_lone_surrogates(json.as_str()))
            .ok_or_else(|| serde::ser::Error::custom("expected an object"))
    }

    /// Serializes one of this crate's parameter types, which are all objects.
    pub(crate) fn of(params: &impl Serialize) -> Self {
        Self::new(params).unwrap_or_default()
    }

    /// Splits `json` into its members, if it is an object or null.
    pub(crate) fn split(json: &str) -> Option<Self> {
        Self::read(&mut Cursor(json))
    }

    pub(super) fn read(json: &mut Cursor<'_>) -> Option<Self> {
        let mut members = Vec::new();
        if json.peek()? != b'{' {
            return (json.value()? == "null").then(Self::default);
        }
        json.object(|key, rest| {
            members.push((key.into_owned().into(), RawJson(rest.value()?.into())));
            Some(())
        })?;
        Some(Self(members))
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (key, value)) in self.0.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_text(out, key);
            out.push(b':');
            value.write(out);
        }
        out.push(b'}');
    }

    /// Joins the members as they are. `Serialize` would validate each of them again.
    #[cfg(feature = "client")]
    pub(crate) fn to_json(&self) -> RawJson {
        let length = |(key, value): &(Cow<'_, str>, RawJson)| key.len() + value.as_str().len() + 4;
        let mut json = Vec::with_capacity(2 + self.0.iter().map(length).sum::<usize>());
        self.write(&mut json);
        RawJson::written(json)
    }

    /// Returns one member's JSON text. `null` counts as absent.
    pub fn raw(&self, key: &str) -> Option<&RawJson> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == key)?;
        (value.as_str() != "null").then_some(value)
    }

    /// Decodes one member, if it is there.
    ///
    /// # Errors
    ///
    /// -32602, with the member's name, if it does not fit `T`.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Option<T>, RpcError> {
        self.raw(key).map(RawJson::parse).transpose().map_err(|error| invalid(key, &reason(&error)))
    }

    /// Decodes one member that must be there.
    ///
    /// # Errors
    ///
    /// -32602, with the member's name, if it is missing or does not fit `T`.
    pub fn require<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<T, RpcError> {
        self.get(key)?
            .ok_or_else(|| RpcError::invalid_params(format!("`params.{key}` is missing.")))
    }

    /// Returns a required string member, borrowed unless it has escapes.
    pub(crate) fn text(&self, key: &str) -> Result<Cow<'_, str>, RpcError> {
        let text = self.raw(key).and_then(|json| unquote(json.as_str()));
        text.map_or_else(|| self.require(key).map(Cow::Owned), Ok)
    }

    /// Decodes all members as one type.
    ///
    /// # Errors
    ///
    /// -32602, if they do not fit `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        RawJson::of(self).parse().map_err(|error| {
            RpcError::invalid_params(format!("Invalid `params`: {}.", reason(&error)))
        })
    }

    /// Sets one member.
    pub fn insert(&mut self, key: impl Into<Cow<'static, str>>, value: impl Into<RawJson>) {
        let key = key.into();
        self.remove(&key);
        self.0.push((key, value.into()));
    }

    /// Removes one member, and returns it. `null` counts as absent.
    pub fn remove(&mut self, key: &str) -> Option<RawJson> {
        let (_, value) = self.0.remove(self.0.iter().rposition(|(name, _)| name == key)?);
        self.0.retain(|(name, _)| name != key);
        (value.as_str() != "null").then_some(value)
    }

    /// Returns true if there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn invalid(key: &str, cause: &str) -> RpcError {
    RpcError::invalid_params(format!("Invalid `params.{key}`: {cause}."))
}

impl Serialize for Params {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// Shows only the names: the values may be secrets.
impl fmt::Debug for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|(key, _)| key)).finish()
    }
}

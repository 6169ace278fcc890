//! The capabilities that clients and servers declare. Malformed and unknown entries are preserved.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::util::Object;

macro_rules! capabilities {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Object);

        impl $name {
            /// Returns the value at `path`, such as `["sampling", "tools"]`.
            pub fn get(&self, path: &[&str]) -> Option<&Value> {
                let (first, rest) = path.split_first()?;
                rest.iter().try_fold(self.0.get(*first)?, |value, key| value.as_object()?.get(*key))
            }

            /// Returns true if the value at `path` is an object or `true`.
            pub fn has(&self, path: &[&str]) -> bool {
                matches!(self.get(path), Some(Value::Object(_) | Value::Bool(true)))
            }

            /// Sets the value at `path`, and creates the objects that lead to it.
            #[must_use]
            pub fn with(mut self, path: &[&str], value: impl Into<Value>) -> Self {
                insert(&mut self.0, path, value.into());
                self
            }

            /// Returns the capabilities as the JSON object that is sent.
            pub fn as_object(&self) -> &Object {
                &self.0
            }

            /// Returns that JSON object mutably.
            pub fn as_object_mut(&mut self) -> &mut Object {
                &mut self.0
            }
        }

        impl From<Object> for $name {
            fn from(entries: Object) -> Self {
                Self(entries)
            }
        }
    )*};
}

capabilities! {
    /// The capabilities that a client declares. The default has none.
    ClientCapabilities
    /// The capabilities that a server declares. The default has none.
    ServerCapabilities
}

fn insert(object: &mut Object, path: &[&str], value: Value) {
    match path {
        [] => {}
        [key] => drop(object.insert(key.to_string(), value)),
        [key, rest @ ..] => {
            let known = object.get_mut(*key).and_then(Value::as_object_mut);
            let mut inner = known.map(std::mem::take).unwrap_or_default();
            insert(&mut inner, rest, value);
            object.insert(key.to_string(), inner.into());
        }
    }
}

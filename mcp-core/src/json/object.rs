//! Reading and building JSON objects in code that is not hot.
//!
//! serde_json inlines a search of the whole tree into each use of a `Map`, and `json!` serializes
//! its values again. The code for schemas has hundreds of both.

use serde_json::Value;

/// A JSON object.
pub type Object = serde_json::Map<String, Value>;

pub(crate) trait ObjectExt {
    fn at(&self, key: &str) -> Option<&Value>;
    fn at_mut(&mut self, key: &str) -> Option<&mut Value>;
    fn set(&mut self, key: &str, value: Value);
    fn unset(&mut self, key: &str) -> Option<Value>;

    #[inline(never)]
    fn has(&self, key: &str) -> bool {
        self.at(key).is_some()
    }

    fn set_if_absent(&mut self, key: &str, value: Value) {
        if !self.has(key) {
            self.set(key, value);
        }
    }
}

impl ObjectExt for Object {
    #[inline(never)]
    fn at(&self, key: &str) -> Option<&Value> {
        self.get(key)
    }

    #[inline(never)]
    fn at_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.get_mut(key)
    }

    #[inline(never)]
    fn set(&mut self, key: &str, value: Value) {
        self.insert(key.to_owned(), value);
    }

    #[inline(never)]
    fn unset(&mut self, key: &str) -> Option<Value> {
        self.shift_remove(key)
    }
}

/// `value` as JSON. Its `Display` would put a second serializer into every server.
pub(crate) fn shown(value: &Value) -> String {
    super::RawJson::of(value).0.into()
}

/// An object with one member.
#[inline(never)]
pub(crate) fn one_member(key: &str, value: Value) -> Value {
    let mut object = Object::new();
    object.set(key, value);
    object.into()
}

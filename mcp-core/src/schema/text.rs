//! A schema that is kept as text.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

/// As a tree a schema takes about ten times the memory, and most tools of a large server are
/// never called.
#[derive(Debug, Clone)]
pub(crate) struct SchemaText(Arc<str>);

impl SchemaText {
    pub fn of(schema: &Value) -> Self {
        Self(schema.to_string().into())
    }

    pub fn tree(&self) -> Value {
        let mut parser = serde_json::Deserializer::from_str(&self.0);
        parser.disable_recursion_limit();
        Value::deserialize(&mut parser).expect("it was written from a tree")
    }
}

//! Checks a flattened `Option`, which serde would turn into `None` on any error in its fields.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::schema::REQUIRES;

/// Replaces a flattened `Option<T>` in a schema, to record that its fields go together.
#[derive(Debug)]
pub struct AllOrNone<T>(T);

#[derive(JsonSchema)]
struct Flattened<T> {
    #[serde(flatten)]
    _fields: Option<T>,
}

impl<T: JsonSchema> JsonSchema for AllOrNone<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut optional = Flattened::<T>::json_schema(generator);
        let whole = T::json_schema(generator);
        add_requirements(&mut optional, &whole);
        // Flattening drops these keywords, but `Input::spread` reads them before that.
        for keyword in ["additionalProperties", "unevaluatedProperties"] {
            if whole.get(keyword) == Some(&Value::Bool(false)) {
                optional.insert(keyword.to_owned(), false.into());
            }
        }
        optional
    }
}

fn add_requirements(optional: &mut Schema, whole: &Schema) {
    let Some(Value::Array(required)) = whole.get("required") else { return };
    let Some(Value::Object(fields)) = optional.get_mut("properties") else { return };
    for (name, field) in fields {
        let others: Vec<Value> = required.iter().filter(|other| *other != name).cloned().collect();
        if !others.is_empty()
            && let Ok(field) = <&mut Schema>::try_from(field)
        {
            field.insert(REQUIRES.to_owned(), others.into());
        }
    }
}

/// Reads a flattened `Option<T>`. It is `None` if its fields are absent, but not if one is wrong.
///
/// # Errors
///
/// Returns the errors of `T`, except those for absent fields.
pub fn all_or_none<'de, D, T>(fields: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    match T::deserialize(fields) {
        Err(error) if is_for_absence(&error.to_string()) => Ok(None),
        result => result.map(Some),
    }
}

/// Recognizes absent fields of a struct or enum by the message, since serde errors have no kind.
fn is_for_absence(error: &str) -> bool {
    let starts = ["missing field", "no variant of enum", "data did not match any variant"];
    starts.iter().any(|start| error.starts_with(start))
}

//! JSON Schemas derived from Rust types.
//!
//! Each type has two: the exact one from `schemars`, which arguments are checked against, and a
//! published one, rewritten until every host accepts it.

mod alternatives;
pub(crate) mod arguments;
mod describe;
mod mend;
mod mirror;
pub(crate) mod pattern;
mod publish;
pub(crate) mod quirks;
mod root;

pub(crate) use self::mirror::Mirror;
pub use self::{
    arguments::{Arguments, Patch},
    quirks::Warning,
};
pub(crate) use crate::util::json::schema::{
    all_schemas, has_type, is_required, listed, named, text, visit_schemas,
};
pub(crate) use alternatives::alternatives;
pub(crate) use describe::{append, bounds, quoted_list, required_keys};
pub(crate) use mend::{COMMON_FORMATS, NUMBER_KEYWORDS, is_inexact_in_javascript};
pub(crate) use publish::{is_untyped, publish_input, publish_output};

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::{Contract, SchemaSettings},
};
use serde_json::Value;

use crate::util::Object;

/// What the keywords below start with. They are never published.
const PRIVATE: &str = "x-tenon-";
/// Marks a field where `null` is a value of its own.
pub(crate) const KEEPS_NULL: &str = "x-tenon-keeps-null";
/// The other names that serde accepts for a field or variant.
pub(crate) const ALIASES: &str = "x-tenon-aliases";
/// The fields that have to be there if this one is, since all are one flattened `Option`.
pub(crate) const REQUIRES: &str = "x-tenon-requires";
/// Marks a length that comes from an attribute, and that the Rust type does not enforce.
pub(crate) const UNKNOWN_TO_SERDE: &str = "x-tenon-unknown-to-serde";
/// Marks a field with a `serialize_with`, which may write anything.
const OWN_SERIALIZER: &str = "x-tenon-own-serializer";

/// The schema of what `T` deserializes from.
pub fn exact_input<T: JsonSchema + ?Sized>() -> Value {
    tidy(generator(Contract::Deserialize).into_root_schema_for::<T>())
}

/// The schema of what `T` serializes to.
pub(crate) fn exact_output<T: JsonSchema + ?Sized>() -> Value {
    let mut schema = tidy(generator(Contract::Serialize).into_root_schema_for::<T>());
    visit_schemas(&mut schema, &mut any_from_own_serializer);
    schema
}

fn any_from_own_serializer(schema: &mut Object) {
    if schema.contains_key(OWN_SERIALIZER) {
        schema.retain(|keyword, _| matches!(keyword.as_str(), "title" | "description" | "$defs"));
    }
}

fn generator(contract: Contract) -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12();
    (settings.contract, settings.inline_subschemas, settings.meta_schema) = (contract, true, None);
    settings.into_generator()
}

fn tidy(schema: Schema) -> Value {
    let mut schema = schema.to_value();
    schema.as_object_mut().map(|root| root.shift_remove("title"));
    visit_schemas(&mut schema, &mut floats_as_written);
    schema
}

/// `0.7_f32` becomes 0.699999988079071 in a `Value`, which as a maximum would refuse 0.7.
fn floats_as_written(schema: &mut Object) {
    if text(schema, "format") != Some("float") {
        return;
    }
    for value in schema.values_mut().filter(|value| value.is_f64()) {
        let single = value.as_f64().filter(|wide| f64::from(*wide as f32) == *wide);
        if let Some(short) =
            single.and_then(|wide| serde_json::from_str::<f64>(&(wide as f32).to_string()).ok())
        {
            *value = short.into();
        }
    }
}

/// The one number that a schema's `not` rules out, as that of `NonZeroI32` does.
pub(crate) fn excluded_number(schema: &Object) -> Option<&Value> {
    let not = schema.get("not")?.as_object().filter(|not| not.len() == 1)?;
    match (not.get("const"), listed(not, "enum")) {
        (Some(value), _) | (None, [value]) => value.is_number().then_some(value),
        _ => None,
    }
}

/// The range of the Rust number type that `schemars` names in `format`.
pub(crate) fn natural_range(schema: &Object) -> Option<(Value, Value)> {
    fn range<N: Into<Value>>(min: N, max: N) -> Option<(Value, Value)> {
        Some((min.into(), max.into()))
    }
    match text(schema, "format")? {
        "int8" => range(i8::MIN, i8::MAX),
        "int16" => range(i16::MIN, i16::MAX),
        "int32" => range(i32::MIN, i32::MAX),
        "int64" | "int" => range(i64::MIN, i64::MAX),
        "uint8" => range(u8::MIN, u8::MAX),
        "uint16" => range(u16::MIN, u16::MAX),
        "uint32" => range(u32::MIN, u32::MAX),
        "uint64" | "uint" => range(u64::MIN, u64::MAX),
        "float" => range(f32::MIN, f32::MAX),
        _ => None,
    }
}

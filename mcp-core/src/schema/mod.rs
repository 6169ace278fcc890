//! Derives JSON Schemas from Rust types, publishes them, and checks values against them.
//!
//! Each type has two schemas. The *exact* one comes from `schemars`, and arguments are checked
//! against it. The *published* one is a rewrite of it that every host accepts.

mod alternatives;
pub(crate) mod arguments;
mod describe;
mod mirror;
mod pattern;
mod portable;
mod publish;
pub(crate) mod quirks;
mod root;
mod rustdoc;
mod text;

pub use self::{
    arguments::{Arguments, Patch},
    quirks::Warning,
};
pub(crate) use self::{mirror::Mirror, text::SchemaText};
pub(crate) use crate::util::json::schema::{
    all_schemas, has_type, is_required, listed, named, text, visit_schemas,
};
pub(crate) use alternatives::alternatives;
pub(crate) use describe::{append, bounds, quoted_list, required_keys};
pub(crate) use portable::{COMMON_FORMATS, NUMBER_KEYWORDS, is_inexact_in_javascript};
pub(crate) use publish::{is_untyped, publish_input, publish_output};
pub(crate) use rustdoc::without_rustdoc;

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::{Contract, SchemaSettings},
};
use serde_json::Value;

use crate::util::Object;

/// The prefix of Tenon's own keywords, below. They are removed from published schemas.
const PRIVATE_PREFIX: &str = "x-tenon-";
/// Marks a field for which `null` is a value, and does not mean that the field is absent.
pub(crate) const KEEPS_NULL: &str = "x-tenon-keeps-null";
/// Lists the other names that serde accepts for a field or variant.
pub(crate) const ALIASES: &str = "x-tenon-aliases";
/// Lists the fields that must accompany this one, since they form one flattened `Option`.
pub(crate) const REQUIRES: &str = "x-tenon-requires";
/// Marks a length that comes from an attribute, and that the Rust type does not enforce.
pub(crate) const UNKNOWN_TO_SERDE: &str = "x-tenon-unknown-to-serde";
/// Marks a string that holds an integer, from `#[arg(as_string)]`.
pub(crate) const DIGITS: &str = "x-tenon-digits";
/// Marks a field with a `serialize_with`, which may write anything.
const OWN_SERIALIZER: &str = "x-tenon-own-serializer";

/// Returns the exact schema of the JSON that `T` deserializes from.
pub fn exact_input<T: JsonSchema + ?Sized>() -> Value {
    normalize(generator(Contract::Deserialize).into_root_schema_for::<T>())
}

/// Returns the exact schema of the JSON that `T` serializes to.
pub(crate) fn exact_output<T: JsonSchema + ?Sized>() -> Value {
    let mut schema = normalize(generator(Contract::Serialize).into_root_schema_for::<T>());
    visit_schemas(&mut schema, &mut allow_any_from_own_serializer);
    schema
}

fn allow_any_from_own_serializer(schema: &mut Object) {
    if schema.contains_key(OWN_SERIALIZER) {
        schema.retain(|keyword, _| matches!(keyword.as_str(), "title" | "description" | "$defs"));
    }
}

fn generator(contract: Contract) -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12();
    settings.contract = contract;
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator()
}

fn normalize(schema: Schema) -> Value {
    let mut schema = schema.to_value();
    if let Value::Object(root) = &mut schema {
        root.shift_remove("title");
    }
    visit_schemas(&mut schema, &mut shorten_floats);
    visit_schemas(&mut schema, &mut clean_description);
    schema
}

fn clean_description(schema: &mut Object) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = without_rustdoc(description);
    }
}

/// Undoes the widening of an `f32`: as a maximum, 0.699999988079071 would refuse 0.7.
fn shorten_floats(schema: &mut Object) {
    if text(schema, "format") != Some("float") {
        return;
    }
    for value in schema.values_mut().filter(|value| value.is_f64()) {
        if let Some(wide) = value.as_f64().filter(|wide| f64::from(*wide as f32) == *wide)
            && let Ok(short) = serde_json::from_str::<f64>(&(wide as f32).to_string())
        {
            *value = short.into();
        }
    }
}

/// Returns the single number that the schema's `not` excludes, such as 0 for a `NonZeroI32`.
pub(crate) fn excluded_number(schema: &Object) -> Option<&Value> {
    let not = schema.get("not")?.as_object().filter(|not| not.len() == 1)?;
    match (not.get("const"), listed(not, "enum")) {
        (Some(value), _) | (None, [value]) => value.is_number().then_some(value),
        _ => None,
    }
}

/// Returns the range of the Rust number type that `schemars` names in `format`.
pub(crate) fn rust_type_range(schema: &Object) -> Option<(Value, Value)> {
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

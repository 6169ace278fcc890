//! JSON Schemas derived from Rust types.
//!
//! Each type has two: the exact one from `schemars`, which arguments are checked against, and a
//! published one, rewritten until every host accepts it.

mod alternatives;
mod describe;
mod mend;
pub(crate) mod pattern;
mod publish;
mod root;

pub(crate) use alternatives::{alternatives, by_type};
pub(crate) use describe::{append, bounds, quoted_list, required_keys};
pub(crate) use mend::{COMMON_FORMATS, NUMBER_KEYWORDS, is_inexact_in_javascript};
pub(crate) use publish::{is_untyped, publish_basic, publish_input, publish_output};

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::{Contract, SchemaSettings},
};
use serde_json::Value;

use crate::Object;
use crate::json::ObjectExt;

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

/// The same for a `T` that is not recursive, without the code for references.
pub fn basic_input<T: JsonSchema>() -> Value {
    tidy(T::json_schema(&mut generator(Contract::Deserialize)))
}

/// The schema of what `T` serializes to.
pub(crate) fn exact_output<T: JsonSchema + ?Sized>() -> Value {
    let mut schema = tidy(generator(Contract::Serialize).into_root_schema_for::<T>());
    visit_schemas(&mut schema, &mut any_from_own_serializer);
    schema
}

fn any_from_own_serializer(schema: &mut Object) {
    if schema.has(OWN_SERIALIZER) {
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
    schema.as_object_mut().map(|root| root.unset("title"));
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

/// How a keyword's value holds schemas.
enum Holds {
    ByName,
    InOrder,
    One,
}

fn holds(keyword: &str, value: &Value) -> Option<Holds> {
    match keyword {
        "properties" | "patternProperties" | "$defs" | "definitions" => Some(Holds::ByName),
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => Some(Holds::InOrder),
        "items" if value.is_array() => Some(Holds::InOrder),
        "items" | "additionalProperties" | "unevaluatedProperties" | "not" => Some(Holds::One),
        _ => None,
    }
}

/// The schemas directly inside `schema`.
fn subschemas(schema: &mut Object) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema {
        match (holds(keyword, value), value) {
            (Some(Holds::ByName), Value::Object(named)) => found.extend(named.values_mut()),
            (Some(Holds::InOrder), Value::Array(listed)) => found.extend(listed),
            (Some(Holds::One), one) => found.push(one),
            _ => {}
        }
    }
    found
}

/// `schema` and every schema inside it, as far as they are objects.
pub(crate) fn all_schemas(schema: &Value) -> Vec<&Object> {
    let Value::Object(schema) = schema else { return Vec::new() };
    let mut found = vec![schema];
    for (keyword, value) in schema {
        match (holds(keyword, value), value) {
            (Some(Holds::ByName), Value::Object(named)) => {
                found.extend(named.values().flat_map(all_schemas))
            }
            (Some(Holds::InOrder), Value::Array(listed)) => {
                found.extend(listed.iter().flat_map(all_schemas))
            }
            (Some(Holds::One), one) => found.extend(all_schemas(one)),
            _ => {}
        }
    }
    found
}

/// Calls `visit` on every schema that is an object, the innermost first.
pub(crate) fn visit_schemas(schema: &mut Value, visit: &mut dyn FnMut(&mut Object)) {
    if let Value::Object(schema) = schema {
        for inner in subschemas(schema) {
            visit_schemas(inner, visit);
        }
        visit(schema);
    }
}

/// The items of an array keyword, or none.
#[inline(never)]
pub(crate) fn listed<'a>(schema: &'a Object, keyword: &str) -> &'a [Value] {
    schema.at(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The members of an object keyword, or none.
pub(crate) fn named<'a>(
    schema: &'a Object,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.at(keyword).and_then(Value::as_object).into_iter().flatten()
}

/// The first of each value, in order.
pub(crate) fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

#[inline(never)]
pub(crate) fn is_required(schema: &Object, name: &str) -> bool {
    listed(schema, "required").iter().any(|required| required == name)
}

#[inline(never)]
pub(crate) fn text<'a>(schema: &'a Object, keyword: &str) -> Option<&'a str> {
    schema.at(keyword)?.as_str()
}

/// Whether `kind` is the schema's `type`, or one of them.
pub(crate) fn has_type(schema: &Object, kind: &str) -> bool {
    text(schema, "type") == Some(kind) || listed(schema, "type").iter().any(|listed| listed == kind)
}

/// The one number that a schema's `not` rules out, as that of `NonZeroI32` does.
pub(crate) fn excluded_number(schema: &Object) -> Option<&Value> {
    let not = schema.at("not")?.as_object().filter(|not| not.len() == 1)?;
    match (not.at("const"), listed(not, "enum")) {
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

//! Takes a schema apart into alternatives, each of one type and without combinators.

use std::{collections::BTreeSet, ptr};

use serde_json::Value;

const MOST_SHAPES: usize = 2048;
const DEEPEST: usize = 64;
/// `number` covers `integer`.
const TYPES: [&str; 6] = ["object", "array", "string", "number", "boolean", "null"];

/// The values of one type that fit all of `parts`.
#[derive(Clone)]
pub(super) struct Shape<'a> {
    pub kind: &'a str,
    /// The only values, if the schema lists them.
    pub values: Option<Vec<&'a Value>>,
    parts: Vec<&'a Value>,
}

/// The schema has too many alternatives, or a reference that cannot be followed.
pub(super) struct TooComplex;

/// Returns the shapes of the values that fit all of `schemas`. `oneOf` is read as `anyOf`.
pub(super) fn shapes<'a>(
    root: &'a Value,
    schemas: &[&'a Value],
) -> Result<Vec<Shape<'a>>, TooComplex> {
    let mut shapes = TYPES.map(|kind| Shape { kind, values: None, parts: Vec::new() }).to_vec();
    let mut budget = MOST_SHAPES * DEEPEST;
    for schema in schemas {
        shapes = restrict(shapes, root, schema, 0, &mut budget)?;
    }
    Ok(shapes)
}

fn restrict<'a>(
    shapes: Vec<Shape<'a>>,
    root: &'a Value,
    schema: &'a Value,
    depth: usize,
    budget: &mut usize,
) -> Result<Vec<Shape<'a>>, TooComplex> {
    *budget = budget.checked_sub(1 + shapes.len()).ok_or(TooComplex)?;
    if depth > DEEPEST || shapes.len() > MOST_SHAPES {
        return Err(TooComplex);
    }
    let mut shapes: Vec<_> = shapes.into_iter().filter_map(|shape| shape.and(schema)).collect();
    if let Some(reference) = schema["$ref"].as_str() {
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        shapes = restrict(shapes, root, target.ok_or(TooComplex)?, depth + 1, budget)?;
    }
    for part in schema["allOf"].as_array().into_iter().flatten() {
        shapes = restrict(shapes, root, part, depth + 1, budget)?;
    }
    for choices in ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()) {
        let mut all = Vec::new();
        for choice in choices {
            all.extend(restrict(shapes.clone(), root, choice, depth + 1, budget)?);
        }
        shapes = all;
    }
    Ok(shapes)
}

pub(super) fn is_of(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(_) if kind == "integer" => value.as_f64().is_some_and(|it| it.fract() == 0.0),
        Value::Number(_) => kind == "number",
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

/// To JSON Schema, 1 and 1.0 are the same.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    one == other
        || (one.is_f64() != other.is_f64() && one.is_number() && one.as_f64() == other.as_f64())
}

impl<'a> Shape<'a> {
    /// Adds `schema`'s own keywords. Returns `None` if no value is left.
    fn and(mut self, schema: &'a Value) -> Option<Self> {
        if *schema == false {
            return None;
        }
        if let Some(types) = schema.get("type") {
            let types = types.as_array().map_or(std::slice::from_ref(types), |all| all);
            let has = |kind: &str| types.iter().any(|listed| listed == kind);
            self.kind = match self.kind {
                kind if has(kind) => kind,
                "number" if has("integer") => "integer",
                "integer" if has("number") => "integer",
                "null" if schema["nullable"] == true => "null",
                _ => return None,
            };
        }
        let constant = schema.get("const").map(std::slice::from_ref);
        for listed in schema["enum"].as_array().map(Vec::as_slice).into_iter().chain(constant) {
            let values = self.values.get_or_insert_with(|| listed.iter().collect());
            values
                .retain(|value| listed.iter().any(|it| ptr::eq(it, *value) || is_same(it, value)));
        }
        if let Some(values) = &mut self.values {
            values.retain(|value| is_of(value, self.kind));
            values.first()?;
        }
        self.parts.push(schema);
        Some(self)
    }

    /// Returns the value of `keyword` in each part that has it.
    pub fn all(&self, keyword: &str) -> Vec<&'a Value> {
        self.parts.iter().filter_map(|part| part.get(keyword)).collect()
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        let lists = self.all("required").into_iter().filter_map(Value::as_array);
        lists.flatten().filter_map(Value::as_str).collect()
    }

    pub fn property_names(&self) -> BTreeSet<&'a str> {
        let lists = self.all("properties").into_iter().filter_map(Value::as_object);
        lists.flat_map(|properties| properties.keys()).map(String::as_str).collect()
    }

    /// Returns the schemas that the property `name` has to fit.
    pub fn property(&self, name: &str) -> Vec<&'a Value> {
        let of_part = |part: &&'a Value| {
            part["properties"].get(name).or_else(|| part.get("additionalProperties"))
        };
        self.parts.iter().filter_map(of_part).collect()
    }

    /// Returns how many leading items have a schema of their own.
    pub fn tuple_length(&self) -> usize {
        self.parts.iter().map(|part| tuple(part).0.len()).max().unwrap_or(0)
    }

    /// Returns the schemas that the item at `index` has to fit.
    pub fn item(&self, index: usize) -> Vec<&'a Value> {
        let parts = self.parts.iter().map(|part| tuple(part));
        parts.filter_map(|(leading, rest)| leading.get(index).or(rest)).collect()
    }
}

/// Returns the schemas of the leading items and of the rest, in either dialect's keywords.
fn tuple(schema: &Value) -> (&[Value], Option<&Value>) {
    match schema.get("items") {
        Some(Value::Array(leading)) => (leading, schema.get("additionalItems")),
        rest => (schema["prefixItems"].as_array().map_or(&[], |all| all), rest),
    }
}

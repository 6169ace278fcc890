//! Reads a Schema Object of either version into a [`Schema`].

use serde_json::Value;

use super::{KEYWORDS, Schema};
use crate::{
    Result,
    document::{Document, entries, items, text},
};

const KINDS: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
/// A schema that is too large is read again, with fewer levels of its members.
const DEPTHS: [usize; 6] = [10, 6, 4, 3, 2, 1];
/// How much one attempt may write and copy, in bytes of JSON.
const BUDGET: usize = 128 << 10;
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Response,
}

pub struct Reader<'a> {
    document: &'a Document,
    direction: Direction,
    /// The references that are being read.
    open: Vec<&'a str>,
    nesting: usize,
    budget: usize,
}

enum Stop {
    TooLarge,
    Fault(String),
}

impl<'a> Reader<'a> {
    pub fn read(document: &'a Document, schema: &'a Value, direction: Direction) -> Result<Schema> {
        for depth in DEPTHS {
            let mut reader =
                Self { document, direction, open: Vec::new(), nesting: 0, budget: BUDGET };
            match reader.schema(schema, depth) {
                Ok(schema) => return Ok(schema),
                Err(Stop::Fault(cause)) => return Err(cause),
                Err(Stop::TooLarge) => {}
            }
        }
        Err(format!("one of its schemas has over {BUDGET} bytes on its first level"))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.budget = self.budget.checked_sub(bytes).ok_or(Stop::TooLarge)?;
        Ok(())
    }

    /// Reads a schema, and `depth` levels of members and items below it.
    fn schema(&mut self, source: &'a Value, depth: usize) -> Result<Schema, Stop> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Stop::TooLarge);
        }
        let mut schema = self.own_keywords(source);
        self.spend(schema.size())?;
        if let Some(depth) = depth.checked_sub(1) {
            self.add_members(&mut schema, source, depth)?;
        }
        if let Some(reference) = source["$ref"].as_str() {
            let target = self.reference(reference, depth)?;
            schema = self.both(schema, target)?;
        }
        for part in items(&source["allOf"]) {
            let part = self.schema(part, depth)?;
            schema = self.both(schema, part)?;
        }
        let kinds = kinds(source).map(|kind| Schema { kind: Some(kind), ..Schema::default() });
        let mut unions = vec![Vec::from_iter(kinds.filter(|_| schema.kind.is_none()))];
        for keyword in ["oneOf", "anyOf"] {
            let variants = items(&source[keyword]).iter().map(|it| self.variant(it, source, depth));
            unions.push(variants.collect::<Result<_, _>>()?);
        }
        // Variants that only differ in what they require would repeat all members for each.
        let only_requires =
            |it: &Schema| Schema { required: Vec::new(), ..it.clone() } == Schema::default();
        for variants in unions.into_iter().filter(|variants| !variants.iter().all(only_requires)) {
            schema = self.both(schema, Schema::any_of(variants))?;
        }
        self.nesting -= 1;
        Ok(schema)
    }

    /// Combines two schemas, which copies each for every further variant of the other.
    fn both(&mut self, one: Schema, other: Schema) -> Result<Schema, Stop> {
        self.spend(copies(&one, &other))?;
        Ok(one.and(other))
    }

    fn reference(&mut self, reference: &'a str, depth: usize) -> Result<Schema, Stop> {
        let target = self.document.target(reference).map_err(Stop::Fault)?;
        // Several hosts fail on `$ref`, so a cycle ends in words.
        if self.open.contains(&reference) {
            let name = reference.rsplit('/').next().unwrap_or_default();
            let description = Some(format!("Another `{name}`, like the one that holds it."));
            return Ok(Schema { kind: kind(target), description, ..Schema::default() });
        }
        self.open.push(reference);
        let schema = self.schema(target, depth);
        self.open.pop();
        schema
    }

    /// Reads one variant of `union`, with the value that its discriminator has for it.
    fn variant(&mut self, source: &'a Value, union: &Value, depth: usize) -> Result<Schema, Stop> {
        let mut variant = self.schema(source, depth)?;
        let discriminator = &union["discriminator"];
        let tag =
            text(&discriminator["propertyName"]).and_then(|it| variant.properties.get_mut(it));
        if let (Some(tag), Some(reference)) = (tag, source["$ref"].as_str()) {
            let name = reference.rsplit('/').next().unwrap_or_default();
            let mapped =
                entries(&discriminator["mapping"]).find(|(_, to)| *to == reference || *to == name);
            if tag.values.as_ref().is_none_or(|values| values.len() > 1) {
                tag.describe(&format!(
                    "For this variant: {:?}.",
                    mapped.map_or(name, |(value, _)| value)
                ));
            }
        }
        Ok(variant)
    }

    fn add_members(
        &mut self,
        schema: &mut Schema,
        source: &'a Value,
        depth: usize,
    ) -> Result<(), Stop> {
        for (name, property) in entries(&source["properties"]) {
            self.spend(name.len())?;
            schema.properties.insert(name.clone(), self.schema(property, depth)?);
        }
        match &source["additionalProperties"] {
            _ if source["patternProperties"].is_object() => schema.others = Some(Box::default()),
            Value::Bool(false) => schema.is_closed = self.direction == Direction::Request,
            Value::Null => {}
            others => schema.others = Some(self.schema(others, depth)?.into()),
        }
        let rest = Some(&source["items"]).filter(|it| it.is_object());
        let all = items(&source["prefixItems"]).iter().chain(items(&source["items"])).chain(rest);
        let mut all: Vec<_> = all.map(|item| self.schema(item, depth)).collect::<Result<_, _>>()?;
        schema.items =
            if all.len() > 1 { Some(Schema::any_of(all)) } else { all.pop() }.map(Box::new);
        Ok(())
    }

    fn own_keywords(&self, source: &Value) -> Schema {
        let constant = source.get("const").map(std::slice::from_ref);
        let listed = constant.unwrap_or(items(&source["enum"]));
        let values: Vec<_> = listed.iter().filter(|value| !value.is_null()).cloned().collect();
        let is_raw = source["contentMediaType"].as_str().is_some_and(|it| !it.contains("json"))
            && source["contentEncoding"].is_null();
        let hiding = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let mut schema = Schema {
            kind: kind(source),
            is_nullable: source["nullable"] == true
                || items(&source["type"]).contains(&"null".into())
                || values.len() < listed.len(),
            is_binary: source["format"] == "binary" || source["type"] == "file" || is_raw,
            is_hidden: source[hiding] == true,
            description: text(&source["description"]).map(String::from),
            required: items(&source["required"])
                .iter()
                .filter_map(text)
                .map(String::from)
                .collect(),
            default: source.get("default").filter(|default| !default.is_null()).cloned(),
            ..Schema::default()
        };
        if let Some(first) = values.first() {
            // Documents list `1` for a string, or `"true"` for a boolean. The values are what works.
            let shared =
                Some(kind_of(first)).filter(|kind| values.iter().all(|it| kind_of(it) == *kind));
            schema.kind = shared.map(|shared| {
                schema.kind.filter(|it| (*it, shared) == ("number", "integer")).unwrap_or(shared)
            });
            schema.values = Some(values);
        } else if schema.is_binary {
            schema.kind = schema.kind.or(Some("string"));
        }
        add_constraints(&mut schema, source);
        schema
    }
}

/// Estimates the bytes that `one.and(other)` copies, at all levels.
fn copies(one: &Schema, other: &Schema) -> usize {
    let further = |of: &Schema, copied: &Schema| match of.variants.len() {
        0 | 1 => 0,
        count => (count - 1) * copied.size(),
    };
    let pairs = one
        .alternatives()
        .iter()
        .flat_map(|one| other.alternatives().iter().map(move |it| (one, it)));
    let below = pairs.flat_map(|(one, other)| {
        let named = one
            .properties
            .iter()
            .filter_map(|(name, own)| Some((own, other.properties.get(name)?)));
        let unnamed = [(&one.items, &other.items), (&one.others, &other.others)];
        named.chain(
            unnamed.into_iter().filter_map(|(one, other)| one.as_deref().zip(other.as_deref())),
        )
    });
    further(one, other)
        + further(other, one)
        + below.map(|(one, other)| copies(one, other)).sum::<usize>()
}

fn add_constraints(schema: &mut Schema, source: &Value) {
    for keyword in KEYWORDS.iter().flat_map(|(_, keywords)| *keywords) {
        let fits = match *keyword {
            "format" | "pattern" => Value::is_string,
            "uniqueItems" => Value::is_boolean,
            _ => Value::is_number,
        };
        if let Some(value) = source.get(keyword).filter(|value| fits(value)) {
            schema.constraints.insert((*keyword).to_owned(), value.clone());
        }
    }
    // In OpenAPI 3.0 an exclusive bound is a flag beside the inclusive one.
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]
    {
        if source[exclusive] == true
            && let Some(bound) = schema.constraints.shift_remove(inclusive)
        {
            schema.constraints.insert(exclusive.to_owned(), bound);
        }
    }
    if let Some(pattern) = source["pattern"].as_str()
        && regex_lite::Regex::new(pattern).is_err()
    {
        schema.constraints.shift_remove("pattern");
        let own = schema.description.take().map(|own| own + "\n").unwrap_or_default();
        schema.description = Some(format!("{own}Matching `{pattern}`."));
    }
}

/// Returns the types that a schema names, but for `null` in a list.
fn kinds(source: &Value) -> impl Iterator<Item = &'static str> {
    let is_named = |kind: &&str| {
        source["type"] == *kind
            || (*kind != "null" && items(&source["type"]).iter().any(|it| it == kind))
    };
    KINDS.into_iter().filter(is_named)
}

/// Returns a schema's only type. Many leave it out where their other keywords imply it.
fn kind(source: &Value) -> Option<&'static str> {
    match Vec::from_iter(kinds(source))[..] {
        [only] => Some(only),
        [] if source["properties"].is_object() => Some("object"),
        [] if source["additionalProperties"].is_object() => Some("object"),
        [] if source["items"].is_object() => Some("array"),
        _ => None,
    }
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

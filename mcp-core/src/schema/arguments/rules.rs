//! Compiles a schema once into rules, which then check many calls.

use std::{collections::HashMap, ops::RangeInclusive};

use serde_json::Value;

use super::scalar::{NumberRule, StringRule, size_range};
use crate::{
    schema::{
        ALIASES, KEEPS_NULL, REQUIRES, UNKNOWN_TO_SERDE, alternatives, bounds, excluded_number,
        is_required, listed, named, pattern::Pattern, quoted_list, required_keys, text,
    },
    util::{Object, distinct, join},
};

/// Keywords that constrain a value, and that these rules cannot enforce.
const UNSUPPORTED: [&str; 10] = [
    "if",
    "contains",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "unevaluatedItems",
    "additionalItems",
    "$dynamicRef",
    "$recursiveRef",
];
const KINDS: [&str; 6] = ["null", "boolean", "number", "string", "array", "object"];
const MAX_NODES: usize = 100_000;

/// The nodes of one schema. The first is its root, and they refer to each other by index.
#[derive(Debug)]
pub(super) struct Rules {
    pub nodes: Vec<Node>,
    pub origin: Origin,
}

/// The compiled form of one subschema. A value must fit one of its `options`.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub options: Vec<Rule>,
    /// If several options are objects, this has the fields that they have in common.
    pub shared: Option<ObjectRule>,
    pub keeps_null: bool,
    /// The schema constrains nothing, so the value is not even read.
    pub accepts_any: bool,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub kind: Kind,
    /// The only values allowed, from `enum` or `const`.
    pub values: Option<Vec<Value>>,
    /// The aliases of a unit variant, whose name is the only entry of `values`.
    pub aliases: Vec<Value>,
    /// The rule in words, such as "an integer (at least 1)".
    pub expected: String,
}

impl Rule {
    pub fn fields(&self) -> &[Field] {
        match &self.kind {
            Kind::Object(object) => &object.fields,
            _ => &[],
        }
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.fields().iter().any(|field| field.has_name(key))
    }

    pub fn ignores_other_keys(&self) -> bool {
        matches!(self.kind, Kind::Object(ObjectRule { others: OtherKeys::Ignored, .. }))
    }
}

#[derive(Debug)]
pub(super) enum Kind {
    Null,
    Boolean,
    Integer(NumberRule),
    Number(NumberRule),
    String(StringRule),
    Array(ArrayRule),
    Object(ObjectRule),
}

#[derive(Debug)]
pub(super) struct ArrayRule {
    pub size: RangeInclusive<usize>,
    pub unique: bool,
    /// The Rust type is a tuple or an array, whose length serde checks too.
    pub has_fixed_length: bool,
    pub prefix_items: Vec<usize>,
    pub items: usize,
}

#[derive(Debug)]
pub(super) struct ObjectRule {
    pub size: RangeInclusive<usize>,
    pub fields: Vec<Field>,
    pub patterns: Vec<(Pattern, usize)>,
    pub others: OtherKeys,
    /// The allowed keys in words, for error messages.
    pub allowed: String,
}

impl ObjectRule {
    pub fn position(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.has_name(key))
    }

    /// Returns the node that checks the value of an undeclared key, if the schema has one.
    pub fn node_of_other(&self, key: &str) -> Option<usize> {
        let matching = self.patterns.iter().find(|(pattern, _)| pattern.regex.is_match(key));
        match (matching, &self.others) {
            (Some((_, node)), _) | (None, OtherKeys::Checked(node)) => Some(*node),
            (None, _) => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<Value>,
    pub node: usize,
    pub required: bool,
    /// The fields that must be present if this one is.
    pub requires: Vec<String>,
    /// The JSON of the value that is filled in if the field is absent.
    pub default: Option<String>,
    /// The field has one possible value, which tells an enum's variants apart.
    pub is_tag: bool,
}

impl Field {
    pub fn has_name(&self, key: &str) -> bool {
        self.name == key || self.aliases.iter().any(|alias| alias == key)
    }
}

/// How an object treats a key that is not one of its fields.
#[derive(Debug)]
pub(super) enum OtherKeys {
    Ignored,
    Refused,
    Checked(usize),
}

impl Rules {
    /// Compiles `root`. If `origin` must be fully enforced, fails on any unsupported constraint.
    pub fn new(root: &Value, origin: Origin) -> Result<Self, String> {
        let mut compiler = Compiler { root, origin, nodes: Vec::new(), known: HashMap::new() };
        compiler.node(root)?;
        Ok(Self { nodes: compiler.nodes, origin })
    }

    /// Forgets each default that its own field would refuse, so that no handler gets it.
    pub fn drop_invalid_defaults(&mut self) {
        let fields = self.nodes.iter().flat_map(|node| &node.options).flat_map(Rule::fields);
        let defaults = fields.filter_map(|field| Some((field.node, field.default.clone()?)));
        let invalid: Vec<_> = defaults.filter(|(node, json)| !self.allows(*node, json)).collect();
        for rule in self.nodes.iter_mut().flat_map(|node| &mut node.options) {
            let Kind::Object(object) = &mut rule.kind else { continue };
            for Field { node, default, .. } in &mut object.fields {
                default.take_if(|json| invalid.contains(&(*node, json.clone())));
            }
        }
    }

    pub fn has_defaults(&self) -> bool {
        let options = self.nodes.iter().flat_map(|node| &node.options);
        options.flat_map(Rule::fields).any(|field| field.default.is_some())
    }
}

/// Where a schema comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// From a Rust type. Serde will read the value, and picks the first variant that it can.
    Derived,
    Supplied,
    /// Written by hand, and also checked by the `jsonschema` validator.
    Validated,
    /// A tool's `outputSchema`. Nothing is converted, and nothing is refused that it allows.
    Output,
}

impl Origin {
    /// Returns true if the rules must enforce every keyword, since nothing else will.
    fn is_fully_enforced(self) -> bool {
        matches!(self, Self::Derived | Self::Supplied)
    }
}

struct Compiler<'a> {
    root: &'a Value,
    origin: Origin,
    nodes: Vec<Node>,
    /// Each node's index by the text of its schema. This ends the descent into a recursive type.
    known: HashMap<String, usize>,
}

impl Compiler<'_> {
    fn node(&mut self, schema: &Value) -> Result<usize, String> {
        let fresh = self.nodes.len();
        let index = *self.known.entry(schema.to_string()).or_insert(fresh);
        if index != fresh {
            return Ok(index);
        }
        if index > MAX_NODES {
            return Err("the schema is too large".to_owned());
        }
        self.nodes.push(Node::default());
        let alternatives = alternatives(schema, self.root)?;
        if self.origin.is_fully_enforced() {
            check_constraints(&alternatives)?;
        }
        // An author who writes `null` into a schema means it as a value.
        let names_null = self.origin != Origin::Derived
            && alternatives.iter().any(|schema| text(schema, "type") == Some("null"));
        let keeps_null = names_null || schema.get(KEEPS_NULL).is_some();
        let accepts_any = matches!(&alternatives[..], [only] if has_only_annotations(only));
        let mut options = Vec::new();
        for alternative in &alternatives {
            let kinds = text(alternative, "type").map_or(KINDS.to_vec(), |kind| vec![kind]);
            for kind in kinds {
                options.extend(self.rule(alternative, kind)?);
            }
        }
        let shared = shared_fields(&alternatives).map(|shared| self.object(&shared)).transpose()?;
        self.nodes[index] = Node { options, shared, keeps_null, accepts_any };
        Ok(index)
    }

    fn rule(&mut self, schema: &Object, kind: &str) -> Result<Option<Rule>, String> {
        let (noun, compiled) = match kind {
            "null" => ("null", Kind::Null),
            "boolean" => ("true or false", Kind::Boolean),
            "integer" => ("an integer", Kind::Integer(NumberRule::new(schema))),
            "number" => ("a number", Kind::Number(NumberRule::new(schema))),
            "string" => ("a string", Kind::String(StringRule::new(schema, self.origin)?)),
            "array" => ("an array", Kind::Array(self.array(schema)?)),
            "object" => ("an object", Kind::Object(self.object(schema)?)),
            _ => return Err(format!("`{kind}` is not a type")),
        };
        let constant = schema.get("const").map(|value| vec![value.clone()]);
        let mut values = constant.or_else(|| schema.get("enum")?.as_array().cloned());
        let expected = match &mut values {
            None => expectation(noun, &compiled, schema),
            Some(values) => {
                values.retain(|value| compiled.matches(&value.to_string()));
                if values.is_empty() {
                    return Ok(None);
                }
                quoted_list(values)
            }
        };
        let aliases = listed(schema, ALIASES).to_vec();
        Ok(Some(Rule { kind: compiled, values, aliases, expected }))
    }

    fn array(&mut self, schema: &Object) -> Result<ArrayRule, String> {
        let size = size_range(schema, "minItems", "maxItems");
        let prefix_items = listed(schema, "prefixItems").iter().map(|item| self.node(item));
        Ok(ArrayRule {
            has_fixed_length: size.start() == size.end() && !schema.contains_key(UNKNOWN_TO_SERDE),
            size,
            unique: schema.get("uniqueItems") == Some(&Value::Bool(true)),
            prefix_items: prefix_items.collect::<Result<_, _>>()?,
            items: self.node(schema.get("items").unwrap_or(&Value::Bool(true)))?,
        })
    }

    fn object(&mut self, schema: &Object) -> Result<ObjectRule, String> {
        let mut properties =
            schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        for name in listed(schema, "required").iter().filter_map(Value::as_str) {
            properties.entry(name).or_insert(Value::Bool(true));
        }
        let mut fields = Vec::new();
        for (name, mut property) in properties {
            let mut aliases = (property.as_object_mut())
                .and_then(|property| property.shift_remove(ALIASES)?.as_array().cloned())
                .unwrap_or_default();
            let is_tag = property.get("const").is_some();
            // A variant's aliases are further values of its tag, or further names of its only key.
            if is_tag {
                property[ALIASES] = listed(schema, ALIASES).into();
            } else if named(schema, "properties").count() == 1
                && schema.get("additionalProperties") == Some(&Value::Bool(false))
            {
                aliases.extend_from_slice(listed(schema, ALIASES));
            }
            let requires = property[REQUIRES].as_array().into_iter().flatten();
            let default = property.get("default").filter(|_| self.origin != Origin::Output);
            fields.push(Field {
                requires: requires.filter_map(Value::as_str).map(String::from).collect(),
                default: default.filter(|default| !default.is_null()).map(Value::to_string),
                node: self.node(&property).map_err(|cause| format!("in `{name}`, {cause}"))?,
                required: is_required(schema, &name),
                name,
                aliases,
                is_tag,
            });
        }
        let mut patterns = Vec::new();
        for (pattern, property) in named(schema, "patternProperties") {
            patterns.push((Pattern::new(pattern)?, self.node(property)?));
        }
        // A key that this alternative lacks may be evaluated by another one that also fits.
        let unevaluated =
            schema.get("unevaluatedProperties").filter(|_| self.origin.is_fully_enforced());
        let others = match schema.get("additionalProperties").or(unevaluated) {
            None => OtherKeys::Ignored,
            Some(Value::Bool(false)) => OtherKeys::Refused,
            Some(other) => OtherKeys::Checked(self.node(other)?),
        };
        let names = fields.iter().map(|field| format!("`{}`", field.name));
        let matching = patterns.iter().map(|(it, _)| format!("keys matching `{}`", it.source));
        let allowed = names.chain(matching).collect::<Vec<_>>().join(", ");
        Ok(ObjectRule {
            allowed: if allowed.is_empty() { "none".to_owned() } else { allowed },
            size: size_range(schema, "minProperties", "maxProperties"),
            fields,
            patterns,
            others,
        })
    }
}

impl Kind {
    /// Returns true if `json` is of this kind, judging by its first byte.
    pub fn matches(&self, json: &str) -> bool {
        matches!(
            (self, json.as_bytes().first()),
            (Self::Null, Some(b'n'))
                | (Self::Boolean, Some(b't' | b'f'))
                | (Self::Integer(_) | Self::Number(_), Some(b'-' | b'0'..=b'9'))
                | (Self::String(_), Some(b'"'))
                | (Self::Array(_), Some(b'['))
                | (Self::Object(_), Some(b'{'))
        )
    }
}

/// Returns a schema for the fields common to all object variants. It allows any variant's tag.
fn shared_fields(alternatives: &[Object]) -> Option<Object> {
    let variants: Vec<_> =
        alternatives.iter().filter(|schema| text(schema, "type") == Some("object")).collect();
    let [first, _, ..] = variants[..] else { return None };
    let mut properties = Object::new();
    for (name, property) in named(first, "properties") {
        let schemas = variants.iter().map(|variant| variant.get("properties")?.get(name));
        let Some(schemas) = schemas.collect::<Option<Vec<_>>>() else { continue };
        let tags = schemas.iter().map(|form| form.get("const")).collect::<Option<Vec<_>>>();
        let shared = match tags {
            Some(tags) => serde_json::json!({ "enum": distinct(tags) }),
            None if schemas.iter().all(|form| *form == property) => property.clone(),
            None => continue,
        };
        properties.insert(name.to_owned(), shared);
    }
    let is_shared = |name: &&String| variants.iter().all(|variant| is_required(variant, name));
    let mut shared = Object::new();
    shared.insert("required".to_owned(), properties.keys().filter(is_shared).cloned().collect());
    shared.insert("properties".to_owned(), properties.into());
    shared.insert("additionalProperties".to_owned(), true.into());
    Some(shared)
}

fn expectation(noun: &str, kind: &Kind, schema: &Object) -> String {
    let mut phrases = bounds(schema);
    match kind {
        Kind::Null | Kind::Boolean => phrases.clear(),
        Kind::String(_) => phrases.extend(text(schema, "format").map(in_format)),
        Kind::Object(_) if !listed(schema, "required").is_empty() => {
            phrases.push(format!("with {}", join(required_keys(schema), "and")));
        }
        _ => {}
    }
    if phrases.is_empty() { noun.to_owned() } else { format!("{noun} ({})", phrases.join(", ")) }
}

/// Names a format. Models often leave out a part of these, such as the offset, so each has an example.
fn in_format(format: &str) -> String {
    let example = match format {
        "date-time" => "2026-01-31T09:30:00Z",
        "partial-date-time" => "2026-01-31T09:30:00",
        "date" => "2026-01-31",
        "time" => "09:30:00Z",
        "partial-time" => "09:30:00",
        "duration" => "P1DT30M",
        "uuid" => "123e4567-e89b-42d3-a456-426614174000",
        "uri" => "https://example.com/page",
        _ => return format!("in {format} format"),
    };
    format!("in {format} format, such as \"{example}\"")
}

fn has_only_annotations(schema: &Object) -> bool {
    let annotations = ["title", "description", "default", "examples", "deprecated"];
    schema.keys().all(|keyword| annotations.contains(&&**keyword) || keyword.starts_with("x-"))
}

/// Refuses constraints that would never be applied, so that none is silently dropped.
fn check_constraints(alternatives: &[Object]) -> Result<(), String> {
    let used = |keyword: &str| alternatives.iter().any(|schema| schema.contains_key(keyword));
    let negates = |schema: &Object| schema.contains_key("not") && excluded_number(schema).is_none();
    let negation = alternatives.iter().any(negates).then_some("not");
    if let Some(keyword) = UNSUPPORTED.into_iter().find(|keyword| used(keyword)).or(negation) {
        return Err(format!("the keyword `{keyword}` cannot be enforced"));
    }
    let can_be = |kinds: &[&str]| {
        let mut types = alternatives.iter().map(|schema| text(schema, "type"));
        types.any(|kind| kind.is_none_or(|kind| kinds.contains(&kind)))
    };
    let types_of_keywords: [(&[&str], &[&str]); 2] = [
        (&["minimum", "maximum"], &["integer", "number"]),
        (&["minLength", "maxLength", "pattern"], &["string"]),
    ];
    for (keywords, kinds) in types_of_keywords {
        if let Some(keyword) = keywords.iter().find(|keyword| used(keyword) && !can_be(kinds)) {
            return Err(format!("`{keyword}` does not apply to a value of this type"));
        }
    }
    Ok(())
}

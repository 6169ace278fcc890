//! A Schema Object in a plain form: without references, cycles or `allOf`.
//!
//! It keeps what tells a model how to write a value, and never allows less than the original.
//! The API itself checks the rest, such as `not` and `if`.

mod read;

use indexmap::IndexMap;
use mcp_core::Object;
use serde_json::{Value, json};

pub use self::read::{Direction, Reader};

/// The keywords that are kept, with the types that they apply to.
const KEYWORDS: [(&[&str], &[&str]); 4] = [
    (&["string"], &["format", "pattern", "minLength", "maxLength"]),
    (&["integer", "number"], &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
    (&["array"], &["minItems", "maxItems", "uniqueItems"]),
    (&["object"], &["minProperties", "maxProperties"]),
];

#[derive(Clone, Default, PartialEq)]
pub struct Schema {
    pub kind: Option<&'static str>,
    pub is_nullable: bool,
    /// A string that stands for the bytes of a file.
    pub is_binary: bool,
    /// It is `readOnly` in a request, or `writeOnly` in a response.
    pub is_hidden: bool,
    pub description: Option<String>,
    pub properties: IndexMap<String, Schema>,
    pub required: Vec<String>,
    /// The schema of the other members, if the document says that there are any.
    pub others: Option<Box<Schema>>,
    pub items: Option<Box<Schema>>,
    /// The alternatives of `oneOf` or `anyOf`. Each is whole, so beside them only annotations count.
    pub variants: Vec<Schema>,
    default: Option<Value>,
    values: Option<Vec<Value>>,
    is_closed: bool,
    constraints: Object,
}

impl Schema {
    pub fn string() -> Self {
        Self { kind: Some("string"), ..Self::default() }
    }

    pub fn binary() -> Self {
        Self { is_binary: true, ..Self::string() }
    }

    /// Returns its variants, or else itself.
    pub fn alternatives(&self) -> &[Self] {
        if self.variants.is_empty() { std::slice::from_ref(self) } else { &self.variants }
    }

    pub fn visible_properties(&self) -> impl Iterator<Item = (&String, &Self)> {
        self.properties.iter().filter(|(_, property)| !property.is_hidden)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    /// Returns true if the value, or each of its items, is a file.
    pub fn holds_files(&self) -> bool {
        let holds = |it: &Self| it.is_binary || it.items.as_deref().is_some_and(Self::holds_files);
        self.alternatives().iter().any(holds)
    }

    /// Puts `text` first in the description.
    pub fn describe(&mut self, text: &str) {
        self.description = Some(match self.description.take() {
            Some(own) if !text.contains(&own) => format!("{text}\n{own}"),
            _ => text.to_owned(),
        });
    }

    /// Returns a schema for the values that fit any of `variants`.
    pub fn any_of(variants: impl IntoIterator<Item = Self>) -> Self {
        let mut union = Self::default();
        for variant in variants {
            union.is_nullable |= variant.is_nullable || variant.kind == Some("null");
            for alternative in variant.alternatives() {
                if alternative.kind != Some("null") && !union.variants.contains(alternative) {
                    union.variants.push(alternative.clone());
                }
            }
        }
        match union.variants.len() {
            1 => union.variants.remove(0).and_plain(union),
            _ => union,
        }
    }

    /// Returns a schema for the values that fit both. Where they disagree, `self` counts.
    fn and(mut self, mut other: Self) -> Self {
        if self.variants.is_empty() && other.variants.is_empty() {
            return self.and_plain(other);
        }
        let annotations = self.take_annotations().and_plain(other.take_annotations());
        let pairs = self.alternatives().iter().flat_map(|one| {
            let fitting = other.alternatives().iter().filter(|other| one.may_share_values(other));
            fitting.map(|other| other.clone().and_plain(one.clone()))
        });
        let mut union = Self::any_of(pairs);
        Self { variants: std::mem::take(&mut union.variants), ..annotations.and_plain(union) }
    }

    fn take_annotations(&mut self) -> Self {
        Self {
            is_nullable: std::mem::take(&mut self.is_nullable),
            is_hidden: std::mem::take(&mut self.is_hidden),
            description: self.description.take(),
            default: self.default.take(),
            ..Self::default()
        }
    }

    fn may_share_values(&self, other: &Self) -> bool {
        let [one, other] =
            [self, other].map(|it| it.kind.map(|it| it.replace("integer", "number")));
        one.is_none() || other.is_none() || one == other
    }

    fn and_plain(mut self, other: Self) -> Self {
        // Documents combine closed objects, and mean the members of all of them.
        self.is_closed = (self.is_closed && other.properties.is_empty())
            || (other.is_closed && self.properties.is_empty());
        for (name, property) in other.properties {
            let own = self.properties.entry(name).or_default();
            *own = std::mem::take(own).and(property);
        }
        let more: Vec<_> = other.required.into_iter().filter(|it| !self.requires(it)).collect();
        self.required.extend(more);
        for (keyword, value) in other.constraints {
            self.constraints.entry(keyword).or_insert(value);
        }
        let both = |one: Option<Box<Self>>, other: Option<Box<Self>>| match (one, other) {
            (Some(one), Some(other)) => Some(Box::new(one.and(*other))),
            (one, other) => one.or(other),
        };
        Self {
            kind: self.kind.or(other.kind),
            // `nullable` beside an `allOf` is how OpenAPI 3.0 says that a reference may be null.
            is_nullable: self.is_nullable || other.is_nullable,
            is_binary: self.is_binary || other.is_binary,
            is_hidden: self.is_hidden || other.is_hidden,
            description: self.description.or(other.description),
            others: both(self.others, other.others),
            items: both(self.items, other.items),
            default: self.default.or(other.default),
            values: [self.values, other.values].into_iter().flatten().min_by_key(Vec::len),
            ..self
        }
    }

    /// Estimates the bytes of its JSON.
    fn size(&self) -> usize {
        let inner = self.others.iter().chain(&self.items).map(|it| &**it).chain(&self.variants);
        let named = self.properties.iter().map(|(name, schema)| name.len() + schema.size());
        let values =
            self.values.iter().flatten().chain(&self.default).chain(self.constraints.values());
        let texts = self.description.iter().chain(&self.required).map(String::len);
        let values = values.map(|value| value.to_string().len());
        32 + inner.map(Self::size).chain(named).chain(values).chain(texts).sum::<usize>()
    }

    /// Returns the JSON Schema. With `keeps_null`, hosts are shown the `null` of optional members.
    pub fn to_json(&self, keeps_null: bool) -> Value {
        let mut json = match self.variants.is_empty() {
            true => self.plain_json(keeps_null),
            false => {
                let without_null = |it: &Self| Self { is_nullable: false, ..it.clone() };
                let variants = self.variants.iter().map(|it| without_null(it).to_json(keeps_null));
                let null = self.is_nullable.then(|| json!({ "type": "null" }));
                json!({ "anyOf": Value::from_iter(variants.chain(null)) })
            }
        };
        if let Some(description) = &self.description {
            json["description"] = description.as_str().into();
        }
        if let Some(default) = &self.default {
            json["default"] = default.clone();
        }
        if keeps_null && self.is_nullable {
            json["x-tenon-keeps-null"] = true.into();
        }
        json
    }

    fn plain_json(&self, keeps_null: bool) -> Value {
        let mut json = json!({});
        if let Some(kind) = self.kind {
            let is_both = self.is_nullable && kind != "null";
            json["type"] = if is_both { json!([kind, "null"]) } else { json!(kind) };
        }
        if let Some(values) = &self.values {
            let null = self.is_nullable.then_some(Value::Null);
            json["enum"] = values.iter().cloned().chain(null).collect();
        }
        let applying =
            KEYWORDS.iter().filter(|(kinds, _)| kinds.contains(&self.kind.unwrap_or("")));
        for keyword in applying.flat_map(|(_, keywords)| *keywords).filter(|_| !self.is_binary) {
            if let Some(value) = self.constraints.get(*keyword) {
                json[keyword] = value.clone();
            }
        }
        if let Some(items) = self.items.as_ref().filter(|_| self.kind == Some("array")) {
            json["items"] = items.to_json(keeps_null);
        }
        if self.kind == Some("object") {
            let visible = || self.visible_properties();
            if visible().next().is_some() {
                json["properties"] =
                    visible().map(|(name, it)| (name, it.to_json(keeps_null))).collect();
            }
            let required = visible().map(|(name, _)| name.as_str()).filter(|it| self.requires(it));
            if let required @ [_, ..] = &Vec::from_iter(required)[..] {
                json["required"] = required.into();
            }
            match &self.others {
                Some(others) if **others == Self::default() => {
                    json["additionalProperties"] = true.into()
                }
                Some(others) => json["additionalProperties"] = others.to_json(keeps_null),
                None if self.is_closed => json["additionalProperties"] = false.into(),
                None => {}
            }
        }
        json
    }
}

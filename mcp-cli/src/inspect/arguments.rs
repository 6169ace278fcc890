//! Turns the words of a command line into a call's arguments.
//!
//! JSON goes to the server as it was typed, so that no number is rounded.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use mcp_core::{RawJson, client::Client};
use serde_json::Value;

use crate::mistake;

pub enum Arguments {
    Json(RawJson),
    /// Each key with its values, in order.
    Pairs(BTreeMap<String, Vec<String>>),
}

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Self> {
        if let [json] = words
            && json.trim_start().starts_with(['{', '['])
        {
            let fault = |cause: &dyn std::fmt::Display| {
                mistake(format!(
                    r#"the arguments are not a JSON object such as '{{"a": 1}}': {cause}"#
                ))
            };
            let object: RawJson = serde_json::from_str(json).map_err(|error| fault(&error))?;
            let is_object = object.as_str().starts_with('{');
            return is_object.then_some(Self::Json(object)).ok_or_else(|| fault(&"it is an array"));
        }
        let mut pairs = BTreeMap::<_, Vec<_>>::new();
        for (index, word) in words.iter().enumerate() {
            // The word may be a secret, so the error gives only its place.
            let (key, value) =
                word.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
                    mistake(format!(
                        "argument {} is not KEY=VALUE; a server's command goes after `--`",
                        index + 1
                    ))
                })?;
            pairs.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Ok(Self::Pairs(pairs))
    }

    pub fn for_prompt(self) -> Result<RawJson> {
        self.into_object(|key, values| Ok(RawJson::new(only(key, values)?)?))
    }

    /// Gives each value the type that the tool's schema has for it.
    pub async fn for_tool(self, tool: &str, client: &Client) -> Result<RawJson> {
        let mut root = Value::Null;
        if matches!(&self, Self::Pairs(pairs) if !pairs.is_empty()) {
            let tools = client.tools().into_vec().await?;
            // A tool that is not listed may still exist. If it does not, the server says so.
            let found = tools.into_iter().find(|listed| listed.name == tool);
            root = found.map(|tool| tool.input_schema).unwrap_or_default();
        }
        let object = Schema::of(&root, [&root]);
        self.into_object(|key, values| object.property(key)?.read_all(key, values))
    }

    fn into_object(self, read: impl Fn(&str, &[String]) -> Result<RawJson>) -> Result<RawJson> {
        let pairs = match self {
            Self::Json(json) => return Ok(json),
            Self::Pairs(pairs) => pairs,
        };
        let members = pairs.iter().map(|(key, values)| Ok((key, read(key, values)?)));
        Ok(RawJson::new(&members.collect::<Result<BTreeMap<_, _>>>()?)?)
    }
}

fn only<'a>(key: &str, values: &'a [String]) -> Result<&'a String> {
    match values {
        [only] => Ok(only),
        _ => Err(mistake(format!("`{key}` is given more than once, but takes one value"))),
    }
}

/// A schema together with all that it refers to or combines.
struct Schema<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
}

impl<'a> Schema<'a> {
    fn of(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut open, mut parts) = (Vec::from_iter(schemas), Vec::new());
        let mut followed = BTreeSet::new();
        while let Some(schema) = open.pop() {
            let reference = schema["$ref"].as_str().filter(|it| followed.insert(*it));
            open.extend(reference.and_then(|it| root.pointer(it.strip_prefix('#')?)));
            for keyword in ["allOf", "anyOf", "oneOf"] {
                open.extend(schema[keyword].as_array().into_iter().flatten());
            }
            parts.push(schema);
        }
        Self { root, parts }
    }

    fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// Many servers ignore a misspelt argument, so one that the schema does not have is refused.
    fn property(&self, key: &str) -> Result<Self> {
        let mut schemas: Vec<_> =
            self.values("properties").filter_map(|all| all.get(key)).collect();
        if schemas.is_empty() {
            schemas.extend(self.values("additionalProperties").filter(|other| **other != false));
            let patterns = self.values("patternProperties").filter_map(Value::as_object);
            schemas.extend(patterns.flat_map(|patterns| patterns.values()));
        }
        let known = self.values("properties").filter_map(Value::as_object);
        let known: Vec<_> =
            known.flat_map(|all| all.keys()).map(|key| format!("`{key}`")).collect();
        if schemas.is_empty() && !known.is_empty() {
            let known = known.join(", ");
            return Err(mistake(format!("the tool has no argument `{key}`; it takes {known}")));
        }
        Ok(Self::of(self.root, schemas))
    }

    /// Returns the names of the types that the schema allows, or none if it does not say.
    fn types(&self) -> BTreeSet<&'a str> {
        let listed =
            |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), |all| all);
        let named = self.values("type").flat_map(listed).filter_map(Value::as_str);
        let constants = self.values("enum").flat_map(listed).chain(self.values("const"));
        let mut types: BTreeSet<_> =
            named.map(|name| if name == "integer" { "number" } else { name }).collect();
        for constant in constants {
            types.insert(type_of(constant));
        }
        types
    }

    /// Reads the values of one key. Each that is no JSON array is an item, if an array is expected.
    fn read_all(&self, key: &str, values: &[String]) -> Result<RawJson> {
        if !self.types().contains("array") {
            return self.read(key, only(key, values)?);
        }
        if let [whole] = values
            && let Ok(value) = self.read(key, whole)
        {
            return Ok(value);
        }
        let item = Self::of(self.root, self.values("items"));
        let items = values.iter().map(|value| item.read(key, value));
        Ok(RawJson::new(&items.collect::<Result<Vec<_>>>()?)?)
    }

    fn read(&self, key: &str, text: &str) -> Result<RawJson> {
        let types = self.types();
        let allows = |name| types.is_empty() || types.contains(name);
        let is_json = serde_json::from_str(text).is_ok_and(|value| match type_of(&value) {
            "string" => false,
            // Someone may well be called Null.
            "null" => types.contains("null") && !types.contains("string"),
            name => allows(name),
        });
        if is_json {
            Ok(serde_json::from_str(text)?)
        } else if allows("string") {
            Ok(RawJson::new(&text)?)
        } else {
            let expected = types.iter().map(|name| match *name {
                "boolean" => "true or false".to_owned(),
                "array" | "object" => format!("a JSON {name}"),
                "null" => "null".to_owned(),
                _ => format!("a {name}"),
            });
            Err(mistake(format!("`{key}` takes {}", Vec::from_iter(expected).join(", or "))))
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

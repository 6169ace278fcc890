//! Reads a document, and follows its references.
//!
//! A large document takes ten times its size as a tree, and most of it describes responses. So
//! each path and each component stays JSON text until it is needed.

use std::{collections::HashMap, sync::OnceLock};

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::{Value, value::RawValue};
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::Result;

pub const MAX_BYTES: usize = 64 << 20;
const MAX_YAML_NODES: usize = 2_000_000;
const MAX_HOPS: usize = 32;

pub struct Document {
    /// Each part by its JSON pointer, such as `/servers`, `/paths/~1pets` or `/components/schemas/Pet`.
    parts: HashMap<String, Part>,
    /// The keys of `paths`, in the document's order.
    pub paths: Vec<String>,
    pub security_schemes: Vec<String>,
}

struct Part {
    text: Box<RawValue>,
    tree: OnceLock<Result<Value>>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(format!("it has over {MAX_BYTES} bytes"));
        }
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
        if has_errors {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            return Err(format!("line {line} is not UTF-8; save the document as UTF-8"));
        }
        let document = match text.trim_start().chars().next() {
            Some('{') => Self::split(&text)?,
            Some('<') => return Err("it is a web page or XML, and not JSON or YAML".to_owned()),
            _ => Self::split(&yaml_as_json(&text)?)?,
        };
        document.check_version()?;
        Ok(document)
    }

    fn split(json: &str) -> Result<Self> {
        let root: IndexMap<String, &RawValue> =
            serde_json::from_str(json).map_err(|error| format!("invalid JSON: {error}"))?;
        let mut document =
            Self { parts: HashMap::new(), paths: Vec::new(), security_schemes: Vec::new() };
        for (key, text) in root {
            match &*key {
                "paths" => document.paths = document.add_each("/paths", text)?,
                "components" => {
                    for (kind, text) in members("/components", text)? {
                        let names = document.add_each(&pointer("/components", &kind), text);
                        if kind == "securitySchemes" {
                            document.security_schemes = names?;
                        }
                    }
                }
                _ => document.add(pointer("", &key), text),
            }
        }
        document.paths.retain(|path| !path.starts_with("x-"));
        Ok(document)
    }

    fn add(&mut self, pointer: String, text: &RawValue) {
        self.parts.insert(pointer, Part { text: text.to_owned(), tree: OnceLock::new() });
    }

    /// Adds each member of an object as a part, and returns their keys.
    fn add_each(&mut self, parent: &str, object: &RawValue) -> Result<Vec<String>> {
        let members = members(parent, object)?;
        members.iter().for_each(|(key, text)| self.add(pointer(parent, key), text));
        Ok(members.into_keys().collect())
    }

    fn check_version(&self) -> Result<()> {
        let version = self.field("/openapi");
        match version.as_str().map_or_else(|| version.to_string(), String::from).trim() {
            text if text.starts_with('3') => Ok(()),
            _ if !self.field("/swagger").is_null() => Err("it is a Swagger 2.0 document; convert \
                it to OpenAPI 3, for example with `npx swagger2openapi`"
                .to_owned()),
            "null" => Err("it is no OpenAPI document: it has no `openapi` field".to_owned()),
            text => Err(format!("it is OpenAPI {text:.20}, and only 3.0 and 3.1 are supported")),
        }
    }

    /// Returns the value at a JSON pointer, or null.
    pub fn field(&self, pointer: &str) -> &Value {
        self.find(pointer).unwrap_or(&Value::Null)
    }

    fn find(&self, pointer: &str) -> Result<&Value> {
        let ends = pointer.match_indices('/').map(|(end, _)| end).chain([pointer.len()]);
        let found = ends.take(4).find_map(|end| Some((self.parts.get(&pointer[..end])?, end)));
        let absent = || format!("`#{pointer}` does not exist");
        let (part, end) = found.ok_or_else(absent)?;
        part.tree.get_or_init(|| part.parse()).as_ref()?.pointer(&pointer[end..]).ok_or_else(absent)
    }

    /// Returns the item of a path, without keeping its tree.
    pub fn path_item(&self, path: &str) -> Result<Value> {
        let mut item = self.parts[&pointer("/paths", path)].parse()?;
        if item.get("$ref").is_some() {
            for (key, value) in self.resolve(&item)?.clone().as_object().into_iter().flatten() {
                if item.get(key).is_none() {
                    item[key] = value.clone();
                }
            }
        }
        Ok(item)
    }

    pub fn security_scheme(&self, name: &str) -> Result<&Value> {
        self.resolve(self.find(&pointer("/components/securitySchemes", name))?)
    }

    /// Returns what a `$ref` names. No file is read for it, and no URL fetched.
    pub fn target(&self, reference: &str) -> Result<&Value> {
        let pointer = reference.strip_prefix('#').ok_or_else(|| {
            format!("it refers to `{reference}`, outside the document; bundle the files into one")
        })?;
        self.find(&percent_decode_str(pointer).decode_utf8_lossy())
    }

    /// Follows `value` for as long as it is a Reference Object.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value> {
        for _ in 0..MAX_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference)?,
                None => return Ok(value),
            }
        }
        Err("its references go round in a circle".to_owned())
    }
}

impl Part {
    fn parse(&self) -> Result<Value> {
        serde_json::from_str(self.text.get()).map_err(|error| format!("it cannot be read: {error}"))
    }
}

fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn members<'a>(place: &str, object: &'a RawValue) -> Result<IndexMap<String, &'a RawValue>> {
    let members: serde_json::Result<Option<_>> = serde_json::from_str(object.get());
    members.map(Option::unwrap_or_default).map_err(|_| format!("`#{place}` is not an object"))
}

fn yaml_as_json(text: &str) -> Result<String> {
    let options = serde_saphyr::options! {
        // These hold with all aliases expanded.
        budget: serde_saphyr::budget! {
            max_nodes: MAX_YAML_NODES,
            max_events: 2 * MAX_YAML_NODES,
            max_depth: 100,
            enforce_alias_anchor_ratio: false,
        },
        // In YAML 1.2, which OpenAPI names, `no` and `on` are text.
        strict_booleans: true,
        allow_numeric_underscores: false,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(root @ Value::Object(_)) => Ok(root.to_string()),
        Ok(_) => Err("it is no OpenAPI document: it has no `openapi` field".to_owned()),
        Err(error) => {
            let place =
                error.location().map(|at| format!(" at line {} column {}", at.line(), at.column()));
            let cause = UserMessageFormatter.format_message(error.original_error());
            Err(format!("invalid YAML: {cause:.200}{}", place.unwrap_or_default()))
        }
    }
}

/// Returns the items of an array, or none if `value` is something else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the members of an object, or none if `value` is something else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    value.as_object().into_iter().flatten()
}

/// Returns a string that is not blank.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

//! Joins an operation's parameters and its body into one flat input, and takes a call apart again.

use indexmap::IndexMap;
use mcp_core::RawJson;
use serde_json::{Value, json};

use crate::{
    Result,
    body::Body,
    operation::{LONGEST_NAME, plain_name},
    parameter::{Head, Location, Parameter},
    schema::Schema,
};

pub struct Input {
    /// Where each argument goes, by its key.
    targets: IndexMap<String, Target>,
    pub body: Option<Body>,
}

enum Target {
    Parameter(Parameter),
    /// One member of the body.
    Field(String),
    Body,
}

struct Argument {
    target: Target,
    schema: Schema,
    is_required: bool,
}

impl Argument {
    fn place_and_name(&self) -> (&'static str, String) {
        let (place, name) = match &self.target {
            Target::Parameter(parameter) => (parameter.location.word(), &*parameter.name),
            Target::Field(name) => ("body", &**name),
            Target::Body => ("request", "body"),
        };
        // Claude refuses a tool with any other key.
        let mut name = plain_name(name, "_.-");
        name.truncate(LONGEST_NAME);
        (place, name)
    }
}

impl Input {
    /// Returns the input and its schema. `keeps_null` says that a `null` in the body clears a value.
    pub fn new(
        parameters: Vec<(Parameter, Schema)>,
        body: Option<(Body, Schema)>,
        keeps_null: bool,
    ) -> (Self, Value) {
        let of_parameter = |(parameter, schema): (Parameter, _)| Argument {
            is_required: parameter.is_required,
            target: Target::Parameter(parameter),
            schema,
        };
        let mut arguments: Vec<_> = parameters.into_iter().map(of_parameter).collect();
        let mut root = json!({ "type": "object", "properties": {}, "additionalProperties": false });
        let body = body.map(|(body, schema)| {
            let is_required = body.is_required;
            match fields_of(&schema, is_required) {
                Some(fields) => {
                    arguments.extend(fields);
                    if schema.alternatives().iter().any(|it| it.others.is_some()) {
                        root["additionalProperties"] = true.into();
                    }
                }
                None => arguments.push(Argument { target: Target::Body, schema, is_required }),
            }
            body
        });
        let (mut targets, mut required) = (IndexMap::new(), Vec::new());
        for (key, argument) in keys_of(&arguments).into_iter().zip(arguments) {
            root["properties"][&key] = argument.schema.to_json(keeps_null);
            required.extend(argument.is_required.then(|| key.clone()));
            targets.insert(key, argument.target);
        }
        if !required.is_empty() {
            root["required"] = required.into();
        }
        (Self { targets, body }, root)
    }

    /// Adds the parameters among `arguments` to `head`, and returns the body. `is_credential`
    /// recognizes the names that no argument may use.
    pub fn split(
        &self,
        arguments: IndexMap<String, RawJson>,
        head: &mut Head,
        is_credential: impl Fn(Location, &str) -> bool,
    ) -> Result<Option<RawJson>> {
        let (mut fields, mut whole) = (IndexMap::new(), None);
        for (key, target) in &self.targets {
            let Some(json) = arguments.get(key) else { continue };
            match target {
                Target::Parameter(_) if json.as_str() == "null" => {}
                Target::Parameter(parameter) => {
                    let location = parameter.location;
                    let is_taken = |name: &str| {
                        let is_it = |it: &Target| matches!(it, Target::Parameter(it) if it.is(location, name));
                        name != parameter.name
                            && (is_credential(location, name) || self.targets.values().any(is_it))
                    };
                    let value = json.parse().map_err(|error| error.to_string());
                    let added = value.and_then(|value| head.add(parameter, value, is_taken));
                    added.map_err(|cause| format!("`{key}`: {cause}"))?;
                }
                Target::Field(name) => drop(fields.insert(name, json)),
                Target::Body => whole = Some(json.clone()),
            }
        }
        // The schema lets other keys through only if the body takes them.
        for (key, json) in arguments.iter().filter(|(key, _)| !self.targets.contains_key(*key)) {
            if self.targets.values().any(|it| matches!(it, Target::Field(name) if name == key)) {
                return Err(format!("`{key}` has another name here; see the tool's arguments"));
            }
            fields.insert(key, json);
        }
        let is_needed = self.body.as_ref().is_some_and(|body| body.is_required);
        if whole.is_none() && (is_needed || !fields.is_empty()) {
            whole = Some(RawJson::new(&fields).map_err(|error| error.to_string())?);
        }
        Ok(whole)
    }
}

/// Returns the members of a body as arguments, if each of its variants is an object that names some.
fn fields_of(body: &Schema, is_body_required: bool) -> Option<Vec<Argument>> {
    let variants = body.alternatives();
    if !variants.iter().all(|it| it.kind == Some("object") && !it.properties.is_empty()) {
        return None;
    }
    let mut forms = IndexMap::<_, Vec<_>>::new();
    for (name, schema) in variants.iter().flat_map(Schema::visible_properties) {
        forms.entry(name).or_default().push(schema);
    }
    let field = |(name, forms): (&String, Vec<&Schema>)| {
        let mut schema = match forms[..] {
            [only] => only.clone(),
            _ => Schema::any_of(forms.iter().copied().cloned()),
        };
        let is_required = variants.iter().all(|variant| variant.requires(name));
        let numbers = |test: &dyn Fn(&Schema) -> bool| {
            let found = variants.iter().zip(1..).filter(|(variant, _)| test(variant));
            Vec::from_iter(found.map(|(_, number)| u32::to_string(&number))).join(", ")
        };
        if forms.len() < variants.len() {
            let need = if variants.iter().any(|it| it.requires(name)) { "Needed" } else { "Only" };
            let (among, count) = (numbers(&|it| it.properties.contains_key(name)), variants.len());
            schema.describe(&format!("{need} in form {among} of the body's {count} forms."));
        } else if is_required && !is_body_required {
            schema.describe("Required with any other field of the body.");
        }
        let is_required = is_required && is_body_required;
        Argument { target: Target::Field(name.clone()), schema, is_required }
    };
    Some(forms.into_iter().map(field).collect())
}

/// Returns a key for each argument. Equal names get their places before them, as in `path_id`.
fn keys_of(arguments: &[Argument]) -> Vec<String> {
    let named: Vec<_> = arguments.iter().map(Argument::place_and_name).collect();
    let mut keys = Vec::new();
    for (place, name) in &named {
        let count = |name: &str| named.iter().filter(|(_, other)| other == name).count();
        if !name.is_empty() && count(name) == 1 {
            keys.push(name.clone());
            continue;
        }
        let stem = format!("{place}_{name:.50}");
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        let free = candidates.find(|key| count(key) == 0 && !keys.contains(key));
        keys.extend(free);
    }
    keys
}

//! Registration: everything about a handler that can be worked out before its first call.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{BuildError, template::Template};
use crate::{
    Prompt, PromptSpec, Resource, ResourceSpec, Tool, ToolSpec, Warning,
    arguments::Rules,
    context::Values,
    handler::Shared,
    model::PromptArgument,
    schema::{check_name, is_required, lint, named, publish_input, text, visit_schemas},
    wire::Mirror,
};

/// A handler as its author registered it.
pub(super) enum Item {
    Tool(ToolSpec, Box<dyn Tool>),
    Resource(ResourceSpec, Box<dyn Resource>),
    Prompt(PromptSpec, Box<dyn Prompt>),
}

/// A handler that is ready for calls.
pub(super) enum Entry {
    Tool(Arc<ToolEntry>),
    Resource(Arc<ResourceEntry>),
    Prompt(Arc<PromptEntry>),
}

pub(super) struct ToolEntry {
    pub spec: ToolSpec,
    pub rules: Rules,
    pub mirrors: Vec<Mirror>,
    pub handler: Box<dyn Tool>,
}

pub(super) struct ResourceEntry {
    pub spec: ResourceSpec,
    pub rules: Rules,
    pub template: Option<Template>,
    pub handler: Box<dyn Resource>,
}

pub(super) struct PromptEntry {
    pub spec: PromptSpec,
    pub rules: Rules,
    pub handler: Box<dyn Prompt>,
}

impl Item {
    pub fn tool(tool: impl Tool) -> Self {
        Self::Tool(tool.spec(), Box::new(tool))
    }

    pub fn resource(resource: impl Resource) -> Self {
        Self::Resource(resource.spec(), Box::new(resource))
    }

    pub fn prompt(prompt: impl Prompt) -> Self {
        Self::Prompt(prompt.spec(), Box::new(prompt))
    }

    pub fn name_mut(&mut self) -> &mut String {
        match self {
            Self::Tool(spec, _) => &mut spec.info.name,
            Self::Resource(spec, _) => &mut spec.info.name,
            Self::Prompt(spec, _) => &mut spec.info.name,
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Tool(spec, _) => format!("tool `{}`", spec.info.name),
            Self::Resource(spec, _) => format!("resource `{}`", spec.info.uri),
            Self::Prompt(spec, _) => format!("prompt `{}`", spec.info.name),
        }
    }

    pub fn prepare(self, state: &Values) -> Result<Entry, BuildError> {
        let item = self.label();
        let check_state = |shared: &Shared| match shared.needs.missing_state(state) {
            Some(name) => {
                Err(format!("it needs state of type `{name}`: call `.state(..)` on the builder"))
            }
            None => Ok(()),
        };
        let entry = match self {
            Self::Tool(spec, handler) => {
                check_state(&spec.shared).and_then(|()| tool(spec, handler))
            }
            Self::Resource(spec, handler) => {
                check_state(&spec.shared).and_then(|()| resource(spec, handler))
            }
            Self::Prompt(spec, handler) => {
                check_state(&spec.shared).and_then(|()| prompt(spec, handler))
            }
        };
        entry.map_err(|cause| BuildError { item, cause })
    }
}

impl Entry {
    pub fn warnings(&self) -> Vec<Warning> {
        match self {
            Self::Tool(entry) => lint(&entry.spec.info),
            Self::Resource(_) | Self::Prompt(_) => Vec::new(),
        }
    }
}

fn tool(mut spec: ToolSpec, handler: Box<dyn Tool>) -> Result<Entry, String> {
    check_name(&spec.info.name)?;
    let exact = spec.shared.derived.take();
    let rules = match &exact {
        Some(exact) => {
            spec.info.input_schema = publish_input(exact)?;
            Rules::derived(exact)?
        }
        None => supplied_rules(&spec.info.input_schema)?,
    };
    let mut mirrors = Mirror::all(&spec.info.input_schema)?;
    if let Some(exact) = &exact {
        mirrors.iter_mut().for_each(|mirror| mirror.add_aliases(exact));
    }
    if spec.info.output_schema.as_ref().is_some_and(|schema| !schema.is_object()) {
        return Err("its `outputSchema` must be a JSON object".to_owned());
    }
    spec.finish_on_cancel |=
        spec.info.annotations.as_ref().is_some_and(|hints| hints.destructive_hint == Some(true));
    Ok(Entry::Tool(Arc::new(ToolEntry { spec, rules, mirrors, handler })))
}

fn supplied_rules(schema: &Value) -> Result<Rules, String> {
    if schema["type"] != "object" {
        return Err("its `inputSchema` needs `\"type\": \"object\"`".to_owned());
    }
    // The rules read these as serde means them, which is looser than JSON Schema.
    let mut loose = None;
    visit_schemas(&mut schema.clone(), &mut |schema| {
        loose =
            loose.or(["oneOf", "allOf"].into_iter().find(|keyword| schema.contains_key(*keyword)));
    });
    match loose {
        Some(keyword) => Err(format!("the keyword `{keyword}` cannot be enforced")),
        None => Rules::new(schema),
    }
}

fn resource(mut spec: ResourceSpec, handler: Box<dyn Resource>) -> Result<Entry, String> {
    let template = Template::parse(&spec.info.uri)?;
    let exact = spec.shared.derived.take().unwrap_or_else(|| json!({ "type": "object" }));
    let published = publish_input(&exact)?;
    let always_given =
        |name: &str| template.as_ref().is_some_and(|template| template.always_gives(name));
    let mut required =
        published["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !always_given(name)) {
        return Err(format!("`{name}` is required, so the address needs `{{{name}}}`"));
    }
    Ok(Entry::Resource(Arc::new(ResourceEntry {
        spec,
        rules: Rules::derived(&exact)?,
        template,
        handler,
    })))
}

fn prompt(mut spec: PromptSpec, handler: Box<dyn Prompt>) -> Result<Entry, String> {
    check_name(&spec.info.name)?;
    let exact = match spec.shared.derived.take() {
        Some(exact) => {
            spec.info.arguments = prompt_arguments(&publish_input(&exact)?);
            exact
        }
        None => {
            let required = spec
                .info
                .arguments
                .iter()
                .flatten()
                .filter(|argument| argument.required == Some(true));
            json!({ "type": "object", "required": required.map(|argument| &argument.name).collect::<Vec<_>>() })
        }
    };
    Ok(Entry::Prompt(Arc::new(PromptEntry { spec, rules: Rules::derived(&exact)?, handler })))
}

fn prompt_arguments(schema: &Value) -> Option<Vec<PromptArgument>> {
    let schema = schema.as_object()?;
    let mut arguments = Vec::new();
    for (name, property) in named(schema, "properties") {
        let owned = |keyword| text(property.as_object()?, keyword).map(String::from);
        let argument = PromptArgument::new(name).required(is_required(schema, name));
        arguments.push(PromptArgument {
            title: owned("title"),
            description: owned("description"),
            ..argument
        });
    }
    // Some hosts fill them by position. `required` keeps the order of the source; `properties` may not.
    let required = crate::schema::listed(schema, "required");
    arguments.sort_by_key(|argument| {
        required.iter().position(|name| *name == argument.name).unwrap_or(usize::MAX)
    });
    (!arguments.is_empty()).then_some(arguments)
}

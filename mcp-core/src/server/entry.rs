//! Registration: everything about a handler that can be worked out before its first call.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{BuildError, List, template::Template};
use crate::{
    Prompt, PromptSpec, Resource, ResourceSource, ResourceSpec, Tool, ToolSpec,
    arguments::Checker,
    caller::check_scope,
    context::Values,
    handler::{Completer, Shared, TaskUse},
    model::PromptArgument,
    schema::{check_name, is_required, listed, named, publish_input, text},
    wire::Mirror,
};

/// A handler as its author registered it.
pub(super) enum Item {
    Tool(ToolSpec, Box<dyn Tool>),
    Resource(ResourceSpec, Box<dyn Resource>),
    Prompt(PromptSpec, Box<dyn Prompt>),
    Source(SourceEntry),
}

/// A handler that is ready for calls.
pub(super) enum Entry {
    Tool(Arc<ToolEntry>),
    Resource(Arc<ResourceEntry>),
    Prompt(Arc<PromptEntry>),
    Source(Arc<SourceEntry>),
}

pub(super) struct ToolEntry {
    pub spec: ToolSpec,
    pub checker: Checker,
    pub mirrors: Vec<Mirror>,
    pub handler: Box<dyn Tool>,
}

pub(super) struct ResourceEntry {
    pub spec: ResourceSpec,
    pub checker: Checker,
    pub template: Option<Template>,
    pub handler: Box<dyn Resource>,
}

pub(super) struct PromptEntry {
    pub spec: PromptSpec,
    pub checker: Checker,
    pub handler: Box<dyn Prompt>,
}

pub(super) struct SourceEntry {
    pub shared: Shared,
    pub source: Box<dyn ResourceSource>,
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

    pub fn source(source: impl ResourceSource) -> Self {
        Self::Source(SourceEntry { shared: Shared::default(), source: Box::new(source) })
    }

    pub fn name_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Tool(spec, _) => Some(&mut spec.info.name),
            Self::Resource(spec, _) => Some(&mut spec.info.name),
            Self::Prompt(spec, _) => Some(&mut spec.info.name),
            Self::Source(_) => None,
        }
    }

    pub fn shared_mut(&mut self) -> &mut Shared {
        match self {
            Self::Tool(spec, _) => &mut spec.shared,
            Self::Resource(spec, _) => &mut spec.shared,
            Self::Prompt(spec, _) => &mut spec.shared,
            Self::Source(source) => &mut source.shared,
        }
    }

    pub fn list(&self) -> List {
        match self {
            Self::Tool(..) => List::Tools,
            Self::Resource(..) | Self::Source(_) => List::Resources,
            Self::Prompt(..) => List::Prompts,
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Tool(spec, _) => format!("tool `{}`", spec.info.name),
            Self::Resource(spec, _) => format!("resource `{}`", spec.info.uri),
            Self::Prompt(spec, _) => format!("prompt `{}`", spec.info.name),
            Self::Source(_) => "a resource source".to_owned(),
        }
    }

    pub fn prepare(mut self, state: &Values, is_live: bool) -> Result<Entry, BuildError> {
        let item = self.label();
        let entry = self.check_needs(state, is_live).and_then(|()| match self {
            Self::Tool(spec, handler) => tool(spec, handler),
            Self::Resource(spec, handler) => resource(spec, handler),
            Self::Prompt(spec, handler) => prompt(spec, handler),
            Self::Source(source) => Ok(Entry::Source(Arc::new(source))),
        });
        entry.map_err(|cause| BuildError::new(item, cause))
    }

    fn check_needs(&mut self, state: &Values, is_live: bool) -> Result<(), String> {
        self.shared_mut().scopes.iter().try_for_each(|scope| check_scope(scope))?;
        let (list, needs) = (self.list(), &mut self.shared_mut().needs);
        if let Some(name) = needs.missing_state(state) {
            Err(format!("it needs state of type `{name}`: call `.state(..)` on the builder"))
        } else if needs.catalog && !is_live {
            Err("it takes the `Catalog`: say which lists can change, with `.live(..)` on the builder".to_owned())
        } else if needs.starts_task && list != List::Tools {
            Err("only a tool can become a `Task`".to_owned())
        } else {
            needs.faults.pop().map_or(Ok(()), Err)
        }
    }
}

fn tool(mut spec: ToolSpec, handler: Box<dyn Tool>) -> Result<Entry, String> {
    check_name(&spec.info.name)?;
    let exact = spec.shared.derived.take();
    let checker = match &exact {
        Some(exact) => {
            spec.info.input_schema = publish_input(exact)?;
            Checker::derived(exact)?
        }
        None if spec.info.input_schema["type"] == "object" => {
            Checker::supplied(&spec.info.input_schema)?
        }
        None => return Err("its `inputSchema` needs `\"type\": \"object\"`".to_owned()),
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
    if spec.shared.needs.starts_task {
        spec.task = spec.task.max(TaskUse::IfSupported);
    }
    Ok(Entry::Tool(Arc::new(ToolEntry { spec, checker, mirrors, handler })))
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
    add_completers(&mut spec.shared, &published, |name| {
        template.as_ref().is_some_and(|template| template.has(name))
    })?;
    Ok(Entry::Resource(Arc::new(ResourceEntry {
        spec,
        checker: Checker::derived(&exact)?,
        template,
        handler,
    })))
}

fn prompt(mut spec: PromptSpec, handler: Box<dyn Prompt>) -> Result<Entry, String> {
    check_name(&spec.info.name)?;
    let derived = spec.shared.derived.take();
    let published = derived.as_ref().map(publish_input).transpose()?.unwrap_or_default();
    let arguments = prompt_arguments(&published).or(spec.info.arguments.take()).unwrap_or_default();
    let exact = derived.unwrap_or_else(|| {
        let required = arguments.iter().filter(|argument| argument.required == Some(true));
        json!({ "type": "object", "required": required.map(|argument| &argument.name).collect::<Vec<_>>() })
    });
    add_completers(&mut spec.shared, &published, |name| {
        arguments.iter().any(|argument| argument.name == name)
    })?;
    spec.info.arguments = (!arguments.is_empty()).then_some(arguments);
    Ok(Entry::Prompt(Arc::new(PromptEntry { spec, checker: Checker::derived(&exact)?, handler })))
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
    let required = listed(schema, "required");
    arguments.sort_by_key(|argument| {
        required.iter().position(|name| *name == argument.name).unwrap_or(usize::MAX)
    });
    Some(arguments)
}

/// Checks the author's completers, and adds one after them for each enum and `bool`.
fn add_completers(
    shared: &mut Shared,
    schema: &Value,
    is_argument: impl Fn(&str) -> bool,
) -> Result<(), String> {
    if let Some((name, _)) = shared.completers.iter().find(|(name, _)| !is_argument(name)) {
        return Err(format!("it has no argument `{name}` to complete"));
    }
    for (name, property) in
        schema.as_object().into_iter().flat_map(|schema| named(schema, "properties"))
    {
        let options: Vec<String> = match property["enum"].as_array() {
            Some(values) => values.iter().filter_map(Value::as_str).map(String::from).collect(),
            None if property["type"] == "boolean" => vec!["true".to_owned(), "false".to_owned()],
            None => continue,
        };
        let completer: Completer = Arc::new(move |partial| {
            Box::pin(std::future::ready(Ok(partial.filter(&options).into())))
        });
        shared.completers.push((name.clone(), completer));
    }
    Ok(())
}

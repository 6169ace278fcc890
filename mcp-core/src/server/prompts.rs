//! Serves `prompts/list` and `prompts/get`.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    Prompt, PromptSpec,
    completion::add_completers,
    invoke::{Invocable, Invoker},
    lists::{Page, list_result},
    registry::{Registered, Registry},
};
use crate::{
    protocol::{
        Method, Reply, Request, Result, RpcError, check_name,
        model::{ListPromptsResult, PromptArgument},
    },
    schema::{Arguments, Warning, arguments::Checker, is_required, named, publish_input, text},
    service::{Context, telemetry::Found},
    util::{Limits, Object},
};

pub(super) struct PromptEntry {
    pub spec: PromptSpec,
    pub checker: Checker,
    handler: Box<dyn Prompt>,
}

impl PromptEntry {
    pub fn new(mut spec: PromptSpec, handler: Box<dyn Prompt>) -> Result<Self, String> {
        check_name(&spec.info.name)?;
        let derived = spec.common.derived.take().map(|exact| exact.tree());
        let published = derived.as_ref().map(publish_input).transpose()?.unwrap_or_default();
        let arguments =
            prompt_arguments(&published).or(spec.info.arguments.take()).unwrap_or_default();
        let checker = match &derived {
            Some(exact) => Checker::derived(exact)?,
            None => Checker::simple(&schema_of_strings(&arguments))?,
        };
        add_completers(&mut spec.common, &published, |name| {
            arguments.iter().any(|argument| argument.name == name)
        })?;
        spec.info.arguments = (!arguments.is_empty()).then_some(arguments);
        Ok(Self { spec, checker, handler })
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let placeholders = Value::from(self.spec.info.placeholders()).into();
        match self.checker.check(Some(placeholders), false, &Limits::default()) {
            Ok(_) => Vec::new(),
            Err(_) => self.spec.info.placeholder_warnings(),
        }
    }
}

#[async_trait]
impl Invocable for PromptEntry {
    fn method(&self) -> &str {
        Method::GetPrompt.name()
    }

    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply> {
        let mut result = (*self.handler).get(arguments, cx).await?;
        result.description = result.description.or_else(|| self.spec.info.description.clone());
        Ok(result.into())
    }
}

pub(super) fn list(registry: &Registry, page: &Page<'_>) -> Result<Reply, RpcError> {
    let info = |prompt: &PromptEntry| prompt.spec.info.clone();
    page.reply(&registry.entries().prompts, info, list_result!(ListPromptsResult))
}

pub(super) async fn get(
    registry: &Registry,
    invoker: &Arc<Invoker>,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let name = request.params.text("name")?;
    let prompt = registry.entries().prompts.find("prompt", &name, &cx)?;
    cx.found(Found::Prompt, &name);
    let run = |invoker: Arc<Invoker>, prompt: Arc<PromptEntry>, request: Request, cx: Context| {
        let mut params = request.params;
        let arguments = prompt.checker.check(params.remove("arguments"), false, cx.limits());
        invoker.run(prompt, arguments, params, cx)
    };
    invoker.inside_layers(prompt.clone().common(), prompt, run, request, cx).await
}

fn schema_of_strings(arguments: &[PromptArgument]) -> Value {
    let required = arguments.iter().filter(|argument| argument.required == Some(true));
    let names: Vec<_> = required.map(|argument| &argument.name).collect();
    let strings =
        arguments.iter().map(|argument| (argument.name.clone(), json!({ "type": "string" })));
    json!({ "type": "object", "required": names, "properties": Object::from_iter(strings) })
}

/// Returns the arguments in their declared order, since some hosts fill them in by position.
fn prompt_arguments(schema: &Value) -> Option<Vec<PromptArgument>> {
    let schema = schema.as_object()?;
    let mut arguments = Vec::new();
    for (name, property) in named(schema, "properties") {
        let owned = |keyword| text(property.as_object()?, keyword).map(String::from);
        let mut argument = PromptArgument::new(name).with_required(is_required(schema, name));
        argument.title = owned("title");
        argument.description = owned("description");
        arguments.push(argument);
    }
    Some(arguments)
}

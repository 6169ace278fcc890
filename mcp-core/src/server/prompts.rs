//! A server's prompts.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    Inner, List,
    calls::{Callee, find},
    complete::{self, add_completers},
    dispatch::{Methods, at_once},
    entry::{Entry, Item, from_spec},
    lists::{CacheHint, Page, result},
    shelf::Shelved,
};
use crate::{
    Arguments, Context, Limits, Object, Prompt, PromptSpec, Reply, Result, Warning,
    arguments::Checker,
    handler::{Shared, check_name},
    jsonrpc::{Request, RpcError},
    model::{ListPromptsResult, PromptArgument},
    observe::Found,
    schema::{is_required, named, text},
};

pub(super) const METHODS: Methods = &[
    ("prompts/get", |server, request, cx| Box::pin(server.get_prompt(request, cx))),
    ("prompts/list", |server, request, cx| {
        at_once(Page::new(&server, &request.params, &cx).and_then(|page| page.prompts()))
    }),
];

/// A prompt as its author registered it.
pub(super) struct PromptItem(pub PromptSpec, pub Box<dyn Prompt>);

impl Item for PromptItem {
    from_spec!(Prompts, "prompt", name);

    fn methods(&self) -> &'static [Methods] {
        &[METHODS, complete::METHODS]
    }

    fn prepare(self: Box<Self>) -> Result<Entry, String> {
        let Self(mut spec, handler) = *self;
        check_name(&spec.info.name)?;
        let derived = spec.shared.derived.take();
        let published =
            derived.as_ref().map(spec.shared.support.publish).transpose()?.unwrap_or_default();
        let arguments =
            prompt_arguments(&published).or(spec.info.arguments.take()).unwrap_or_default();
        let checker = match &derived {
            Some(exact) => Checker::derived(exact, spec.shared.support)?,
            None => Checker::simple(&schema_of_strings(&arguments))?,
        };
        add_completers(&mut spec.shared, &published, |name| {
            arguments.iter().any(|argument| argument.name == name)
        })?;
        spec.info.arguments = (!arguments.is_empty()).then_some(arguments);
        Ok(Entry::Prompt(Arc::new(PromptEntry { spec, checker, handler })))
    }
}

fn schema_of_strings(arguments: &[PromptArgument]) -> Value {
    let required = arguments.iter().filter(|argument| argument.required == Some(true));
    let names: Vec<_> = required.map(|argument| &argument.name).collect();
    let strings =
        arguments.iter().map(|argument| (argument.name.clone(), json!({ "type": "string" })));
    json!({ "type": "object", "required": names, "properties": Object::from_iter(strings) })
}

/// In the declared order, since some hosts fill them by position.
fn prompt_arguments(schema: &Value) -> Option<Vec<PromptArgument>> {
    let schema = schema.as_object()?;
    let mut arguments = Vec::new();
    for (name, property) in named(schema, "properties") {
        let owned = |keyword| text(property.as_object()?, keyword).map(String::from);
        let argument = PromptArgument::new(name).with_required(is_required(schema, name));
        arguments.push(PromptArgument {
            title: owned("title"),
            description: owned("description"),
            ..argument
        });
    }
    Some(arguments)
}

pub(super) struct PromptEntry {
    pub spec: PromptSpec,
    pub checker: Checker,
    handler: Box<dyn Prompt>,
}

impl PromptEntry {
    pub fn warnings(&self) -> Vec<Warning> {
        let placeholders = Value::from(self.spec.info.placeholders()).into();
        match self.checker.check(Some(placeholders), false, &Limits::default()) {
            Ok(_) => Vec::new(),
            Err(_) => self.spec.info.placeholder_warnings(),
        }
    }
}

#[async_trait]
impl Callee for PromptEntry {
    fn method(&self) -> &'static str {
        "prompts/get"
    }

    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply> {
        let mut result = (*self.handler).get(arguments, cx).await?;
        result.description = result.description.or_else(|| self.spec.info.description.clone());
        Ok(result.into())
    }
}

impl Inner {
    async fn get_prompt(self: Arc<Self>, request: Request, cx: Context) -> Result<Reply, RpcError> {
        let name = request.params.text("name")?;
        let prompt = find(&self.shelves().prompts, "prompt", &name, &cx)?;
        cx.found(Found::Prompt, &name);
        self.behind_layers(prompt.clone().shared(), prompt, Self::run_prompt, request, cx).await
    }

    async fn run_prompt(
        self: Arc<Self>,
        prompt: Arc<PromptEntry>,
        Request { mut params, .. }: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let arguments = prompt.checker.check(params.remove("arguments"), false, cx.limits());
        self.run(prompt, arguments, params, cx).await
    }
}

impl Page<'_> {
    fn prompts(&self) -> Result<Reply, RpcError> {
        self.reply(
            &self.server.shelves().prompts,
            |prompt| prompt.spec.info.clone(),
            result!(ListPromptsResult),
        )
    }
}

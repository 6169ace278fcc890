//! Serves `completion/complete`.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Partial,
    handler::{CommonSpec, Completer},
    invoke::Invoker,
    registry::{Registered, Registry},
};
use crate::{
    protocol::{
        Reply, Request, RpcError,
        model::{CompleteParams, CompleteResult, Completion, Reference},
    },
    schema::named,
    service::Context,
    util::suggest,
};

/// The specification's limit on `completion.values` in a `CompleteResult`.
const MAX_VALUES: usize = 100;

pub(super) async fn complete(
    registry: &Registry,
    invoker: &Arc<Invoker>,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let item = Arc::new(find(registry, request.params.require("ref")?, &cx)?);
    invoker.inside_layers(&item, item.clone(), run_completer, request, cx).await
}

fn find(registry: &Registry, reference: Reference, cx: &Context) -> Result<CommonSpec, RpcError> {
    let entries = registry.entries();
    Ok(match reference {
        Reference::Prompt(prompt) => {
            entries.prompts.find("prompt", &prompt.name, cx)?.common().clone()
        }
        Reference::Resource(template) => match entries.resources.get_visible(&template.uri, cx) {
            Some(fixed) => fixed.common().clone(),
            None => entries.templates.find("template", &template.uri, cx)?.common().clone(),
        },
    })
}

async fn run_completer(
    invoker: Arc<Invoker>,
    item: Arc<CommonSpec>,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let CompleteParams { argument, context, .. } = request.params.parse()?;
    let others = context.and_then(|context| context.arguments).unwrap_or_default();
    let found = match item.completers.iter().find(|(name, _)| *name == argument.name) {
        Some((_, completer)) => {
            let work = completer(Partial { text: argument.value, others, cx: cx.clone() });
            invoker.run_other(&item, work, &cx).await?
        }
        None => Vec::new().into(),
    };
    Ok(CompleteResult::new(truncate(found)).into())
}

/// Truncates the values to the limit, and makes `total` and `has_more` agree with the author's.
fn truncate(mut found: Completion) -> Completion {
    let count = found.values.len() as i64;
    found.values.truncate(MAX_VALUES);
    found.total = match found.total {
        None if found.has_more == Some(true) => None,
        total => total.max(Some(count)),
    };
    let is_cut = found.total > Some(found.values.len() as i64);
    found.has_more = Some(is_cut || found.has_more == Some(true));
    found
}

/// Checks that each of the author's completers names an argument, and appends a default completer
/// for each enum and `bool`.
pub(super) fn add_completers(
    common: &mut CommonSpec,
    schema: &Value,
    is_argument: impl Fn(&str) -> bool,
) -> Result<(), String> {
    if let Some((name, _)) = common.completers.iter().find(|(name, _)| !is_argument(name)) {
        let names = schema.as_object().into_iter().flat_map(|it| named(it, "properties"));
        let nearest =
            suggest(name, names.map(|(name, _)| name.as_str()).filter(|it| is_argument(it)));
        let advice = if nearest.is_empty() { nearest } else { format!(".{nearest}") };
        return Err(format!("it has no argument `{name}` to complete{advice}"));
    }
    let Some(schema) = schema.as_object() else { return Ok(()) };
    for (name, property) in named(schema, "properties") {
        let options: Vec<String> = match property["enum"].as_array() {
            Some(values) => values.iter().filter_map(Value::as_str).map(String::from).collect(),
            None if property["type"] == "boolean" => vec!["true".to_owned(), "false".to_owned()],
            None => continue,
        };
        let completer: Completer = Arc::new(move |partial| {
            Box::pin(std::future::ready(Ok(partial.filter(&options).into())))
        });
        common.completers.push((name.clone(), completer));
    }
    Ok(())
}

//! `completion/complete`.

use std::sync::Arc;

use super::{Inner, calls::find, shelf::Shelved};
use crate::{
    Context, Partial, Reply,
    handler::Completer,
    jsonrpc::{Request, RpcError},
    model::{CompleteParams, CompleteResult, Completion, Reference},
};

/// The specification's limit.
const MOST_VALUES: usize = 100;

impl Inner {
    pub(super) async fn complete(
        self: &Arc<Self>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let item = match (request.params.require("ref")?, self.shelves()) {
            (Reference::Prompt(prompt), shelves) => {
                find(&shelves.prompts, "prompt", &prompt.name, &cx)?.shared().clone()
            }
            (Reference::Resource(template), shelves) => match shelves
                .resources
                .get(&template.uri, &cx)
            {
                Some(fixed) => fixed.shared().clone(),
                None => find(&shelves.templates, "template", &template.uri, &cx)?.shared().clone(),
            },
        };
        self.behind_layers(&item, item.completers.clone(), Self::run_completer, request, cx).await
    }

    async fn run_completer(
        self: Arc<Self>,
        completers: Vec<(String, Completer)>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let CompleteParams { argument, context, .. } = request.params.parse()?;
        let completer = completers
            .into_iter()
            .find(|(name, _)| *name == argument.name)
            .map(|(_, completer)| completer);
        let others = context.and_then(|context| context.arguments).unwrap_or_default();
        let found = match completer {
            Some(completer) => {
                self.run_other(
                    completer(Partial { text: argument.value, others, cx: cx.clone() }),
                    &cx,
                )
                .await?
            }
            None => Vec::new().into(),
        };
        Ok(CompleteResult::new(fit(found)).into())
    }
}

/// Cuts the values to the limit, and fills in what follows from the author's `total` or `has_more`.
fn fit(mut found: Completion) -> Completion {
    let count = found.values.len() as i64;
    found.values.truncate(MOST_VALUES);
    found.total = match found.total {
        None if found.has_more == Some(true) => None,
        total => total.max(Some(count)),
    };
    let is_cut = found.total > Some(found.values.len() as i64);
    found.has_more = Some(is_cut || found.has_more == Some(true));
    found
}

//! `completion/complete`.

use super::{Inner, calls::find, shelf::Shelved};
use crate::{
    Context, Partial, Reply,
    handler::Shared,
    jsonrpc::{Params, RpcError},
    model::{CompleteParams, CompleteResult, Completion, Reference},
};

/// The specification's limit.
const MOST_VALUES: usize = 100;

impl Inner {
    pub(super) async fn complete(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let CompleteParams { reference, argument, context, .. } = params.parse()?;
        let of = |shared: &Shared| {
            shared
                .completers
                .iter()
                .find(|(name, _)| *name == argument.name)
                .map(|(_, completer)| completer.clone())
        };
        let completer = match (reference, self.shelves()) {
            (Reference::Prompt(prompt), shelves) => {
                of(find(&shelves.prompts, "prompt", &prompt.name, cx)?.shared())
            }
            (Reference::Resource(fixed), shelves)
                if shelves.resources.get(&fixed.uri, cx).is_some() =>
            {
                None
            }
            (Reference::Resource(template), shelves) => {
                of(find(&shelves.templates, "template", &template.uri, cx)?.shared())
            }
        };
        let others = context.and_then(|context| context.arguments).unwrap_or_default();
        let mut values = match completer {
            Some(completer) => {
                self.run_other(
                    completer(Partial { text: argument.value, others, cx: cx.clone() }),
                    cx,
                )
                .await?
            }
            None => Vec::new(),
        };
        let total = values.len();
        values.truncate(MOST_VALUES);
        Ok(CompleteResult::new(
            Completion::new(values).total(total as i64).has_more(total > MOST_VALUES),
        )
        .into())
    }
}

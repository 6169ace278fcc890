//! Lets layers and injected parameters query the server through their `Context`.

use super::{
    dispatch::Dispatcher,
    registry::{Entries, Registered},
    tools::{Sources, foreseen},
};
use crate::{
    protocol::{Method, Params, Request, RpcError, jsonrpc::too_large, model::ToolInfo},
    schema::arguments::Preview,
    service::{Context, OwningServer, States, filter::ItemFilter},
    util::{BoxFuture, RawJson},
};

impl OwningServer for Dispatcher {
    fn state(&self) -> &States {
        &self.registry.state
    }

    fn filter(&self) -> &ItemFilter {
        &self.filter
    }

    fn look_ahead<'a>(
        &'a self,
        request: &'a Request,
        cx: &'a mut Context,
    ) -> Option<BoxFuture<'a, ()>> {
        Sources { registry: &self.registry, invoker: &self.invoker }.look_ahead(request, cx)
    }

    fn tool_info(&self, name: &str, cx: &Context) -> Option<ToolInfo> {
        let entries = self.registry.entries();
        Some(entries.tools.get_visible(name, cx).or(foreseen(name, cx))?.spec.whole_info())
    }

    fn can_read_resource(&self, uri: &str, cx: &Context) -> bool {
        super::resources::can_read(&self.registry, uri, cx)
    }

    #[cfg(feature = "rate-limit")]
    fn shared_backend(&self) -> Option<&crate::backend::Backend> {
        self.notifier.shared_backend()
    }

    /// Previews hidden items too, since a layer may be what makes an item visible.
    fn preview(
        &self,
        request: &Request,
        cx: &Context,
    ) -> Result<Option<(&'static str, Preview)>, RpcError> {
        let entries = self.registry.entries();
        let params = &request.params;
        let name = || params.text("name").unwrap_or_default();
        let without_defaults =
            |json: RawJson| Preview { converted: json.0.into(), with_defaults: None };
        let found = match Method::of(request) {
            Some(Method::CallTool) => foreseen(&name(), cx)
                .or(entries.tools.get(&name()))
                .map(|it| (&it.checks().arguments, self.invoker.is_strict(it.common()))),
            Some(Method::GetPrompt) => entries.prompts.get(&name()).map(|it| (&it.checker, false)),
            Some(Method::Subscribe | Method::Unsubscribe) => {
                let uri = params.text("uri").ok().map(|uri| entries.own_spelling(&uri));
                return Ok(uri.map(|uri| ("uri", without_defaults(RawJson::of(&uri)))));
            }
            Some(Method::Listen) => {
                let filter = respelled_filter(&entries, params);
                return Ok(filter.map(|filter| ("notifications", without_defaults(filter))));
            }
            _ => None,
        };
        let Some((checker, strict)) = found else { return Ok(None) };
        let preview = checker.preview(params.raw("arguments"), strict, cx.limits());
        Ok(Some(("arguments", preview.ok_or_else(|| too_large(cx.limits()))?)))
    }
}

/// Returns the filter of `subscriptions/listen`, if it has URIs, with each in this server's
/// spelling.
fn respelled_filter(entries: &Entries, params: &Params) -> Option<RawJson> {
    const KEY: &str = "resourceSubscriptions";
    let mut filter = Params::split(params.raw("notifications")?.as_str())?;
    let uris: Vec<String> = filter.get(KEY).ok()??;
    let uris: Vec<_> = uris.iter().map(|uri| entries.own_spelling(uri)).collect();
    filter.insert(KEY, RawJson::of(&uris));
    Some(RawJson::of(&filter))
}

//! Shows a layer the request as the handler will get it.
//!
//! Otherwise a caller could evade a layer's check with another spelling of the same value. What the
//! layer leaves unchanged is passed on as it was sent, so that a default is still computed for each
//! call and a notification still has the client's URI.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use crate::{
    exchange::Share,
    protocol::{Request, RpcError},
    schema::arguments::Preview,
    service::Context,
    util::{
        RawJson,
        json::{Members, Rewrite, items, members},
    },
};

/// One member of `params`, as the client sent it and as a layer sees it. The context has only a
/// weak reference, since a handler may keep its context for ever.
pub(super) struct LayerView {
    key: &'static str,
    sent: Option<RawJson>,
    shown: RawJson,
    /// `shown` without the defaults, if it has any.
    without_defaults: Option<String>,
    _held: Share,
}

/// Converts `request` for a layer. Keep the returned value alive while the layer runs.
pub(super) fn show_to_layer(
    request: &mut Request,
    cx: &mut Context,
) -> Result<Option<Arc<LayerView>>, RpcError> {
    let Some(server) = &cx.server else { return Ok(None) };
    let Some((key, Preview { converted, with_defaults })) = server.preview(request, cx)? else {
        return Ok(None);
    };
    let (shown, without_defaults) = match with_defaults {
        Some(with_defaults) => (with_defaults, Some(converted)),
        None => (converted, None),
    };
    if request.params.raw(key).map_or("{}", RawJson::as_str) == shown {
        return Ok(None);
    }
    let _held = cx.hold(2 * shown.len())?;
    let sent = request.params.remove(key);
    let shown = RawJson(shown.into());
    request.params.insert(key, shown.clone());
    let view = Arc::new(LayerView { key, sent, shown, without_defaults, _held });
    cx.insert(Arc::downgrade(&view));
    Ok(Some(view))
}

/// Undoes [`show_to_layer`], but keeps the layer's own changes.
pub(super) fn take_from_layer(request: &mut Request, cx: &mut Context) {
    let Some(view) = cx.get::<Weak<LayerView>>().and_then(Weak::upgrade) else { return };
    let passed_on = request.params.remove(view.key).and_then(|passed_on| {
        if passed_on == view.shown {
            return view.sent.clone();
        }
        let bare = view.without_defaults.as_deref();
        let bare =
            bare.and_then(|bare| remove_defaults(passed_on.as_str(), view.shown.as_str(), bare));
        Some(bare.map_or(passed_on, |json| RawJson(json.into())))
    });
    if let Some(passed_on) = passed_on {
        request.params.insert(view.key, passed_on);
    }
    cx.insert(Weak::<LayerView>::new());
}

/// Removes from `changed` the defaults that `shown` adds to `bare`. `None` if it has none of them.
fn remove_defaults(changed: &str, shown: &str, bare: &str) -> Option<String> {
    if shown == bare {
        return None;
    }
    let mut rewrite = Rewrite::new(changed);
    let mut pass_on =
        |key: Option<&str>, value, earlier: Option<(&str, Option<&str>)>| match earlier {
            Some((shown, None)) if shown == value => rewrite.leave_out(),
            Some((shown, Some(bare))) if let Some(text) = remove_defaults(value, shown, bare) => {
                rewrite.put(key, &text)
            }
            _ => rewrite.keep(key, value),
        };
    if let Some(members) = members(changed) {
        let by_key = |json| Some(HashMap::<_, _>::from_iter(Members::parse(json)?.0));
        let (shown, bare) = (by_key(shown)?, by_key(bare)?);
        for (key, value) in members {
            let earlier = shown.get(&key).map(|shown| (*shown, bare.get(&key).copied()));
            pass_on(Some(&key), value, earlier);
        }
    } else {
        let mut earlier = items(shown)?.zip(items(bare)?.map(Some));
        items(changed)?.for_each(|item| pass_on(None, item, earlier.next()));
    }
    rewrite.finish()
}

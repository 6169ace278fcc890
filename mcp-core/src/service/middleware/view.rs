//! Shows a layer the request as the handler will get it.
//!
//! Otherwise a caller could pass a layer's guard with another spelling of the same value. What the
//! layer leaves unchanged goes on as it was sent, so that a default is still computed for each call
//! and a notification still has the client's URI.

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

/// One member of `params`, for as long as a layer has it in another form. The context only points
/// at it, since a handler may keep that for ever.
pub(super) struct View {
    key: &'static str,
    sent: Option<RawJson>,
    shown: RawJson,
    /// `shown` without the defaults, if it has any.
    without_defaults: Option<String>,
    _held: Share,
}

/// Prepares `request` for a layer, which has to run while the result is held.
pub(super) fn show_to_layer(
    request: &mut Request,
    cx: &mut Context,
) -> Result<Option<Arc<View>>, RpcError> {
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
    let (sent, shown) = (request.params.remove(key), RawJson(shown.into()));
    request.params.insert(key, shown.clone());
    let view = Arc::new(View { key, sent, shown, without_defaults, _held });
    cx.insert(Arc::downgrade(&view));
    Ok(Some(view))
}

/// Undoes [`show_to_layer`], but for the layer's own changes.
pub(super) fn take_from_layer(request: &mut Request, cx: &mut Context) {
    let Some(view) = cx.get::<Weak<View>>().and_then(Weak::upgrade) else { return };
    let passed_on = request.params.remove(view.key).and_then(|passed_on| {
        if passed_on == view.shown {
            return view.sent.clone();
        }
        let bare = view.without_defaults.as_deref();
        let bare = bare.and_then(|bare| unfill(passed_on.as_str(), view.shown.as_str(), bare));
        Some(bare.map_or(passed_on, |json| RawJson(json.into())))
    });
    if let Some(passed_on) = passed_on {
        request.params.insert(view.key, passed_on);
    }
    cx.insert(Weak::<View>::new());
}

/// `changed` without the defaults that `shown` has beyond `bare`, unless it has none of them left.
fn unfill(changed: &str, shown: &str, bare: &str) -> Option<String> {
    if shown == bare {
        return None;
    }
    let mut rewrite = Rewrite::new(changed);
    let mut pass_on =
        |key: Option<&str>, value, earlier: Option<(&str, Option<&str>)>| match earlier {
            Some((shown, None)) if shown == value => rewrite.leave_out(),
            Some((shown, Some(bare))) if let Some(text) = unfill(value, shown, bare) => {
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

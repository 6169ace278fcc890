//! Reads a resource under a URI that is equivalent to its own.

use super::requested_uri;
use crate::{
    protocol::{Reply, Request, RpcError, model::ReadResourceResult},
    server::registry::Registry,
    service::{Context, middleware::Next},
    util::RawJson,
};

/// Answers `resources/read` under each spelling of its URI, until one is found. That happens
/// outside the layers, so a layer that guards a URI sees the one that is really read.
pub(in crate::server) async fn read_any_spelling(
    registry: &Registry,
    layers: &Next,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let Ok(asked) = requested_uri(&request.params) else {
        return layers.clone().run(request, cx).await;
    };
    // Only the client's own spelling may show in an error, since a resource may be hidden.
    let mut not_found = RpcError::resource_not_found(&asked);
    let spellings = registry.entries().spellings(&asked);
    for spelling in spellings {
        let mut request = request.clone();
        request.params.insert("uri", RawJson::of(&spelling));
        match layers.clone().run(request, cx.clone()).await {
            Err(error) if error.code != RpcError::RESOURCE_NOT_FOUND => return Err(error),
            Err(error) if spelling == asked => not_found = error,
            Err(_) => {}
            Ok(reply) => return Ok(respelled(reply, &spelling, &asked)),
        }
    }
    Err(not_found)
}

/// The client finds the contents under the URI that it has `asked` for.
fn respelled(mut reply: Reply, read: &str, asked: &str) -> Reply {
    if let Some(ReadResourceResult { contents, .. }) = reply.get_mut() {
        for part in contents.iter_mut().filter(|part| part.uri == read) {
            asked.clone_into(&mut part.uri);
        }
    }
    reply
}

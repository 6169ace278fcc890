//! Lets a client read a resource by any URI that is equivalent to the registered one.

use super::requested_uri;
use crate::{
    protocol::{Reply, Request, RpcError, model::ReadResourceResult},
    server::registry::Registry,
    service::{Context, middleware::Next},
    util::RawJson,
};

/// Tries `resources/read` with each spelling of its URI, until a resource is found. This runs
/// outside the layers, so that a layer that guards a URI sees the one that is really read.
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

/// Replaces the URI that was `read` with the one that the client `asked` for, in the contents.
fn respelled(mut reply: Reply, read: &str, asked: &str) -> Reply {
    if let Some(ReadResourceResult { contents, .. }) = reply.get_mut() {
        for part in contents.iter_mut().filter(|part| part.uri == read) {
            asked.clone_into(&mut part.uri);
        }
    }
    reply
}

//! Keeps the links in a router's results pointing at its own resources, after `map_uris`.

use std::sync::Arc;

use super::Template;
use crate::{
    protocol::{
        Request,
        model::{CallToolResult, Content},
    },
    service::{
        Context,
        middleware::{Middleware, Next},
    },
};

/// Returns a layer that rewrites each link or embedded resource at one of the `earlier` URIs or
/// templates.
pub(in crate::server) fn relinking(
    earlier: Vec<String>,
    rewrite: impl Fn(&str) -> String + Send + Sync + 'static,
) -> impl Middleware {
    let templates: Vec<_> = earlier.iter().filter_map(|uri| Template::parse(uri).ok()?).collect();
    let relink = Arc::new(move |result: &mut CallToolResult| {
        for block in &mut result.content {
            let uri = match block {
                Content::ResourceLink(link) => &mut link.uri,
                Content::Resource(embedded) => &mut embedded.resource.uri,
                _ => continue,
            };
            if earlier.contains(uri) || templates.iter().any(|it| it.variables(uri).is_some()) {
                *uri = rewrite(uri);
            }
        }
    });
    move |request: Request, cx: Context, next: Next| {
        let relink = relink.clone();
        next.map_tool_result(move |result| relink(result)).run(request, cx)
    }
}

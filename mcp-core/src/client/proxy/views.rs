//! Serves the views of a host's servers, so that each view reaches its own server's tools.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ProxyCore;
use crate::{
    apps::page::{Names, with_names},
    client::{Host, Result, host::merged_view_uri},
    protocol::{Method, Reply, Request, model::*},
    service::Context,
};

/// Returns the URI in `request`, if that reads a view by its merged URI.
pub(super) fn read_by(request: &Request, host: &Host) -> Option<String> {
    let uri = request.params.text("uri").ok().filter(|_| request.is(Method::ReadResource))?;
    host.owner_of_view(&uri).map(|_| uri.into_owned())
}

impl ProxyCore {
    pub(super) async fn read_view(
        &self,
        host: &Host,
        uri: &str,
        request: Request,
        cx: &Context,
    ) -> Result<Reply> {
        let mut reply = self.forward(request, cx).await?;
        if let Some((member, _)) = host.owner_of_view(uri)
            && let Some(ReadResourceResult { contents, .. }) = reply.get_mut()
        {
            member.started(|_| ()).await;
            let names = host.names_for_views(member);
            for part in contents {
                part.uri = merged_view_uri(&member.name, &part.uri).unwrap_or(part.uri.clone());
                translate(part, &names);
            }
        }
        Ok(reply)
    }
}

/// Adds the script that translates `names`, if `part` is a view's page.
fn translate(part: &mut ResourceContents, names: &Names<'_>) {
    let mime_type = part.mime_type.as_deref().unwrap_or_default();
    if !(mime_type.starts_with("text/html") && mime_type.contains("mcp-app")) {
        return;
    }
    if let Some(html) = &mut part.text {
        *html = with_names(html, names);
    }
    if let Some(blob) = &mut part.blob
        && let Ok(bytes) = BASE64_STANDARD.decode(&*blob)
        && let Ok(html) = String::from_utf8(bytes)
    {
        *blob = BASE64_STANDARD.encode(with_names(&html, names));
    }
}

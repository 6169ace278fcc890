//! Lets an extension of the protocol change a tool, and bring other items with it.

use std::sync::Arc;

use super::ToolSpec;
use crate::{protocol::model::ToolInfo, server::Router, util::opaque_debug};

type Extend = Arc<dyn Fn(&mut ToolInfo) -> Router + Send + Sync>;

/// What extensions have added to one tool.
#[derive(Clone, Default)]
pub(crate) struct ToolExtensions {
    pending: Vec<Extend>,
    /// The URI and the MIME type of each resource that the server must have.
    pub needed: Vec<(String, String)>,
    /// The URIs of the resources that came with the tool, and that go with it.
    pub brought: Vec<String>,
}

opaque_debug!(ToolExtensions);

impl ToolSpec {
    /// Runs `extend` when the tool is registered, and merges the router that it returns. This is how
    /// an extension such as [Apps](crate::apps) gives a tool its metadata and its resources.
    ///
    /// `extend` gets the tool under its final name, and the prefix that `nest` has put before the
    /// name. The router's items get the tool's scopes, tags and `visible_if` conditions, and its
    /// resources are removed with the tool. The tool of a [`ToolSource`](crate::ToolSource) cannot
    /// bring items.
    pub fn extend_with(
        mut self,
        extend: impl Fn(&mut ToolInfo, &str) -> Router + Send + Sync + 'static,
    ) -> Self {
        let own_name = self.info.name.clone();
        self.extensions.pending.push(Arc::new(move |tool| {
            let prefix = tool.name.strip_suffix(&own_name).unwrap_or_default().to_owned();
            extend(tool, &prefix)
        }));
        self
    }

    /// Makes the tool's registration fail unless the server has registered a resource at `uri`, or a
    /// template for it, with this MIME type.
    pub fn needs_resource(mut self, uri: &str, mime_type: &str) -> Self {
        self.extensions.needed.push((uri.to_owned(), mime_type.to_owned()));
        self
    }

    /// Runs the tool's extensions, and returns all that they bring.
    pub(in crate::server) fn run_extensions(&mut self) -> Option<Router> {
        let pending = std::mem::take(&mut self.extensions.pending);
        let mut info = (!pending.is_empty()).then(|| self.whole_info())?;
        let routers = pending.into_iter().map(|extend| extend(&mut info));
        let brought = routers.reduce(|all, router| all.merge(router))?.with_access_of(&self.common);
        self.set_info(info);
        self.extensions.brought = brought.resource_uris();
        Some(brought)
    }
}

//! Keeps apart the views of a host's servers, which may have the same `ui://` URIs.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Host, Member};
use crate::{
    apps::{SCHEME, page::Names},
    client::{Client, listed::Listed},
    protocol::model::ToolInfo,
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Returns what stands in the place of `ui://` in the merged URIs of this server.
fn uri_start(server: &str) -> String {
    format!("{SCHEME}{}.server/", utf8_percent_encode(server, ESCAPED))
}

/// Returns the merged form of one of this server's URIs, if it is that of a view.
pub(in crate::client) fn merged_view_uri(server: &str, uri: &str) -> Option<String> {
    uri.strip_prefix(SCHEME).map(|rest| uri_start(server) + rest)
}

/// Gives a view, or a tool's link to one, its merged URI.
pub(super) fn with_merged_views<T: Listed>(mut item: T, member: &Member) -> T {
    let merge = |uri: &mut String| {
        if let Some(merged) = merged_view_uri(&member.name, uri) {
            *uri = merged;
        }
    };
    match item.as_tool() {
        Some(tool) => tool.view_uris_mut().for_each(merge),
        None => merge(item.key_mut()),
    }
    item
}

impl Host {
    /// Returns the client of the server that has the [view](crate::apps) with this merged URI.
    ///
    /// Send the view's requests to that client, as they are: it knows the tools by the names that
    /// the view uses. Refuse a call unless the tool [`is_for_views`](ToolInfo::is_for_views).
    pub fn server_of_view(&self, uri: &str) -> Option<&Client> {
        self.owner_of_view(uri).map(|(member, _)| &member.client)
    }

    /// Returns the server that a merged `ui://` URI names, and that server's own URI.
    pub(in crate::client) fn owner_of_view(&self, uri: &str) -> Option<(&Arc<Member>, String)> {
        uri.starts_with(SCHEME).then_some(())?;
        self.0.members.iter().find_map(|member| {
            let rest = uri.strip_prefix(&uri_start(&member.name))?;
            Some((member, format!("{SCHEME}{rest}")))
        })
    }

    /// Returns how the names that the views of `member` use differ from the merged ones.
    pub(in crate::client) fn names_for_views<'a>(&self, member: &'a Arc<Member>) -> Names<'a> {
        let tools = (self.catalog::<ToolInfo>().into_iter())
            .filter(|(owner, _)| Arc::ptr_eq(owner, member))
            .map(|(_, tool)| (tool.own_name, tool.item.name))
            .filter(|(own, merged)| *merged != member.naming.full(own))
            .collect();
        let uri_start = Some(uri_start(&member.name));
        Names { tool_prefix: &member.naming.prefix, tools, uri_start }
    }
}

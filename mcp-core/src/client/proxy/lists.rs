//! Cleans up one page of a single server's list for the proxy's caller.

use std::collections::HashSet;

use super::{forward::passing_through, results::anonymized};
use crate::{
    client::{
        Client, Result,
        cache::{ListAge, time_to_live},
        lenient::{self, Lenient},
        listed::{Listed, PageReader, next_cursor},
    },
    protocol::{Method, Params, Reply, Request, ResultMessage, model::*},
    service::Context,
    util::{
        RawJson,
        json::{Members, object},
    },
};

/// What is known of a request for a page before it goes to the server.
pub(super) struct PageRequest {
    cursor: Option<String>,
    tools_generation: u64,
}

impl PageRequest {
    /// Returns `None` if `request` is not for a list.
    pub fn of(request: &Request, client: &Client) -> Option<Self> {
        use Method::{ListPrompts, ListResourceTemplates, ListResources, ListTools};
        let method = Method::of(request)?;
        matches!(method, ListTools | ListPrompts | ListResources | ListResourceTemplates).then(
            || Self {
                cursor: request.params.get("cursor").ok().flatten(),
                tools_generation: client.core().current_cache().tools_generation(),
            },
        )
    }

    pub async fn reply(
        &self,
        method: &str,
        result: &RawJson,
        client: &Client,
        cx: &Context,
    ) -> Result<Reply> {
        match Method::parse(method) {
            Some(ToolInfo::METHOD) => {
                self.page::<ToolInfo, ListToolsResult>(result, client, cx).await
            }
            Some(PromptInfo::METHOD) => {
                self.page::<PromptInfo, ListPromptsResult>(result, client, cx).await
            }
            Some(ResourceInfo::METHOD) => {
                self.page::<ResourceInfo, ListResourcesResult>(result, client, cx).await
            }
            _ => {
                self.page::<ResourceTemplateInfo, ListResourceTemplatesResult>(result, client, cx)
                    .await
            }
        }
    }

    /// Leaves out duplicates, and items for which a strict caller would refuse the whole page.
    async fn page<T: Listed + serde::Serialize, R: Lenient + ResultMessage>(
        &self,
        result: &RawJson,
        client: &Client,
        cx: &Context,
    ) -> Result<Reply> {
        let page = Members::parse(result.as_str()).unwrap_or_default();
        let (mut cursor, mut keys) = (next_cursor(&page), HashSet::new());
        // A server that ignores cursors has sent the first page again, with the same cursor. Drop
        // that cursor, or the caller would ask for this page for ever.
        if cursor.take_if(|next| Some(&**next) == self.cursor.as_deref()).is_some() {
            keys = first_keys::<T>(client, cx).await.unwrap_or_default();
        }
        let client = client.core();
        let age = ListAge { generation: self.tools_generation, ttl: time_to_live(&page) };
        let has_headers = cx.exchange.mirroring_head.is_some() || client.connector.sends_headers();
        let items = PageReader::new(&client.settings.limits).read::<T>(result)?.into_iter();
        let mut items: Vec<T> = items.filter_map(|item| client.item_or_log(item)).collect();
        items.retain_mut(|item| client.admit(item, &mut keys, age, has_headers));
        items.iter_mut().filter_map(T::as_tool).for_each(complete_schema);

        let (items, cursor) = (RawJson::of(&items), RawJson::of(&cursor));
        let own = [(T::MEMBER, items.as_str()), ("nextCursor", cursor.as_str())];
        let others = page.0.iter().map(|(key, value)| (&**key, *value));
        let others = others.filter(|(key, _)| own.iter().all(|(replaced, _)| replaced != key));
        lenient::read::<R>(&object(others.chain(own)), "the server's list").map(anonymized)
    }
}

/// Fetches the first page, and returns the keys of its items.
async fn first_keys<T: Listed>(client: &Client, cx: &Context) -> Option<HashSet<String>> {
    let request = Request::new(0, T::METHOD, Params::default());
    let result = client.core().send(&request, &passing_through(&request, cx)).await.ok()?;
    let items = PageReader::new(&client.core().settings.limits).read::<T>(&result).ok()?;
    Some(items.iter().flatten().map(|item| item.key().to_owned()).collect())
}

/// Adds a missing `"type": "object"` to a tool's `inputSchema`. The TypeScript SDK refuses all
/// tools because of one that lacks it.
pub(super) fn complete_schema(tool: &mut ToolInfo) {
    if let Some(schema) = tool.input_schema.as_object_mut() {
        schema.entry("type").or_insert("object".into());
    }
}

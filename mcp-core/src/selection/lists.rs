//! Fetches a service's lists as the caller of a request would see them.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    protocol::{Method, Params, Reply, Request, ResultMessage, RpcError, model::*},
    service::{
        Context, Service,
        filter::{Indirect, ItemFilter, ToolKind, tags_in},
    },
    util::{Object, RawJson, at_limit, json::decoded_bytes},
};

/// The result of one of the four list methods.
pub(super) trait Listing: ResultMessage {
    type Item: Item;
    const METHOD: Method;

    fn items(&mut self) -> &mut Vec<Self::Item>;
    fn take_cursor(&mut self) -> Option<String>;
}

pub(super) trait Item: Send {
    fn meta(&self) -> &Option<Object>;
    fn kind(&self) -> ToolKind;

    fn is_allowed_by(&self, filter: &ItemFilter) -> bool {
        filter.allows(tags_in(self.meta()), self.kind())
    }
}

macro_rules! listings {
    ($($result:ident.$items:ident: $item:ty, $method:ident, $kind:expr;)*) => {$(
        impl Listing for $result {
            type Item = $item;
            const METHOD: Method = Method::$method;

            fn items(&mut self) -> &mut Vec<$item> {
                &mut self.$items
            }

            fn take_cursor(&mut self) -> Option<String> {
                self.next_cursor.take()
            }
        }

        impl Item for $item {
            fn meta(&self) -> &Option<Object> {
                &self.meta
            }

            fn kind(&self) -> ToolKind {
                let kind: fn(&Self) -> ToolKind = $kind;
                kind(self)
            }
        }
    )*};
}

listings! {
    ListToolsResult.tools: ToolInfo, ListTools, ToolKind::of;
    ListPromptsResult.prompts: PromptInfo, ListPrompts, |_| ToolKind::default();
    ListResourcesResult.resources: ResourceInfo, ListResources, |_| ToolKind::default();
    ListResourceTemplatesResult.resource_templates: ResourceTemplateInfo, ListResourceTemplates, |_| ToolKind::default();
}

/// All pages of a list.
#[cfg_attr(not(feature = "tool-search"), expect(dead_code))]
pub(super) struct WholeList<T> {
    pub items: Vec<T>,
    /// The name and version of the server that has sent it.
    pub server_info: Option<Arc<RawJson>>,
    pub is_one_page: bool,
}

pub(super) struct Lists<'a> {
    service: &'a dyn Service,
    /// The `_meta` of the caller's request, which a layer may read.
    meta: Option<RawJson>,
    pub cx: &'a Context,
    first_page: Indirect,
}

impl<'a> Lists<'a> {
    /// For lists that are fetched to check the request with these `params`.
    pub fn for_lookup(service: &'a dyn Service, params: &Params, cx: &'a Context) -> Self {
        Self { service, meta: params.raw("_meta").cloned(), cx, first_page: Indirect::Lookup }
    }

    /// For a list that is fetched in the place of the request, and so counts towards its limits.
    #[cfg(feature = "tool-search")]
    pub fn in_place_of(service: &'a dyn Service, params: &Params, cx: &'a Context) -> Self {
        Self { first_page: Indirect::List, ..Self::for_lookup(service, params, cx) }
    }

    pub async fn all<R: Listing>(&self) -> Result<Vec<R::Item>, RpcError> {
        match self.page(R::METHOD, None).await {
            Ok(first) => Ok(self.with_later_pages::<R>(first).await?.items),
            Err(error) if error.code == RpcError::METHOD_NOT_FOUND => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    pub async fn tags(&self) -> Result<BTreeSet<String>, RpcError> {
        fn of(items: Vec<impl Item>) -> Vec<String> {
            items.iter().flat_map(|item| tags_in(item.meta())).map(String::from).collect()
        }
        let all = [
            of(self.all::<ListToolsResult>().await?),
            of(self.all::<ListPromptsResult>().await?),
            of(self.all::<ListResourcesResult>().await?),
            of(self.all::<ListResourceTemplatesResult>().await?),
        ];
        Ok(all.into_iter().flatten().collect())
    }

    pub async fn page(&self, method: Method, cursor: Option<&str>) -> Result<Reply, RpcError> {
        let (mut params, mut cx) = (Params::default(), self.cx.clone());
        if let Some(meta) = &self.meta {
            params.insert("_meta", meta.clone());
        }
        if let Some(cursor) = cursor {
            params.insert("cursor", RawJson::of(&cursor));
        }
        cx.insert(if cursor.is_none() { self.first_page } else { Indirect::Lookup });
        self.service.call(Request::new(cx.request_id().clone(), method, params), cx).await
    }

    /// Follows the cursors from the `first` page on, within `Limits::list_bytes`.
    pub async fn with_later_pages<R: Listing>(
        &self,
        first: Reply,
    ) -> Result<WholeList<R::Item>, RpcError> {
        let (mut page, server_info) = first.into_typed::<R>()?;
        let (mut items, mut bytes, mut held) = (Vec::new(), 0, self.cx.hold(0)?);
        while let Some(cursor) = page.take_cursor().filter(|cursor| !cursor.is_empty()) {
            // Even an empty page counts, so that a list without an end is refused.
            let size = decoded_bytes(RawJson::of(&page).as_str()).max(8 << 10);
            let limit = self.cx.limits().list_bytes;
            bytes += size;
            if bytes > limit {
                at_limit("list_bytes");
                let message = format!("A list is over the limit of {limit} bytes (`list_bytes`).");
                return Err(RpcError::internal(message));
            }
            held.grow(size)?;
            items.append(page.items());
            page = self.page(R::METHOD, Some(&cursor)).await?.into_typed()?.0;
        }
        items.append(page.items());
        Ok(WholeList { items, server_info, is_one_page: bytes == 0 })
    }
}

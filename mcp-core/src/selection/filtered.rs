//! Applies a filter to a service that is not a `Server`, by what its lists say of each item.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;

use super::{
    lists::{Item, Listing, Lists},
    skills,
};
use crate::{
    protocol::{Method, Params, Reply, Request, RpcError, model::*},
    server::resources::{MAX_URI_BYTES, Template},
    service::{
        Context, Service, check_subscriptions,
        filter::{Indirect, ItemFilter},
        is_from_wrapper,
    },
    util::{RawJson, excerpt, uri::normalize},
};

pub(super) struct Filtered {
    pub service: Arc<dyn Service>,
    pub filter: ItemFilter,
}

#[async_trait]
impl Service for Filtered {
    async fn call(&self, mut request: Request, cx: Context) -> Result<Reply, RpcError> {
        let is_for_wrapper = is_from_wrapper(&request, &cx);
        let params = &mut request.params;
        let lists = Lists::for_lookup(&*self.service, params, &cx);
        match Method::parse(&request.method) {
            Some(Method::ListTools) => return self.list::<ListToolsResult>(request, cx).await,
            Some(Method::CallTool) => {
                let name = checked_text(params, "name")?;
                let tools = lists.all::<ListToolsResult>().await?;
                self.require("tool", &name, tools.iter().find(|tool| tool.name == name))?;
            }
            // No list says whether the method of an unknown extension writes.
            None if self.filter.only_reading
                && !is_for_wrapper
                && !skills::is_of_extension(&request.method) =>
            {
                return Err(RpcError::method_not_found(&request.method));
            }
            // The protocol's other methods only read.
            _ if self.filter.tags.is_empty() => {}
            Some(Method::ListPrompts) => return self.list::<ListPromptsResult>(request, cx).await,
            Some(Method::ListResources) => {
                return self.list::<ListResourcesResult>(request, cx).await;
            }
            Some(Method::ListResourceTemplates) => {
                return self.list::<ListResourceTemplatesResult>(request, cx).await;
            }
            Some(Method::GetPrompt) => {
                self.require_prompt(&checked_text(params, "name")?, &lists).await?;
            }
            Some(Method::ReadResource | Method::Subscribe) => {
                self.require_resource(&checked_text(params, "uri")?, &lists).await?;
            }
            Some(Method::Complete) => match params.require("ref")? {
                Reference::Prompt(prompt) => self.require_prompt(&prompt.name, &lists).await?,
                Reference::Resource(template) => {
                    self.require_resource(&template.uri, &lists).await?
                }
            },
            Some(Method::Listen) => self.drop_subscriptions(params, &lists).await?,
            None if skills::is_of_extension(&request.method) => {
                let listed = ListedResources::fetch(&lists).await?;
                let (method, uri) = (request.method.clone(), checked_text(params, "uri"));
                let reply = self.service.call(request, cx).await?;
                let uri = uri.unwrap_or_default();
                return skills::keep_readable(reply, &method, &uri, &listed, &self.filter);
            }
            _ => {}
        }
        self.service.call(request, cx).await
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&*self.service)
    }
}

/// Returns a member, and leaves it only once, so that the service reads the one that is checked.
fn checked_text(params: &mut Params, key: &'static str) -> Result<String, RpcError> {
    let text: String = params.require(key)?;
    params.insert(key, RawJson::of(&text));
    Ok(text)
}

impl Filtered {
    async fn list<R: Listing>(&self, request: Request, mut cx: Context) -> Result<Reply, RpcError> {
        cx.insert(Indirect::List);
        let (mut page, server_info) = self.service.call(request, cx).await?.into_typed::<R>()?;
        page.items().retain(|item| item.is_allowed_by(&self.filter));
        Ok(server_info.iter().fold(page.into(), Reply::with_server_info))
    }

    fn require(&self, kind: &str, name: &str, item: Option<&impl Item>) -> Result<(), RpcError> {
        if item.is_some_and(|item| item.is_allowed_by(&self.filter)) {
            return Ok(());
        }
        Err(RpcError::invalid_params(format!("Unknown {kind} `{}`.", excerpt(name))))
    }

    async fn require_prompt(&self, name: &str, lists: &Lists<'_>) -> Result<(), RpcError> {
        let prompts = lists.all::<ListPromptsResult>().await?;
        self.require("prompt", name, prompts.iter().find(|prompt| prompt.name == name))
    }

    async fn require_resource(&self, uri: &str, lists: &Lists<'_>) -> Result<(), RpcError> {
        let mut is_allowed = ListedResources::fetch(lists).await?.allows(uri, &self.filter);
        // A view goes with its tool. It seldom has tags, and its server need not list it.
        if !is_allowed && uri.starts_with(crate::apps::SCHEME) {
            let shows =
                |tool: &ToolInfo| tool.view_uri() == Some(uri) && tool.is_allowed_by(&self.filter);
            is_allowed = lists.all::<ListToolsResult>().await?.iter().any(shows);
        }
        is_allowed.then_some(()).ok_or_else(|| RpcError::resource_not_found(uri))
    }

    /// Takes the resources that are not served out of the filter of `subscriptions/listen`.
    async fn drop_subscriptions(
        &self,
        params: &mut Params,
        lists: &Lists<'_>,
    ) -> Result<(), RpcError> {
        let Some(mut asked) = params.get::<SubscriptionFilter>("notifications")? else {
            return Ok(());
        };
        if let Some(uris) = &mut asked.resource_subscriptions {
            check_subscriptions(&*uris, lists.cx.limits())?;
            let listed = ListedResources::fetch(lists).await?;
            uris.retain(|uri| listed.allows(uri, &self.filter));
            params.insert("notifications", RawJson::of(&asked));
        }
        Ok(())
    }
}

pub(super) struct ListedResources {
    /// The first resource for each normal form of a URI.
    fixed: BTreeMap<String, ResourceInfo>,
    /// Each template, after its parsed form if it uses only the expressions that Tenon has.
    templates: Vec<(Option<Template>, ResourceTemplateInfo)>,
}

impl ListedResources {
    async fn fetch(lists: &Lists<'_>) -> Result<Self, RpcError> {
        let fixed = lists.all::<ListResourcesResult>().await?.into_iter();
        let templates = lists.all::<ListResourceTemplatesResult>().await?.into_iter();
        let parsed =
            |info: &ResourceTemplateInfo| Template::parse(&info.uri_template).ok().flatten();
        Ok(Self {
            fixed: fixed.rev().map(|info| (normalize(&info.uri), info)).collect(),
            templates: templates.map(|info| (parsed(&info), info)).collect(),
        })
    }

    /// Returns true if `filter` allows the resource at `uri`, or else the first template for it.
    pub fn allows(&self, uri: &str, filter: &ItemFilter) -> bool {
        if uri.len() > MAX_URI_BYTES {
            return false;
        }
        let normal = normalize(uri);
        if let Some(resource) = self.fixed.get(&normal) {
            return resource.is_allowed_by(filter);
        }
        let matches = |(parsed, info): &&(Option<Template>, ResourceTemplateInfo)| match parsed {
            _ if info.uri_template == uri => true,
            Some(template) => {
                template.variables(uri).or_else(|| template.variables(&normal)).is_some()
            }
            None => info.uri_template.split('{').next().is_some_and(|start| uri.starts_with(start)),
        };
        self.templates.iter().find(matches).is_some_and(|(_, info)| info.is_allowed_by(filter))
    }

    /// Returns true if `filter` allows a resource in `directory`, or a template for that directory.
    pub fn allows_any_below(&self, directory: &str, filter: &ItemFilter) -> bool {
        let start = format!("{}/", normalize(directory).trim_end_matches('/'));
        let after = self.fixed.range(start.clone()..);
        after.take_while(|(uri, _)| uri.starts_with(&start)).any(|(_, it)| it.is_allowed_by(filter))
            || self.allows(&format!("{start}SKILL.md"), filter)
    }
}

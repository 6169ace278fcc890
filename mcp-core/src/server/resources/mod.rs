//! Serves `resources/read`, `resources/list` and `resources/templates/list`.

mod links;
mod sources;
mod spellings;
mod template;

pub(super) use self::{
    links::relinking,
    sources::{SourceEntry, list},
    spellings::read_any_spelling,
};

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

pub(crate) use self::template::Template;
use super::{
    Resource, ResourceSpec,
    completion::add_completers,
    handler::CommonSpec,
    invoke::{Invocable, Invoker, Target},
    lists::{Page, list_result},
    registry::{Registered, Registry},
};
use crate::{
    protocol::{Method, Params, Reply, Request, Result, RpcError, model::*},
    schema::{Arguments, arguments::Checker, publish_input},
    service::Context,
};

/// No real URI is longer than this, and matching templates against megabytes would be slow.
pub(crate) const MAX_URI_BYTES: usize = 64 << 10;

pub(super) struct ResourceEntry {
    pub spec: ResourceSpec,
    checker: Checker,
    pub template: Option<Template>,
    handler: Box<dyn Resource>,
}

impl ResourceEntry {
    pub fn new(mut spec: ResourceSpec, handler: Box<dyn Resource>) -> Result<Self, String> {
        let template = Template::parse(&spec.info.uri)?;
        let any_object = json!({ "type": "object" });
        let (checker, exact) = match spec.common.derived.take().map(|exact| exact.tree()) {
            Some(exact) => (Checker::derived(&exact), exact),
            None => (Checker::simple(&any_object), any_object),
        };
        let published = publish_input(&exact)?;
        let is_in_path =
            |name: &str| template.as_ref().is_some_and(|template| template.has_path_variable(name));
        let mut required =
            published["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(name) = required.find(|name| !is_in_path(name)) {
            return Err(format!("`{name}` is required, so the URI template needs `{{{name}}}`"));
        }
        add_completers(&mut spec.common, &published, |name| {
            template.as_ref().is_some_and(|template| template.has(name))
        })?;
        Ok(Self { spec, checker: checker?, template, handler })
    }

    pub fn matches(&self, uri: &str) -> bool {
        self.template.as_ref().map_or(self.spec.info.uri == uri, |it| it.variables(uri).is_some())
    }
}

/// A resource, with the URI at which a request reads it.
struct ResourceRead {
    resource: Arc<ResourceEntry>,
    uri: String,
}

impl Registered for ResourceRead {
    fn key(&self) -> &str {
        &self.uri
    }

    fn common(&self) -> &CommonSpec {
        self.resource.common()
    }
}

#[async_trait]
impl Invocable for ResourceRead {
    fn method(&self) -> &str {
        Method::ReadResource.name()
    }

    async fn invoke(&self, variables: Arguments, cx: &Context) -> Result<Reply> {
        let Self { resource, uri } = self;
        let ResourceEntry { spec, handler, .. } = &**resource;
        let read = (**handler).read(uri, variables, cx).await?;
        let mut result = read.ok_or_else(|| RpcError::resource_not_found(uri))?;
        result.ttl_ms.get_or_insert(spec.cache.ttl_ms);
        result.cache_scope.get_or_insert(spec.cache.scope);
        Ok(fill_in(result, uri, spec.info.mime_type.as_ref(), &spec.common))
    }
}

fn requested_uri(params: &Params) -> Result<String, RpcError> {
    let uri = params.text("uri")?;
    if uri.len() > MAX_URI_BYTES {
        let message = format!("`params.uri` is longer than {MAX_URI_BYTES} bytes.");
        return Err(RpcError::invalid_params(message));
    }
    Ok(uri.into_owned())
}

/// Sets the URI and MIME type of contents that have no URI. Makes the cache scope private if access
/// to the resource depends on the caller.
fn fill_in(
    mut result: ReadResourceResult,
    uri: &str,
    mime_type: Option<&String>,
    common: &CommonSpec,
) -> Reply {
    for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
        uri.clone_into(&mut contents.uri);
        contents.mime_type = mime_type.cloned().or(contents.mime_type.take());
    }
    if !common.conditions.is_empty() || !common.scopes.is_empty() {
        result.cache_scope = Some(CacheScope::Private);
    }
    result.into()
}

pub(super) async fn read(
    registry: &Registry,
    invoker: &Arc<Invoker>,
    request: Request,
    cx: Context,
) -> Result<Reply, RpcError> {
    let uri = requested_uri(&request.params)?;
    let (resource, variables) = match find(registry, &uri, &cx) {
        Ok(found) => found,
        Err(refusal) => return sources::read(registry, invoker, uri, refusal, request, cx).await,
    };
    let target: Target = Arc::new(ResourceRead { resource: resource.clone(), uri });
    let run = |invoker: Arc<Invoker>, (target, variables), request: Request, cx| {
        invoker.run(target, Ok(variables), request.params, cx)
    };
    invoker.inside_layers(resource.common(), (target, variables), run, request, cx).await
}

/// Finds the resource at exactly `uri`, or else the first matching template with valid variables.
fn find(
    registry: &Registry,
    uri: &str,
    cx: &Context,
) -> Result<(Arc<ResourceEntry>, Arguments), RpcError> {
    let entries = registry.entries();
    let visible = entries.matching(uri).filter(|(it, _)| it.common().is_visible(cx));
    let mut refusal = None;
    for (resource, variables) in visible {
        match resource.checker.check(Some(Value::from(variables).into()), false, cx.limits()) {
            Ok(variables) => return Ok((resource.clone(), variables)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    let mut error = RpcError::resource_not_found(uri);
    error.message.extend(refusal.map(|refusal| format!(" {refusal}")));
    Err(error)
}

/// Returns true if a read of `uri` would find a registered resource that the caller may use.
pub(super) fn can_read(registry: &Registry, uri: &str, cx: &Context) -> bool {
    uri.len() <= MAX_URI_BYTES
        && find(registry, &registry.entries().own_spelling(uri), cx)
            .is_ok_and(|(resource, _)| resource.common().has_scopes(cx))
}

/// Returns true if the caller may not use the resource that a read of `uri` would find.
///
/// Where a read would find none, it returns true if the caller may use none of the resources that
/// `uri` matches. If it matches none, the sources decide in the same way.
pub(super) fn is_hidden(registry: &Registry, uri: &str, cx: &Context) -> bool {
    let entries = registry.entries();
    let uri = &entries.own_spelling(uri);
    if let Ok((resource, _)) = find(registry, uri, cx) {
        return !resource.common().is_permitted(cx);
    }
    let resources = entries.matching(uri).map(|(resource, _)| resource.common().is_permitted(cx));
    let sources = entries.sources.iter().map(|source| source.common.is_permitted(cx));
    resources.max().or_else(|| sources.max()) == Some(false)
}

pub(super) fn list_templates(registry: &Registry, page: &Page<'_>) -> Result<Reply, RpcError> {
    let info = |resource: &ResourceEntry| as_template(resource.spec.info.clone());
    page.reply(&registry.entries().templates, info, list_result!(ListResourceTemplatesResult))
}

pub(super) fn as_template(info: ResourceInfo) -> ResourceTemplateInfo {
    ResourceTemplateInfo {
        uri_template: info.uri,
        name: info.name,
        title: info.title,
        description: info.description,
        mime_type: info.mime_type,
        annotations: info.annotations,
        icons: info.icons,
        meta: info.meta,
        extra: info.extra,
    }
}

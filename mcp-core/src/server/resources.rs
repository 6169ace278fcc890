//! A server's resources and templates.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    Inner, List,
    calls::{Callee, Target},
    complete::{self, add_completers},
    dispatch::{Answering, Methods, at_once},
    entry::{Entry, Item, from_spec},
    lists::{CacheHint, Page, result},
    shelf::Shelved,
    template::Template,
};
use crate::{
    Arguments, Context, Reply, Resource, ResourceSpec, Result,
    arguments::{Checker, Support},
    handler::Shared,
    jsonrpc::{Params, Request, RpcError},
    model::*,
    schema::publish_input,
};

/// No real address is longer, and matching templates against megabytes would be slow.
pub(super) const LONGEST_URI: usize = 64 << 10;

pub(super) const METHODS: Methods = &[
    ("resources/read", |server, request, cx| Box::pin(server.read_resource(request, cx))),
    ("resources/list", |server, request, cx| {
        Box::pin(async move { Page::new(&server, &request.params, &cx)?.resources().await })
    }),
    ("resources/templates/list", |server, request, cx| {
        at_once(Page::new(&server, &request.params, &cx).and_then(|page| page.templates()))
    }),
];

/// A resource as its author registered it.
pub(super) struct ResourceItem(pub ResourceSpec, pub Box<dyn Resource>);

impl Item for ResourceItem {
    from_spec!(Resources, "resource", uri);

    fn methods(&self) -> &'static [Methods] {
        &[METHODS, complete::METHODS]
    }

    fn prepare(self: Box<Self>) -> Result<Entry, String> {
        let Self(mut spec, handler) = *self;
        let template = Template::parse(&spec.info.uri)?;
        let any_object = json!({ "type": "object" });
        let (checker, exact) = match spec.shared.derived.take() {
            Some(exact) => (Checker::derived(&exact, Support::FULL), exact),
            None => (Checker::simple(&any_object), any_object),
        };
        let published = publish_input(&exact)?;
        let always_given =
            |name: &str| template.as_ref().is_some_and(|template| template.always_gives(name));
        let mut required =
            published["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(name) = required.find(|name| !always_given(name)) {
            return Err(format!("`{name}` is required, so the address needs `{{{name}}}`"));
        }
        add_completers(&mut spec.shared, &published, |name| {
            template.as_ref().is_some_and(|template| template.has(name))
        })?;
        Ok(Entry::Resource(Arc::new(ResourceEntry { spec, checker: checker?, template, handler })))
    }
}

pub(super) struct ResourceEntry {
    pub spec: ResourceSpec,
    checker: Checker,
    pub template: Option<Template>,
    handler: Box<dyn Resource>,
}

/// A resource at the address that a request has named.
struct Reading {
    resource: Arc<ResourceEntry>,
    uri: String,
}

impl Shelved for Reading {
    fn key(&self) -> &str {
        &self.uri
    }

    fn shared(&self) -> &Shared {
        self.resource.shared()
    }
}

#[async_trait]
impl Callee for Reading {
    fn method(&self) -> &'static str {
        "resources/read"
    }

    async fn invoke(&self, variables: Arguments, cx: &Context) -> Result<Reply> {
        let (ResourceEntry { spec, handler, .. }, uri) = (&*self.resource, &self.uri);
        let read = (**handler).read(uri, variables, cx).await?;
        let mut result = read.ok_or_else(|| RpcError::resource_not_found(uri))?;
        result.ttl_ms.get_or_insert(spec.cache.ttl_ms);
        result.cache_scope.get_or_insert(spec.cache.scope);
        Ok(fill_in(result, uri, spec.info.mime_type.as_ref(), &spec.shared))
    }
}

pub(super) fn requested_uri(params: &Params) -> Result<String, RpcError> {
    let uri = params.text("uri")?;
    if uri.len() > LONGEST_URI {
        return Err(RpcError::invalid_params(format!(
            "`params.uri` is longer than {LONGEST_URI} bytes."
        )));
    }
    Ok(uri.into_owned())
}

pub(super) fn fill_in(
    mut result: ReadResourceResult,
    uri: &str,
    mime_type: Option<&String>,
    shared: &Shared,
) -> Reply {
    for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
        uri.clone_into(&mut contents.uri);
        contents.mime_type = mime_type.cloned().or(contents.mime_type.take());
    }
    if !shared.conditions.is_empty() || !shared.scopes.is_empty() {
        result.cache_scope = Some(CacheScope::Private);
    }
    result.into()
}

impl Inner {
    async fn read_resource(
        self: Arc<Self>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let uri = requested_uri(&request.params)?;
        match self.find_resource(&uri, &cx) {
            Ok((resource, variables)) => {
                let found =
                    (Arc::new(Reading { resource: resource.clone(), uri }) as Target, variables);
                self.behind_layers(resource.shared(), found, Self::run_resource, request, cx).await
            }
            Err(refusal) => self.read_sources(uri, refusal, request, cx).await,
        }
    }

    fn run_resource(
        self: Arc<Self>,
        (target, variables): (Target, Arguments),
        request: Request,
        cx: Context,
    ) -> Answering {
        self.run(target, Ok(variables), request.params, cx)
    }

    /// A fixed address wins; then the first template that fits, with variables of the right types.
    pub(super) fn find_resource(
        &self,
        uri: &str,
        cx: &Context,
    ) -> Result<(Arc<ResourceEntry>, Arguments), RpcError> {
        let mut refusal = None;
        for (resource, variables) in
            self.shelves().matching(uri).filter(|(resource, _)| resource.shared().is_visible(cx))
        {
            match resource.checker.check(Some(Value::from(variables).into()), false, cx.limits()) {
                Ok(variables) => return Ok((resource.clone(), variables)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        let mut error = RpcError::resource_not_found(uri);
        error.message.extend(refusal.map(|refusal| format!(" {refusal}")));
        Err(error)
    }
}

impl Page<'_> {
    fn templates(&self) -> Result<Reply, RpcError> {
        let info = |resource: &ResourceEntry| as_template(resource.spec.info.clone());
        self.reply(&self.server.shelves().templates, info, result!(ListResourceTemplatesResult))
    }
}

fn as_template(info: ResourceInfo) -> ResourceTemplateInfo {
    let ResourceInfo {
        uri,
        name,
        title,
        description,
        mime_type,
        annotations,
        icons,
        meta,
        extra,
        size: _,
    } = info;
    ResourceTemplateInfo {
        uri_template: uri,
        name,
        title,
        description,
        mime_type,
        annotations,
        icons,
        meta,
        extra,
    }
}

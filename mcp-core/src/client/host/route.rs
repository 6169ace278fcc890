//! Finds which of a host's servers a request is for.

use std::sync::Arc;

use super::{Host, Member, member::Lists};
use crate::{
    backend::Topic,
    client::Result,
    protocol::{
        Method, Request, RpcError,
        model::{PromptInfo, Reference, ToolInfo},
    },
    util::{RawJson, uri::normalize},
};

/// On whose behalf a request is made.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Audience {
    /// The tools that are only for views do not exist for it.
    Model,
    /// A proxy's caller, which is a host itself and passes on the calls of views too.
    Anyone,
}

impl Host {
    /// Returns the server for `request`, and rewrites a merged name in it to the server's own.
    pub(in crate::client) async fn route(
        &self,
        request: &mut Request,
        audience: Audience,
    ) -> Result<&Arc<Member>> {
        let method = Method::of(request);
        let params = &mut request.params;
        match method {
            Some(Method::CallTool | Method::GetPrompt) => {
                let name: String = params.require("name")?;
                let (member, name) = if method == Some(Method::CallTool) {
                    self.owner_by_name::<ToolInfo>(&name, audience).await?
                } else {
                    self.owner_by_name::<PromptInfo>(&name, audience).await?
                };
                params.insert("name", RawJson::of(&name));
                Ok(member)
            }
            Some(Method::ReadResource) => {
                let uri: String = params.require("uri")?;
                let Some((member, own)) = self.owner_of_view(&uri) else {
                    return self.owner_of(&uri).await;
                };
                params.insert("uri", RawJson::of(&own));
                Ok(member)
            }
            Some(Method::Complete) => match params.require("ref")? {
                Reference::Resource(mut template) => {
                    let Some((member, own)) = self.owner_of_view(&template.uri) else {
                        return self.owner_of(&template.uri).await;
                    };
                    template.uri = own;
                    params.insert("ref", RawJson::of(&Reference::Resource(template)));
                    Ok(member)
                }
                Reference::Prompt(mut prompt) => {
                    let (member, name) =
                        self.owner_by_name::<PromptInfo>(&prompt.name, audience).await?;
                    prompt.name = name;
                    params.insert("ref", RawJson::of(&Reference::Prompt(prompt)));
                    Ok(member)
                }
            },
            _ => Err(RpcError::method_not_found(&request.method).into()),
        }
    }

    pub(super) async fn owner_of(&self, uri: &str) -> Result<&Arc<Member>> {
        if let Some(member) = self.best_fit(uri).await {
            return Ok(member);
        }
        self.renew(&Topic::Resources).await;
        self.best_fit(uri).await.ok_or_else(|| RpcError::resource_not_found(uri).into())
    }

    /// Returns the first server that lists `uri`, or else an equivalent URI. Failing that, the one
    /// whose template has the longest literal start in common with it. Failing that, the first that
    /// lists anything with its scheme, as for a resource link in a result.
    async fn best_fit(&self, uri: &str) -> Option<&Arc<Member>> {
        let normal = normalize(uri);
        let scheme = normal.split_inclusive(':').next().unwrap_or_default();
        let has_scheme = |known: &&String| {
            known.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        let fit = |lists: &Lists| {
            let templates = lists.templates.iter().map(|template| &template.uri_template);
            let resources = lists.resources.iter().map(|resource| &resource.uri);
            let mut listed = resources.chain(templates.clone()).filter(has_scheme);
            if listed.clone().any(|known| known == uri) {
                return Some(usize::MAX);
            }
            if listed.clone().any(|known| normalize(known) == normal) {
                return Some(usize::MAX - 1);
            }
            let starts = templates
                .filter_map(|template| template.split('{').next())
                .filter(|start| uri.starts_with(start) || normal.starts_with(&normalize(start)));
            starts.map(str::len).max().or(listed.next().map(|_| 0))
        };
        let mut best = None;
        for member in &self.0.members {
            match member.started(fit).await {
                Some(usize::MAX) => return Some(member),
                Some(fit) if best.is_none_or(|(best, _)| fit > best) => best = Some((fit, member)),
                _ => {}
            }
        }
        best.map(|(_, member)| member)
    }
}

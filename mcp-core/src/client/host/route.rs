//! Which of a host's servers a request is for.

use std::sync::Arc;

use super::{Host, Member, member::Lists};
use crate::{
    backend::Topic,
    client::{ClientError, Result},
    protocol::{
        Method, Request, RpcError,
        model::{PromptInfo, Reference, ToolInfo},
    },
    util::{RawJson, uri::normalize},
};

impl Host {
    /// Finds the server, and puts the name that it knows into `request`.
    pub(in crate::client) async fn route(&self, request: &mut Request) -> Result<&Arc<Member>> {
        let method = Method::of(request);
        let (params, refused) = (&mut request.params, ClientError::Protocol);
        match method {
            Some(Method::CallTool | Method::GetPrompt) => {
                let name: String = params.require("name").map_err(refused)?;
                let (member, name) = if method == Some(Method::CallTool) {
                    self.owner_by_name::<ToolInfo>(&name).await?
                } else {
                    self.owner_by_name::<PromptInfo>(&name).await?
                };
                params.insert("name", RawJson::of(&name));
                Ok(member)
            }
            Some(Method::ReadResource) => {
                self.owner_of(&params.require::<String>("uri").map_err(refused)?).await
            }
            Some(Method::Complete) => match params.require("ref").map_err(refused)? {
                Reference::Resource(template) => self.owner_of(&template.uri).await,
                Reference::Prompt(mut prompt) => {
                    let (member, name) = self.owner_by_name::<PromptInfo>(&prompt.name).await?;
                    prompt.name = name;
                    params.insert("ref", RawJson::of(&Reference::Prompt(prompt)));
                    Ok(member)
                }
            },
            _ => Err(refused(RpcError::method_not_found(&request.method))),
        }
    }

    pub(super) async fn owner_of(&self, uri: &str) -> Result<&Arc<Member>> {
        if let Some(member) = self.best_fit(uri).await {
            return Ok(member);
        }
        self.renew(&Topic::Resources).await;
        self.best_fit(uri).await.ok_or_else(|| RpcError::resource_not_found(uri).into())
    }

    /// The first server that lists the URI, or else an equivalent one; or else the one with the
    /// longest start of a template that it has; or else the first with its scheme, as for a link
    /// in a result.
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

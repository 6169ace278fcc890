//! Which of a host's servers a request is for.

use std::sync::Arc;

use super::{Host, Member, member::Lists};
use crate::{
    RawJson,
    backend::Topic,
    client::{ClientError, ClientState, Result},
    jsonrpc::{Request, RpcError},
    model::Reference,
    text::{excerpt, suggest},
};

/// Things that are found by name.
struct Kind {
    word: &'static str,
    topic: Topic,
    names: fn(&Lists) -> Vec<&str>,
}

static TOOLS: Kind = Kind {
    word: "tool",
    topic: Topic::Tools,
    names: |lists| lists.tools.iter().map(|tool| &*tool.name).collect(),
};
static PROMPTS: Kind = Kind {
    word: "prompt",
    topic: Topic::Prompts,
    names: |lists| lists.prompts.iter().map(|prompt| &*prompt.name).collect(),
};

impl Host {
    /// Finds the server, and puts the name that it knows into `request`.
    pub(in crate::client) async fn route(&self, request: &mut Request) -> Result<&Arc<Member>> {
        let (params, refused) = (&mut request.params, ClientError::Protocol);
        match &*request.method {
            "tools/call" | "prompts/get" => {
                let kind = if request.method == "tools/call" { &TOOLS } else { &PROMPTS };
                let mut name: String = params.require("name").map_err(refused)?;
                let member = self.owner_by_name(kind, &mut name).await?;
                params.insert("name", RawJson::of(&name));
                Ok(member)
            }
            "resources/read" => {
                self.owner_of(&params.require::<String>("uri").map_err(refused)?).await
            }
            "completion/complete" => match params.require("ref").map_err(refused)? {
                Reference::Resource(template) => self.owner_of(&template.uri).await,
                Reference::Prompt(mut prompt) => {
                    let member = self.owner_by_name(&PROMPTS, &mut prompt.name).await?;
                    params.insert("ref", RawJson::of(&Reference::Prompt(prompt)));
                    Ok(member)
                }
            },
            method => Err(refused(RpcError::method_not_found(method))),
        }
    }

    /// Takes the prefix off `name`.
    async fn owner_by_name(&self, kind: &Kind, name: &mut String) -> Result<&Arc<Member>> {
        let mut refusal = format!("Unknown {} `{}`.", kind.word, excerpt(name));
        for member in self.0.members.iter().filter(|member| name.starts_with(&member.prefix)) {
            let found = |lists: &Lists| match (kind.names)(lists) {
                names if names.contains(&&**name) => Ok(()),
                names => Err(suggest(name, &mut names.into_iter())),
            };
            let mut outcome = member.started(found).await;
            if outcome.is_err() {
                member.renew(&kind.topic).await;
                outcome = member.started(found).await;
            }
            match (outcome, member.client.state()) {
                (Ok(()), _) => {
                    *name = name.split_off(member.prefix.len());
                    return Ok(member);
                }
                (_, ClientState::Failed(error)) => return Err(error.unsent()),
                (_, ClientState::Starting) => {
                    refusal += &format!(" The server `{}` is still starting.", member.name)
                }
                (Err(nearest), _) => refusal += &nearest,
            }
        }
        Err(ClientError::Protocol(RpcError::invalid_params(refusal)))
    }

    pub(super) async fn owner_of(&self, uri: &str) -> Result<&Arc<Member>> {
        if let Some(member) = self.best_fit(uri).await {
            return Ok(member);
        }
        self.renew(&Topic::Resources).await;
        self.best_fit(uri).await.ok_or_else(|| RpcError::resource_not_found(uri).into())
    }

    /// The first server that lists the address; or else the one with the longest start of a
    /// template that it has; or else the first with its scheme, as for a link in a result.
    async fn best_fit(&self, uri: &str) -> Option<&Arc<Member>> {
        let scheme = uri.split_inclusive(':').next().unwrap_or_default();
        let fit = |lists: &Lists| {
            let templates = lists.templates.iter().map(|template| &template.uri_template);
            let mut all =
                lists.resources.iter().map(|resource| &resource.uri).chain(templates.clone());
            let starts = templates
                .filter_map(|template| template.split('{').next())
                .filter(|start| uri.starts_with(start));
            all.clone()
                .any(|known| known == uri)
                .then_some(usize::MAX)
                .or(starts.map(str::len).max())
                .or(all.any(|known| known.starts_with(scheme)).then_some(0))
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

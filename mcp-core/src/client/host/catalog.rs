//! The tools and prompts of all servers, under their merged names.

use std::sync::Arc;

use super::{
    Audience, Host, Member, ServerTags,
    member::Lists,
    names::{Claim, settle},
    views::with_merged_views,
};
use crate::{
    backend::Topic,
    client::{ClientError, ClientState, Result, listed::Listed},
    protocol::{
        RpcError,
        model::{PromptInfo, ToolInfo},
    },
    util::{excerpt, suggest},
};

/// An item under its merged name, with the name that its own server knows it by.
#[derive(Clone, PartialEq)]
pub(in crate::client) struct Merged<T> {
    pub own_name: String,
    pub item: T,
}

/// An item that a host routes by name: a tool or a prompt.
pub(in crate::client) trait Named: Listed {
    const TOPIC: Topic;

    fn among(lists: &Lists) -> &[Merged<Self>];

    fn is_for(&self, _: Audience) -> bool {
        true
    }
}

impl Named for ToolInfo {
    const TOPIC: Topic = Topic::Tools;

    fn among(lists: &Lists) -> &[Merged<Self>] {
        &lists.tools
    }

    fn is_for(&self, audience: Audience) -> bool {
        audience == Audience::Anyone || self.is_for_model()
    }
}

impl Named for PromptInfo {
    const TOPIC: Topic = Topic::Prompts;

    fn among(lists: &Lists) -> &[Merged<Self>] {
        &lists.prompts
    }
}

impl Host {
    /// Returns the items of all servers, once each has started or its time to start has passed.
    pub(in crate::client) async fn named_items<T: Named>(&self, tags: ServerTags) -> Vec<T> {
        self.renew(&T::TOPIC).await;
        for member in &self.0.members {
            member.started(|_| ()).await;
        }
        self.catalog()
            .into_iter()
            .map(|(member, merged)| tags.apply(with_merged_views(merged.item, member), member))
            .collect()
    }

    /// Returns the items that the host has at present, each under a unique name.
    pub(super) fn catalog<T: Named>(&self) -> Vec<(&Arc<Member>, Merged<T>)> {
        let mut all = Vec::new();
        for member in &self.0.members {
            let items = member.with_lists(|lists| T::among(lists).to_vec());
            all.extend(items.into_iter().map(|merged| (member, merged)));
        }
        let claims: Vec<_> = all.iter().map(|(member, merged)| claim(member, merged)).collect();
        let names = settle(&claims);
        let mut catalog = Vec::new();
        for ((member, mut merged), name) in all.into_iter().zip(names) {
            let Some(name) = name else { continue };
            // The filter has not yet seen the new name of a tool that lost a name clash.
            let is_new = name != merged.item.key() && T::TOPIC == Topic::Tools;
            if !is_new || member.keeps_tool(&name, &merged.own_name) {
                *merged.item.key_mut() = name;
                catalog.push((member, merged));
            }
        }
        catalog
    }

    /// Returns the server that has the item with this merged name, and its own name for the item.
    pub(super) async fn owner_by_name<T: Named>(
        &self,
        name: &str,
        audience: Audience,
    ) -> Result<(&Arc<Member>, String)> {
        let candidates: Vec<_> =
            self.0.members.iter().filter(|member| member.naming.may_own(name)).collect();
        if let Some(owner) = best_claimant::<T>(&candidates, name, audience).await {
            return Ok(owner);
        }
        for member in &candidates {
            member.renew(&T::TOPIC).await;
        }
        let mut catalog = self.catalog::<T>();
        catalog.retain(|(_, merged)| merged.item.is_for(audience));
        if let Some((member, merged)) = catalog.iter().find(|(_, it)| it.item.key() == name) {
            return Ok((member, merged.own_name.clone()));
        }
        let mut refusal = format!("Unknown {} `{}`.", T::NOUN, excerpt(name));
        for member in candidates {
            refusal += &match member.client.state() {
                ClientState::Failed(error) => return Err(error.unsent()),
                ClientState::Starting => {
                    format!(" The server `{}` is still starting.", member.name)
                }
                _ => {
                    let own = catalog.iter().filter(|(owner, _)| Arc::ptr_eq(owner, member));
                    suggest(name, &mut own.map(|(_, merged)| merged.item.key()))
                }
            };
        }
        Err(ClientError::Protocol(RpcError::invalid_params(refusal)))
    }
}

/// Returns the item with the best claim to `name`, without the cost of building the whole catalog.
async fn best_claimant<'a, T: Named>(
    candidates: &[&'a Arc<Member>],
    name: &str,
    audience: Audience,
) -> Option<(&'a Arc<Member>, String)> {
    let mut claimants = Vec::new();
    for member in candidates {
        let collect = |lists: &Lists| {
            for merged in T::among(lists).iter().filter(|merged| merged.item.key() == name) {
                claimants.push((*member, merged.own_name.clone(), merged.item.is_for(audience)));
            }
        };
        member.started(collect).await;
    }
    let (member, own_name, is_for_audience) =
        claimants.into_iter().min_by_key(|(member, own_name, _)| {
            Claim { naming: &member.naming, own_name, name }.rank()
        })?;
    is_for_audience.then_some((member, own_name))
}

fn claim<'a, T: Named>(member: &'a Member, merged: &'a Merged<T>) -> Claim<'a> {
    Claim { naming: &member.naming, own_name: &merged.own_name, name: merged.item.key() }
}

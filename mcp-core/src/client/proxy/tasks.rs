//! Proxies a server's tasks, under sealed ids that work only for the caller who started them.

use serde::{Deserialize, Serialize};

use super::{
    ProxyCore,
    forward::{passing_through, strip_meta},
    results::{anonymized, internal},
};
use crate::{
    client::{
        Client, Result,
        call::{Callee, read_result},
    },
    protocol::{Method, Reply, Request, RpcError, model::*},
    server::{elicitation::Binding, subscriptions::asked_for},
    service::{Context, middleware::ResultChanges},
    util::{RawJson, excerpt},
};

/// What the proxy seals into a task's id.
#[derive(Serialize, Deserialize)]
pub(super) struct SealedTask {
    /// The prefix of its server's merged names, which identifies the server in a host.
    pub prefix: String,
    pub id: String,
    /// The scopes that the proxy's middleware required for the call. Release 0.1 sealed none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<String>,
}

fn binding(cx: &Context) -> Binding {
    Binding::new("proxy", Method::GetTask.name(), "", "{}", cx)
}

impl ProxyCore {
    /// Returns a server's new task to the caller, under a sealed id.
    pub(super) fn seal_task(&self, task: TaskInfo, prefix: &str, cx: &Context) -> Result<Reply> {
        let task = ResultChanges::apply_to_task(task, cx)?;
        let scopes = cx.exchange.scopes_used();
        let sealed = SealedTask { prefix: prefix.to_owned(), id: task.task_id, scopes };
        let task_id = self.keys.seal(&sealed, &binding(cx), cx).map_err(internal)?;
        Ok(anonymized(TaskInfo { task_id, ..task }))
    }

    pub(super) fn unseal_task(&self, id: &str, cx: &Context) -> Option<(&Client, SealedTask)> {
        let sealed: SealedTask = self.keys.unseal(id, &binding(cx))?;
        let client = match &self.upstream {
            Callee::Client(client) => client,
            Callee::Host(host) => {
                &host.0.members.iter().find(|member| member.naming.prefix == sealed.prefix)?.client
            }
        };
        Some((client, sealed))
    }

    /// Refuses a request about a task if the caller lacks a scope that the task's call required.
    pub(super) fn require_task_scopes(
        &self,
        request: &Request,
        cx: &Context,
    ) -> Result<(), RpcError> {
        // Any other flaw in the request is reported where it is served.
        let ids = match Method::of(request) {
            Some(Method::GetTask | Method::UpdateTask | Method::CancelTask) => {
                request.params.require("taskId").ok().map(|id: String| vec![id])
            }
            Some(Method::Listen) => {
                asked_for(&request.params, cx).ok().and_then(|filter| filter.task_ids)
            }
            _ => None,
        };
        let mut tasks = ids.iter().flatten().filter_map(|id| self.unseal_task(id, cx));
        tasks.try_for_each(|(_, sealed)| cx.require_scopes(&sealed.scopes))
    }

    pub(super) async fn forward_task(&self, request: Request, cx: &Context) -> Result<Reply> {
        let is_get = request.is(Method::GetTask);
        let (id, result) = self.send_for_task(request, cx).await?;
        Ok(if is_get {
            let task = ResultChanges::apply_to_task(read_result(&result)?, cx)?;
            anonymized(TaskInfo { task_id: id, ..task })
        } else {
            anonymized(read_result::<EmptyResult>(&result)?)
        })
    }

    /// Sends a request to the task's server. Returns the sealed id, and the server's result.
    pub(super) async fn send_for_task(
        &self,
        mut request: Request,
        cx: &Context,
    ) -> Result<(String, RawJson)> {
        if !cx.declared_capabilities().has_tasks() {
            return Err(RpcError::missing_capability(TASKS_CAPABILITY).into());
        }
        let id: String = request.params.require("taskId")?;
        let unknown = || {
            let message = format!("There is no task `{}`. It may have expired.", excerpt(&id));
            RpcError::invalid_params(message)
        };
        let (client, sealed) = self.unseal_task(&id, cx).ok_or_else(unknown)?;
        strip_meta(&mut request.params);
        request.params.insert("taskId", RawJson::of(&sealed.id));
        Ok((id, client.core().send(&request, &passing_through(&request, cx)).await?))
    }
}

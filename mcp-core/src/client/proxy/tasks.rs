//! A server's tasks, under ids that work only for the caller who started them.

use serde::{Deserialize, Serialize};

use super::{
    ProxyCore,
    forward::{passing_through, strip_meta},
    results::{internal, unsigned},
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
pub(super) struct Origin {
    /// What stands before the names of its server.
    pub prefix: String,
    pub id: String,
    /// What the proxy's layers have needed of the call. Release 0.1 sealed none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<String>,
}

fn binding(cx: &Context) -> Binding {
    Binding::new("proxy", Method::GetTask.name(), "", "{}", cx)
}

impl ProxyCore {
    pub(super) fn own_task(&self, task: TaskInfo, prefix: &str, cx: &Context) -> Result<Reply> {
        let task = ResultChanges::apply_to_task(task, cx)?;
        let scopes = cx.exchange.scopes_used();
        let origin = Origin { prefix: prefix.to_owned(), id: task.task_id, scopes };
        Ok(unsigned(TaskInfo {
            task_id: self.keys.seal(&origin, &binding(cx), cx).map_err(internal)?,
            ..task
        }))
    }

    pub(super) fn origin(&self, id: &str, cx: &Context) -> Option<(&Client, Origin)> {
        let origin: Origin = self.keys.unseal(id, &binding(cx))?;
        let client = match &self.upstream {
            Callee::Client(client) => client,
            Callee::Host(host) => {
                &host.0.members.iter().find(|member| member.naming.prefix == origin.prefix)?.client
            }
        };
        Some((client, origin))
    }

    /// Refuses a request about a task whose call has needed a scope that the caller now lacks.
    pub(super) fn require_task_scopes(
        &self,
        request: &Request,
        cx: &Context,
    ) -> Result<(), RpcError> {
        // What is wrong with the request in other ways is reported where it is served.
        let ids = match Method::of(request) {
            Some(Method::GetTask | Method::UpdateTask | Method::CancelTask) => {
                request.params.require("taskId").ok().map(|id: String| vec![id])
            }
            Some(Method::Listen) => {
                asked_for(&request.params, cx).ok().and_then(|filter| filter.task_ids)
            }
            _ => None,
        };
        let mut origins = ids.iter().flatten().filter_map(|id| self.origin(id, cx));
        origins.try_for_each(|(_, origin)| cx.require_scopes(&origin.scopes))
    }

    pub(super) async fn forward_task(&self, request: Request, cx: &Context) -> Result<Reply> {
        let is_get = request.is(Method::GetTask);
        let (id, result) = self.send_for_task(request, cx).await?;
        Ok(if is_get {
            unsigned(TaskInfo {
                task_id: id,
                ..ResultChanges::apply_to_task(read_result(&result)?, cx)?
            })
        } else {
            unsigned(read_result::<EmptyResult>(&result)?)
        })
    }

    /// Gives the id as the caller knows it, and the server's result.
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
            RpcError::invalid_params(format!(
                "There is no task `{}`. It may have expired.",
                excerpt(&id)
            ))
        };
        let (client, origin) = self.origin(&id, cx).ok_or_else(unknown)?;
        strip_meta(&mut request.params);
        request.params.insert("taskId", RawJson::of(&origin.id));
        Ok((id, client.core().send(&request, &passing_through(&request, cx)).await?))
    }
}

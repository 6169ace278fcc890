//! How a proxy describes itself: as its server does, as far as the proxy can serve that.

use std::sync::{Arc, Mutex, Weak};

use serde_json::json;

use crate::{
    client::{Host, Result, ServerInfo, call::Callee, negotiation::Session},
    protocol::{Revision, model::*},
    util::{RawJson, lock},
};

pub(super) struct Description {
    pub identity: Implementation,
    /// `identity` as JSON, which each stateless result repeats.
    pub identity_json: Arc<RawJson>,
    pub capabilities: ServerCapabilities,
    pub instructions: Option<String>,
    /// The connection that it is from. A host's description never changes, and has none.
    session: Weak<Session>,
}

/// Every request needs the description, so the latest one for each era is kept.
#[derive(Default)]
pub(super) struct Descriptions([Mutex<Option<Arc<Description>>>; 2]);

impl Descriptions {
    pub async fn get(&self, upstream: &Callee, revision: Revision) -> Result<Arc<Description>> {
        Ok(match upstream {
            Callee::Client(client) => {
                let session = client.core().session_after_waits().await?;
                let own = &client.core().settings.info;
                self.kept_or(Arc::downgrade(&session), revision, own, || session.server.clone())
            }
            Callee::Host(host) => {
                self.kept_or(Weak::new(), revision, &host.0.info, || describe_host(host))
            }
        })
    }

    /// `own` is the name for a server that has given none.
    fn kept_or(
        &self,
        session: Weak<Session>,
        revision: Revision,
        own: &Implementation,
        info: impl FnOnce() -> ServerInfo,
    ) -> Arc<Description> {
        let mut kept = lock(&self.0[usize::from(revision.is_stateless())]);
        kept.take_if(|kept| !kept.session.ptr_eq(&session));
        kept.get_or_insert_with(|| Description::new(info(), revision, own, session).into()).clone()
    }
}

impl Description {
    fn new(
        info: ServerInfo,
        revision: Revision,
        own: &Implementation,
        session: Weak<Session>,
    ) -> Self {
        let mut capabilities = info.capabilities.with(&["logging"], json!({}));
        // The experimental tasks of 2025-11-25 are not proxied, and the tasks extension needs both
        // the caller and the server to be stateless.
        let declared = capabilities.as_object_mut();
        declared.remove("tasks");
        if !(revision.is_stateless() && info.revision.is_stateless())
            && let Some(extensions) =
                declared.get_mut("extensions").and_then(|all| all.as_object_mut())
        {
            extensions.remove(TASKS_CAPABILITY[1]);
        }
        let identity = info.identity.unwrap_or_else(|| own.clone());
        let identity_json = Arc::new(RawJson::of(&identity));
        Self { identity, identity_json, capabilities, instructions: info.instructions, session }
    }
}

fn describe_host(host: &Host) -> ServerInfo {
    let mut capabilities = ServerCapabilities::default().with(&["completions"], json!({}));
    capabilities = super::skills::declare(capabilities);
    for list in ["tools", "prompts", "resources"] {
        capabilities = capabilities.with(&[list], json!({ "listChanged": true }));
    }
    // Behind a gate no call becomes the caller's task, so that the gate sees all input requests.
    if !host.0.is_gated {
        capabilities = capabilities.with(TASKS_CAPABILITY, json!({}));
    }
    let capabilities = capabilities
        .with(&["resources", "subscribe"], true)
        .with(&["extensions", crate::apps::EXTENSION], json!({}));
    ServerInfo { revision: Revision::LATEST, identity: None, capabilities, instructions: None }
}

//! Collects a host's servers and rules, and starts the host.

use std::{fmt, sync::Arc};

use super::{
    Host, HostCore,
    member::{Filter, Member},
    names::Naming,
};
use crate::{
    client::{Action, Client, ClientBuilder, Connect, Verdict, gate::Decide},
    server::subscriptions::Hub,
    util::Watched,
};

/// Collects a [`Host`]'s servers and rules.
#[must_use]
pub struct HostBuilder {
    client: ClientBuilder,
    servers: Vec<(String, Box<dyn Connect>)>,
    trusted: Vec<String>,
    gate: Option<Decide>,
    filter: Filter,
}

impl HostBuilder {
    pub(super) fn new(client: ClientBuilder) -> Self {
        Self {
            client,
            servers: Vec::new(),
            trusted: Vec::new(),
            gate: None,
            filter: Arc::new(|_, _| true),
        }
    }

    /// Adds a server. It replaces an earlier one of this name.
    pub fn server(mut self, name: impl Into<String>, server: impl Connect) -> Self {
        let name = name.into();
        self.servers.retain(|(known, _)| *known != name);
        self.servers.push((name, Box::new(server)));
        self
    }

    /// Adds servers by name, such as those of an `mcpServers` file.
    pub fn servers(self, servers: impl IntoIterator<Item = (String, impl Connect)>) -> Self {
        servers.into_iter().fold(self, |host, (name, server)| host.server(name, server))
    }

    /// Trusts this server's annotations: the gate sees them, and harmless calls are retried.
    pub fn trust(mut self, server: impl Into<String>) -> Self {
        self.trusted.push(server.into());
        self
    }

    /// Has `decide` allow or deny each tool call and each sampling request. By default all go
    /// ahead.
    pub fn gate<F: Future<Output = Verdict> + Send + 'static>(
        self,
        decide: impl Fn(Action) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { gate: Some(Arc::new(move |action| Box::pin(decide(action)))), ..self }
    }

    /// Keeps only the tools whose merged name passes. The host neither lists nor calls the others.
    ///
    /// If a tool's name had to be [shortened or rewritten](Host), its full `server__name` has to
    /// pass too, so that a rule which names the tool either way hides it. To keep such a tool by
    /// one of its names, use [`tools_by_names`](Self::tools_by_names).
    pub fn tools_if(self, keep: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.tools_by_names(move |merged, full| keep(merged) && (merged == full || keep(full)))
    }

    /// As [`tools_if`](Self::tools_if), and replaces its filter. `keep` gets the name under which a
    /// tool is listed, and its full `server__name`. They differ only if the name was rewritten.
    pub fn tools_by_names(self, keep: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Self {
        Self { filter: Arc::new(keep), ..self }
    }

    /// Starts all servers in the background.
    pub fn start(self) -> Host {
        let (hub, closed) = (Arc::<Hub>::default(), Arc::<Watched<bool>>::default());
        let names: Vec<_> = self.servers.iter().map(|(name, _)| name.clone()).collect();
        let member = |(name, target): (String, Box<dyn Connect>)| {
            let naming = Naming::new(&name, &names);
            let mut settings = self.client.clone();
            settings.is_trusted |= self.trusted.contains(&name);
            settings.origin.server = Some(name.as_str().into());
            settings.gate = self.gate.clone();
            let client = Client::new(settings, target);
            Member::start(name, naming, client, self.filter.clone(), hub.clone(), closed.clone())
        };
        let members = self.servers.into_iter().map(member).collect();
        let is_gated = self.gate.is_some();
        Host(Arc::new(HostCore { info: self.client.info, members, hub, is_gated, closed }))
    }
}

impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.servers.iter().map(|(name, _)| name)).finish()
    }
}

//! Carries a server's changes to its own listeners, and to those of its replicas.

use std::sync::{Arc, OnceLock};

use super::Hub;
use crate::{
    backend::{Audience, Backend, Inbox, Signal},
    util::Runtime,
};

#[derive(Default)]
pub(in crate::server) struct Notifier {
    /// Created for the first listener or task.
    hub: OnceLock<Arc<Hub>>,
    /// The shared backend, or else an in-memory one that is created when a task first needs it.
    backend: OnceLock<Backend>,
}

impl Notifier {
    /// Joins the replicas on `backend`, or says why it is too late for that.
    pub fn attach(&self, backend: Backend) -> Result<(), &'static str> {
        if self.hub.get().is_some() {
            return Err("the server already has a listener or a task, which it would miss");
        }
        self.backend.set(backend).map_err(|_| "the server already has one")
    }

    pub fn hub(&self) -> &Arc<Hub> {
        self.hub.get_or_init(|| {
            let hub = Arc::new(Hub::default());
            if let Some(backend) = self.backend.get() {
                backend.listen(Arc::<Hub>::downgrade(&hub));
            }
            hub
        })
    }

    pub fn backend(&self, runtime: &Arc<dyn Runtime>) -> &Backend {
        self.backend.get_or_init(|| Backend::local(runtime.clone()))
    }

    /// Returns the backend, if replicas share it.
    #[cfg(feature = "rate-limit")]
    pub fn shared_backend(&self) -> Option<&Backend> {
        self.backend.get().filter(|backend| backend.address().is_some())
    }

    pub fn announce(&self, signal: Signal) {
        self.announce_to(&[Audience::All], signal);
    }

    /// Tells this replica's listeners, and those of the given replicas.
    pub fn announce_to(&self, replicas: &[Audience<'_>], signal: Signal) {
        if let Some(hub) = self.hub.get() {
            hub.receive(&signal);
        }
        if let Some(backend) = self.backend.get() {
            replicas.iter().for_each(|audience| backend.announce(*audience, &signal));
        }
    }
}

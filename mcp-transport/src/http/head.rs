//! The head of a request, as it travels from the listener to the engine.

use std::{ops::Deref, sync::Arc};

use http::request::Parts;
use mcp_core::engine::HttpRequest;

use super::Peer;

/// The head of a request, with its peer if Tenon's own listener accepted the connection.
///
/// The head is behind a pointer, since it passes through several futures which would each copy it.
pub(super) struct Head {
    parts: Arc<Parts>,
    peer: Option<Peer>,
}

impl Head {
    pub fn new(parts: Parts, peer: Option<Peer>) -> Self {
        Self { parts: Arc::new(parts), peer }
    }

    pub fn insert(&mut self, extension: impl Clone + Send + Sync + 'static) {
        Arc::make_mut(&mut self.parts).extensions.insert(extension);
    }

    pub fn for_engine(&self) -> HttpRequest {
        let request = HttpRequest::new(self.parts.clone());
        match self.peer {
            Some(peer) => request.with_value(peer),
            None => request,
        }
    }
}

impl Deref for Head {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

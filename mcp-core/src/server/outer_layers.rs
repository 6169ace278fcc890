//! A built server under [`Service::layer`], whose layers see what those of its builder do.

use std::sync::Arc;

use async_trait::async_trait;

use super::Server;
use crate::{
    Context, Reply, Service,
    jsonrpc::{Request, RpcError},
    middleware::{Layers, Middleware, Next},
};

pub(super) struct OuterLayers {
    server: Server,
    next: Next,
}

impl OuterLayers {
    pub fn new(server: Server, layer: impl Middleware) -> Self {
        let inner = server.clone();
        let next = Layers::default().around(move |request, mut cx| {
            let server = cx.server.insert(inner.clone()).clone();
            async move { server.through_layers(server.0.layered.as_ref(), request, cx).await }
        });
        Self { server, next: next.inside(Arc::new(layer)) }
    }
}

#[async_trait]
impl Service for OuterLayers {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        self.server.serve(Some(&self.next), request, cx).await
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&self.server)
    }

    fn layer(self, layer: impl Middleware) -> impl Service {
        Self { next: self.next.inside(Arc::new(layer)), ..self }
    }
}

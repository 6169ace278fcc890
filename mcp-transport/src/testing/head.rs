//! Gives the calls of a test the head of an HTTP request.

use std::sync::Arc;

use http::request::{Builder, Parts};
use mcp_core::{
    BuildError, Context, Reply, Service, async_trait,
    jsonrpc::{Notification, Request, RpcError},
};

pub(super) struct WithHead {
    service: Arc<dyn Service>,
    head: Arc<Parts>,
}

impl WithHead {
    pub fn around(
        service: Arc<dyn Service>,
        head: Builder,
    ) -> Result<Arc<dyn Service>, BuildError> {
        let request =
            head.body(()).map_err(|error| BuildError::new("a header", error.to_string()))?;
        Ok(Arc::new(Self { service, head: Arc::new(request.into_parts().0) }))
    }
}

#[async_trait]
impl Service for WithHead {
    async fn call(&self, request: Request, mut cx: Context) -> Result<Reply, RpcError> {
        cx.insert(self.head.clone());
        self.service.call(request, cx).await
    }

    async fn notify(&self, notification: Notification, mut cx: Context) {
        cx.insert(self.head.clone());
        self.service.notify(notification, cx).await;
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&*self.service)
    }
}

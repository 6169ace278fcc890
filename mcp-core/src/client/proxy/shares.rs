//! Keeps one server that hangs from using up the limits of a host's proxy.

use std::sync::Arc;

use crate::{
    client::{Client, call::Callee},
    exchange::{Caller, Quota, Share},
    protocol::RpcError,
    service::Context,
};

/// Each server's share of the proxy's limits, which is as large as a known caller's.
pub(super) struct ServerShares {
    calls: Arc<Quota>,
    bytes: Arc<Quota>,
}

impl Default for ServerShares {
    fn default() -> Self {
        Self {
            calls: Quota::new("calls", "calls at once"),
            bytes: Quota::new("held_bytes", "request bytes at once"),
        }
    }
}

impl ServerShares {
    /// Counts a call of `bytes` for the server of `client`, if there are other servers.
    pub fn admit(
        &self,
        upstream: &Callee,
        client: &Client,
        bytes: usize,
        cx: &Context,
    ) -> Result<Option<[Share; 2]>, RpcError> {
        if !matches!(upstream, Callee::Host(host) if host.0.members.len() > 1) {
            return Ok(None);
        }
        let name = client.core().settings.origin.server_name().unwrap_or_default();
        let take = |quota: &Arc<Quota>, limit, amount| {
            quota.share(limit, &Caller::new(name)).with(amount).map_err(|_| {
                let message = format!(
                    "The server `{name}` has not answered its earlier calls, which take up its share of `{}`. Try again later.",
                    quota.name()
                );
                RpcError::new(RpcError::BUSY, message)
            })
        };
        let call = take(&self.calls, cx.exchange.endpoint.max_calls(), 1)?;
        Ok(Some([call, take(&self.bytes, cx.limits().held_bytes, bytes)?]))
    }
}

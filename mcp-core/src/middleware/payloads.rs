//! Arguments and results in the log.

use async_trait::async_trait;
use serde_json::Value;
use tracing::Level;

use super::{Middleware, Next};
use crate::{
    Context, RawJson, Reply,
    json::{ObjectExt, shown},
    jsonrpc::{Request, RpcError},
    observe::PAYLOADS,
};

/// Members that carry sealed state, the user's own answers or a host's credentials.
const LEFT_OUT: [&str; 3] = ["_meta", "requestState", "inputResponses"];

/// Logs each request's parameters, and its result or error, at `INFO` under the target
/// `mcp::payload`. Nothing else in this library logs them.
///
/// They may hold your users' secrets. `_meta`, `requestState` and `inputResponses` are left out at
/// any depth. `--log-requests full` puts it around a whole server; as a layer it can cover less:
///
/// ```
/// use mcp_core::{middleware::PayloadLog, prelude::*};
///
/// #[tool(layer = PayloadLog::new().bytes(500))]
/// async fn search(query: String) -> String {
///     format!("Nothing about {query}.")
/// }
/// ```
#[derive(Debug, Clone, Copy)]
pub struct PayloadLog(usize);

impl PayloadLog {
    /// Logs the first 4,096 bytes of each.
    pub fn new() -> Self {
        Self(4096)
    }

    /// Sets how many bytes of each are logged.
    #[must_use]
    pub fn bytes(self, most: usize) -> Self {
        Self(most)
    }

    fn show(self, json: &RawJson) -> String {
        let Ok(mut value) = json.parse() else { return "(unreadable)".to_owned() };
        leave_out(&mut value);
        let mut text = shown(&value);
        if text.len() > self.0 {
            text.truncate(text.floor_char_boundary(self.0));
            text.push('…');
        }
        text
    }
}

impl Default for PayloadLog {
    fn default() -> Self {
        Self::new()
    }
}

/// `serde_json` has bounded the depth.
fn leave_out(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(leave_out),
        Value::Object(members) => {
            for key in LEFT_OUT {
                members.unset(key);
            }
            members.values_mut().for_each(leave_out);
        }
        _ => {}
    }
}

#[async_trait]
impl Middleware for PayloadLog {
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        if !tracing::event_enabled!(target: PAYLOADS, Level::INFO) {
            return next.run(request, cx).await;
        }
        tracing::info!(target: PAYLOADS, params = self.show(&RawJson::of(&request.params)), "asked");
        let outcome = next.run(request, cx).await;
        match &outcome {
            Ok(reply) => {
                tracing::info!(target: PAYLOADS, result = self.show(&reply.unshaped()), "answered");
            }
            Err(error) => {
                tracing::info!(target: PAYLOADS, error = self.show(&RawJson::of(error)), "answered");
            }
        }
        outcome
    }
}

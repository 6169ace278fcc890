//! Middleware that logs parameters and results.

use async_trait::async_trait;
use tracing::Level;

use super::{Middleware, Next};
use crate::{
    protocol::{Reply, Request, RpcError},
    service::{Context, telemetry::PAYLOADS},
    util::{
        RawJson,
        json::{items, members, nests_deeper},
    },
};

/// Members that carry sealed state, the user's own answers or a host's credentials.
const LEFT_OUT: [&str; 3] = ["_meta", "requestState", "inputResponses"];

/// A handler's result can nest to any depth, and each level takes stack space here.
const MAX_DEPTH: usize = 128;

/// Logs each request's parameters, and its result or error, at `INFO` under the target
/// `mcp::payload`. Nothing else in this library logs them.
///
/// Payloads may hold your users' secrets. `_meta`, `requestState` and `inputResponses` are left out
/// at any depth. `--log-requests full` applies it to a whole server; a layer can cover less:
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
    /// Creates a layer that logs the first 4,096 bytes of each payload.
    pub fn new() -> Self {
        Self(4096)
    }

    /// Sets how many bytes of each payload are logged.
    #[must_use]
    pub fn bytes(self, most: usize) -> Self {
        Self(most)
    }

    fn show(self, json: &RawJson) -> String {
        if nests_deeper(json.as_str(), MAX_DEPTH) {
            return "(unreadable)".to_owned();
        }
        let mut text = String::new();
        self.write(&mut text, json.as_str());
        if text.len() > self.0 {
            text.truncate(text.floor_char_boundary(self.0));
            text.push('…');
        }
        text
    }

    /// Appends `json` to `text`. It stops soon after the limit, to avoid copying a large message.
    fn write(self, text: &mut String, json: &str) {
        let has_room = |text: &String| text.len() <= self.0;
        if let Some(members) = members(json) {
            text.push('{');
            let shown = members.filter(|(key, _)| !LEFT_OUT.contains(&&**key));
            for (index, (key, value)) in shown.enumerate() {
                *text += &format!("{}{}:", if index > 0 { "," } else { "" }, RawJson::of(&key));
                if !has_room(text) {
                    return;
                }
                self.write(text, value);
            }
            text.push('}');
        } else if let Some(items) = items(json) {
            text.push('[');
            for (index, item) in items.enumerate() {
                text.extend((index > 0).then_some(','));
                if !has_room(text) {
                    return;
                }
                self.write(text, item);
            }
            text.push(']');
        } else {
            text.push_str(json);
        }
    }
}

impl Default for PayloadLog {
    fn default() -> Self {
        Self::new()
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

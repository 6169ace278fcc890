//! The HTTP+SSE transport of 2024-11-05. A GET opens the stream that carries all output, and its
//! first event names the URL to which the client POSTs its messages.

use http::{Method, StatusCode};

use super::{
    Body, Response,
    accept::Accepts,
    endpoint::EndpointState,
    head::Head,
    receive::{self, RequestBody},
    respond::{self, Refusal},
};

const SESSION_PARAMETER: &str = "sessionId=";

impl EndpointState {
    /// Serves a request of this transport. `path` is its path, or empty if the endpoint is mounted.
    pub async fn sse(
        &self,
        path: &str,
        head: Head,
        body: impl RequestBody,
    ) -> Result<Response, Refusal> {
        let mut pairs = head.uri.query().unwrap_or_default().split('&');
        match (&head.method, pairs.find_map(|pair| pair.strip_prefix(SESSION_PARAMETER))) {
            (&Method::GET, _) => {
                Accepts::of(&head.headers)?.require_events()?;
                let (session, stream) = self.engine.open_legacy_stream(head.for_engine())?;
                let first =
                    format!("event: endpoint\ndata: {path}?{SESSION_PARAMETER}{session}\n\n");
                Ok(respond::events(Body::events(first.into(), stream)))
            }
            (&Method::POST, Some(session)) => {
                let incoming = receive::incoming(&head, body, &self.engine).await?;
                let id = incoming.id().cloned();
                match self.engine.post_legacy(session, head.for_engine(), incoming) {
                    Ok(()) => Ok(respond::empty(StatusCode::ACCEPTED)),
                    Err(refused) => Err(Refusal::from(refused).with_id(id.as_ref())),
                }
            }
            _ => {
                receive::discard(&head.headers, body, self.config.limits.header_time);
                let advice = "This is the older HTTP+SSE transport of MCP. It starts with a GET.";
                Ok(respond::wrong_method("GET", advice))
            }
        }
    }
}

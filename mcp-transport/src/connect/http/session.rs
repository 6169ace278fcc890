//! Decides whether an HTTP error means that the server has forgotten the session.

use std::time::Duration;

use http::StatusCode;
use mcp_core::{
    client::ClientError,
    jsonrpc::{Message, RpcError},
};
use reqwest::RequestBuilder;
use tokio::time::timeout;

use super::requester::{Renewal, Requester};

/// How long a server has to show that it still has a session.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns true if the server refused the request `id` because it does not know the session. The
/// specification says 404 for that, but many servers answer otherwise. `post` is a request in that
/// session without a body, with which a ping can be sent.
pub(super) async fn has_ended(
    requester: &Requester,
    post: RequestBuilder,
    id: Option<i64>,
    status: StatusCode,
    refusal: &ClientError,
) -> bool {
    let says = |words| refusal.to_string().to_lowercase().contains(words);
    match (status, id) {
        (StatusCode::NOT_FOUND | StatusCode::GONE, _) => true,
        (StatusCode::UNAUTHORIZED, _) => says("session not found"),
        // The examples of the TypeScript SDK answer with this text.
        (StatusCode::BAD_REQUEST, _) if says("no valid session id") => true,
        // The 400 may come from a handler, whose call must not be repeated. A ping shows which.
        (StatusCode::BAD_REQUEST, Some(id)) if requester.inbox.handshake().is_some() => {
            timeout(PING_TIMEOUT, refuses_ping(requester, post, id)).await.unwrap_or(false)
        }
        _ => false,
    }
}

async fn refuses_ping(requester: &Requester, post: RequestBuilder, after_id: i64) -> bool {
    let ping = format!(r#"{{"jsonrpc":"2.0","id":"after-{after_id}","method":"ping"}}"#);
    let Ok(response) = requester.send(post.body(ping), Renewal::Silent).await else { return false };
    if !matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) {
        return false;
    }
    // A server without `ping` may send its "method not found" with one of these statuses too.
    let body = requester.body(response).await.unwrap_or_default();
    let Ok(Message::Response(reply)) = Message::parse(&body, requester.inbox.limits()) else {
        return true;
    };
    reply.outcome.is_err_and(|error| error.code != RpcError::METHOD_NOT_FOUND)
}

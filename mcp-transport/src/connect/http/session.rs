//! Tells a session that the server has forgotten from a request that it refuses.

use std::time::Duration;

use http::StatusCode;
use mcp_core::{
    client::ClientError,
    jsonrpc::{Message, RpcError},
};
use reqwest::RequestBuilder;
use tokio::time::timeout;

use super::site::{Renewal, Site};

/// How long a server has to show that it still has a session.
const TIME_TO_PING: Duration = Duration::from_secs(5);

/// Whether the server has refused the request `id` because it does not know the session. The
/// specification says 404 for that, but many servers answer otherwise. `post` is an empty request
/// in that session.
pub(super) async fn has_ended(
    site: &Site,
    post: RequestBuilder,
    id: Option<i64>,
    status: StatusCode,
    refusal: &ClientError,
) -> bool {
    let says = |words| refusal.to_string().to_lowercase().contains(words);
    match (status, id) {
        (StatusCode::NOT_FOUND | StatusCode::GONE, _) => true,
        (StatusCode::UNAUTHORIZED, _) => says("session not found"),
        // The words of the TypeScript SDK's examples.
        (StatusCode::BAD_REQUEST, _) if says("no valid session id") => true,
        // It may be a handler's own failure, after which the call must not be repeated.
        (StatusCode::BAD_REQUEST, Some(id)) if site.inbox.handshake().is_some() => {
            timeout(TIME_TO_PING, refuses_ping(site, post, id)).await.unwrap_or(false)
        }
        _ => false,
    }
}

async fn refuses_ping(site: &Site, post: RequestBuilder, after_id: i64) -> bool {
    let ping = format!(r#"{{"jsonrpc":"2.0","id":"after-{after_id}","method":"ping"}}"#);
    let Ok(response) = site.send(post.body(ping), Renewal::Silent).await else { return false };
    if !matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) {
        return false;
    }
    // A server without `ping` may give that error one of these statuses too.
    let body = site.body(response).await.unwrap_or_default();
    let Ok(Message::Response(reply)) = Message::parse(&body, site.inbox.limits()) else {
        return true;
    };
    reply.outcome.is_err_and(|error| error.code != RpcError::METHOD_NOT_FOUND)
}

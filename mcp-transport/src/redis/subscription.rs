//! A subscription to channels, whose stream ends as soon as a message may have been missed.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_core::BoxStream;
use redis::{Msg, ProtocolVersion, PushInfo, PushKind, RedisResult, Value, cmd};
use tokio::{
    sync::mpsc::unbounded_channel,
    time::{sleep, timeout},
};

use super::{TIMEOUT, servers::Topology};

/// How often a subscription is pinged. Nothing else would show that its server has vanished.
const PING_INTERVAL: Duration = Duration::from_secs(3);

pub async fn open(
    topology: Topology,
    channels: &[String],
) -> RedisResult<BoxStream<'static, Vec<u8>>> {
    let payload = |message: Msg| message.get_payload_bytes().to_vec();
    match topology {
        Topology::Single(client, _) => {
            let (mut control, messages) = client.get_async_pubsub().await?.split();
            for channel in channels {
                control.subscribe(channel).await?;
            }
            let ping = move || {
                let mut control = control.clone();
                async move { control.ping().await }
            };
            Ok(Box::pin(messages.map(payload).take_until(vanished(ping))))
        }
        Topology::Cluster(builder) => {
            let (sender, mut pushes) = unbounded_channel::<PushInfo>();
            let client =
                builder.use_protocol(ProtocolVersion::RESP3).push_sender(sender).build()?;
            let mut nodes = client.get_async_connection().await?;
            for channel in channels {
                nodes.ssubscribe(channel).await?;
            }
            // `redis` would subscribe again by itself after either, and hide the gap.
            let is_whole = |push: &PushInfo| {
                std::future::ready(!matches!(
                    push.kind,
                    PushKind::Disconnection | PushKind::SUnsubscribe
                ))
            };
            let messages = stream::poll_fn(move |cx| pushes.poll_recv(cx))
                .take_while(is_whole)
                .filter_map(|push| std::future::ready(Msg::from_push_info(push)));
            let ping = move || {
                let mut nodes = nodes.clone();
                async move { cmd("PING").query_async(&mut nodes).await }
            };
            Ok(Box::pin(messages.map(payload).take_until(vanished(ping))))
        }
    }
}

async fn vanished<F: Future<Output = RedisResult<Value>>>(ping: impl Fn() -> F) {
    sleep(PING_INTERVAL).await;
    while let Ok(Ok(_)) = timeout(TIMEOUT, ping()).await {
        sleep(PING_INTERVAL).await;
    }
}

//! The connection for commands, which is opened when it is needed and replaced when it fails.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::Shared};
use mcp_core::BoxFuture;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, RedisResult,
    aio::MultiplexedConnection,
    cluster_async::ClusterConnection,
    cluster_routing::{RoutingInfo, SingleNodeRoutingInfo},
};
use tokio::time::Instant;

use super::{
    TIMEOUT,
    errors::io_error,
    servers::{Servers, Topology},
};
use crate::util::lock;

/// While one shard is down, the connections to the others are not replaced more often than this.
const CLUSTER_RENEWAL: Duration = Duration::from_secs(1);

pub struct Connector {
    pub servers: Arc<Servers>,
    current: Mutex<Arc<Attempt>>,
}

/// All commands wait for the same attempt, which goes on when one of them gives up.
type Attempt = Shared<BoxFuture<'static, RedisResult<Connection>>>;

#[derive(Clone)]
enum Connection {
    Single(MultiplexedConnection),
    Cluster { nodes: ClusterConnection, opened: Instant },
}

pub async fn open(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    client.get_multiplexed_async_connection_with_config(&config).await
}

fn attempt(servers: Arc<Servers>) -> Arc<Attempt> {
    let connecting = async move {
        Ok(match servers.discover().await? {
            Topology::Single(_, connection) => Connection::Single(connection),
            Topology::Cluster(builder) => {
                let nodes = builder.build()?.get_async_connection().await?;
                Connection::Cluster { nodes, opened: Instant::now() }
            }
        })
    };
    Arc::new(connecting.boxed().shared())
}

impl Connector {
    pub fn new(servers: Servers) -> Self {
        let servers = Arc::new(servers);
        Self { current: Mutex::new(attempt(servers.clone())), servers }
    }

    pub async fn is_cluster(&self) -> io::Result<bool> {
        self.with(|connection| async move { Ok(matches!(connection, Connection::Cluster { .. })) })
            .await
    }

    /// Runs a command at the server that has its key.
    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        self.with(|connection| async move {
            match connection {
                Connection::Single(mut server) => command.query_async(&mut server).await,
                Connection::Cluster { mut nodes, .. } => command.query_async(&mut nodes).await,
            }
        })
        .await
    }

    /// Runs a command that has no key, at one server.
    pub async fn run_on_one<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        self.with(|connection| async move {
            match connection {
                Connection::Single(mut server) => command.query_async(&mut server).await,
                Connection::Cluster { mut nodes, .. } => {
                    let any = RoutingInfo::SingleNode(SingleNodeRoutingInfo::Random);
                    Ok(redis::from_redis_value(nodes.route_command(command.clone(), any).await?)?)
                }
            }
        })
        .await
    }

    async fn with<T, F>(&self, work: impl Fn(Connection) -> F) -> io::Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let outcome = match self.try_once(&work).await {
            // The connection may have died while idle. Every command here is safe to run twice: at
            // worst, a rate limit counts a request twice.
            Err(error) if error.is_io_error() && !error.is_timeout() => self.try_once(&work).await,
            outcome => outcome,
        };
        outcome.map_err(io_error)
    }

    /// After a failure the servers are asked anew, since another one may be the primary by now.
    async fn try_once<T, F>(&self, work: &impl Fn(Connection) -> F) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let used = lock(&self.current).clone();
        let connection = Attempt::clone(&used).await;
        let is_young = matches!(&connection, Ok(Connection::Cluster { opened, .. }) if opened.elapsed() < CLUSTER_RENEWAL);
        let outcome = async { work(connection?).await }.await;
        if outcome.is_err() && !is_young {
            let mut current = lock(&self.current);
            if Arc::ptr_eq(&current, &used) {
                *current = attempt(self.servers.clone());
            }
        }
        outcome
    }
}

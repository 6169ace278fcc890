//! The servers that a URL names, and what they turn out to be.

use std::{collections::HashMap, sync::Mutex};

use futures_util::{FutureExt, future::select_ok};
use redis::{
    Client, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsMode, Value,
    aio::MultiplexedConnection,
    cluster::ClusterClientBuilder,
    cmd,
    io::tcp::TcpSettings,
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
};

use super::{TIMEOUT, connection::open};
use crate::util::lock;

pub struct Servers {
    /// There is at least one.
    named: Vec<ConnectionInfo>,
    /// The name of the primary, and the credentials for its sentinels.
    sentinel: Option<(String, RedisConnectionInfo)>,
    /// The nodes that a cluster has last reported. Those that were named may be gone.
    learned: Mutex<Vec<ConnectionInfo>>,
}

pub enum Topology {
    /// One server or the current primary, with a connection to it.
    Single(Box<Client>, MultiplexedConnection),
    Cluster(Box<ClusterClientBuilder>),
}

fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn has_tls(server: &ConnectionInfo) -> bool {
    matches!(server.addr(), ConnectionAddr::TcpTls { .. })
}

impl Servers {
    pub fn parse(text: &str) -> Option<Self> {
        // A password may have a comma too.
        let text =
            text.replace(", ", ",").replace(",redis", "\nredis").replace(",valkey", "\nvalkey");
        let (mut named, mut options) = (Vec::new(), HashMap::new());
        for url in text.split('\n') {
            let url = redis::parse_redis_url(url)?;
            options.extend(url.query_pairs().into_owned());
            named.push(url.into_connection_info().ok()?.set_tcp_settings(tcp_settings()));
        }
        if named.iter().any(has_tls) {
            // Without a default TLS provider, `redis` panics in a program that links two.
            let _already_installed =
                rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let mut login = RedisConnectionInfo::default();
        login = options
            .get("sentinel_username")
            .into_iter()
            .fold(login, RedisConnectionInfo::set_username);
        login = options
            .get("sentinel_password")
            .into_iter()
            .fold(login, RedisConnectionInfo::set_password);
        let sentinel = options.remove("sentinel").map(|name| (name, login));
        Some(Self { named, sentinel, learned: Mutex::default() })
    }

    /// Returns the first server, whose user, password and database count for all.
    pub fn first(&self) -> &ConnectionInfo {
        &self.named[0]
    }

    /// Asks all known servers at once, so that one that has vanished delays nothing.
    pub async fn discover(&self) -> RedisResult<Topology> {
        let known: Vec<_> = self.named.iter().chain(&*lock(&self.learned)).cloned().collect();
        let asking = known.into_iter().map(|server| match &self.sentinel {
            Some((name, login)) => {
                self.ask_sentinel(server.set_redis_settings(login.clone()), name).boxed()
            }
            None => {
                self.ask(server.set_redis_settings(self.first().redis_settings().clone())).boxed()
            }
        });
        Ok(select_ok(asking).await?.0)
    }

    async fn ask_sentinel(&self, sentinel: ConnectionInfo, name: &str) -> RedisResult<Topology> {
        let mut primary = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(self.first().redis_settings().clone())
            .set_tcp_settings(tcp_settings());
        if has_tls(&sentinel) {
            primary = primary.set_tls_mode(TlsMode::Secure);
        }
        let mut sentinel = Sentinel::build(vec![sentinel])?;
        let asking = tokio::time::timeout(TIMEOUT, sentinel.async_master_for(name, Some(&primary)));
        let client = asking.await.map_err(std::io::Error::from)??;
        let connection = open(&client).await?;
        Ok(Topology::Single(client.into(), connection))
    }

    async fn ask(&self, server: ConnectionInfo) -> RedisResult<Topology> {
        let client = Client::open(server.clone())?;
        let mut connection = open(&client).await?;
        // A server that lacks `HELLO` is too old for the channels of a cluster.
        let hello = cmd("HELLO").query_async::<HashMap<String, Value>>(&mut connection).await;
        let mode = hello
            .ok()
            .and_then(|mut hello| redis::from_redis_value::<String>(hello.remove("mode")?).ok());
        let misuse = |cause| Err((ErrorKind::InvalidClientConfig, cause).into());
        match mode.as_deref() {
            Some("cluster") => self.cluster(
                &server,
                cmd("CLUSTER").arg("NODES").query_async(&mut connection).await.ok(),
            ),
            Some("sentinel") => {
                misuse("it is a sentinel; add `?sentinel=NAME`, with the primary's name")
            }
            _ if self.named.len() > 1 => misuse("only a cluster or Sentinel takes several URLs"),
            _ => Ok(Topology::Single(client.into(), connection)),
        }
    }

    /// `listing` is the reply to `CLUSTER NODES`, whose lines start with `ID IP:PORT@BUS[,HOST]`.
    fn cluster(&self, reached: &ConnectionInfo, listing: Option<String>) -> RedisResult<Topology> {
        let node = |line: &str| {
            let (address, rest) = line.split(' ').nth(1)?.split_once('@')?;
            let (ip, port) = address.rsplit_once(':')?;
            let host = rest.split(',').nth(1).into_iter().chain([ip]).find(|it| !it.is_empty())?;
            let (host, port) = (host.to_owned(), port.parse().ok()?);
            Some(reached.clone().set_addr(match reached.addr().clone() {
                ConnectionAddr::TcpTls { insecure, tls_params, .. } => {
                    ConnectionAddr::TcpTls { host, port, insecure, tls_params }
                }
                _ => ConnectionAddr::Tcp(host, port),
            }))
        };
        *lock(&self.learned) = listing.unwrap_or_default().lines().filter_map(node).collect();
        // A failover takes longer than a request should wait, so only redirects are worth a retry.
        let builder = ClusterClientBuilder::new([reached.clone()])
            .connection_timeout(TIMEOUT)
            .response_timeout(TIMEOUT)
            .tcp_settings(tcp_settings())
            .retries(3)
            .min_retry_wait(10)
            .max_retry_wait(50);
        Ok(Topology::Cluster(builder.into()))
    }
}

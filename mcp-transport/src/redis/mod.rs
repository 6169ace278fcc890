//! Lets replicas share tasks, change notifications and sessions through Redis or Valkey.
//!
//! [`run`](crate::run()) uses this when `MCP_REDIS_URL` is set. All replicas need the same
//! `MCP_STATE_KEY`. To set it up yourself:
//!
//! ```no_run
//! # #[cfg(feature = "http")]
//! # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
//! use mcp_transport::{http::{Config, Endpoint}, redis::Redis};
//!
//! let backend = Redis::new("rediss://:password@cache.internal")?.prefix("notes:").connect().await?;
//! let endpoint = Endpoint::new(server, Config::new().backend(backend))?;
//! # Ok(()) }
//! ```

mod connection;
mod errors;
mod servers;
mod subscription;

use std::{fmt, io, ops::RangeInclusive, sync::Arc, time::Duration};

use mcp_core::{
    BoxStream, async_trait,
    backend::{Backend, Bus, Store},
};
use redis::{InfoDict, cmd};

use self::{
    connection::Connector,
    errors::{io_error, is_read_only},
    servers::Servers,
};
use crate::{ServeError, TokioRuntime};

/// The timeout for a connection or a reply. A [`Backend`] waits a little longer.
const TIMEOUT: Duration = Duration::from_millis(1500);
const ADVANCE: &str = "\
    local number = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), tonumber(ARGV[1])) \
    if number <= tonumber(ARGV[2]) then \
    redis.call('SET', KEYS[1], string.format('%.0f', number + ARGV[3]), 'PX', ARGV[4]) end \
    return number";
const COMPARE_AND_SET: &str = "\
    if redis.call('GET', KEYS[1]) ~= (ARGV[3] or false) then return 0 end \
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) return 1";

/// A [`Store`] and a [`Bus`] on Redis or Valkey: one server, a cluster, or a primary that Sentinel
/// watches. Clones share a connection.
#[derive(Clone)]
pub struct Redis {
    connector: Arc<Connector>,
    prefix: Arc<str>,
}

impl Redis {
    /// Creates a client for `redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://…` for
    /// TLS with the system's certificates. It connects when it is first used.
    ///
    /// - **A cluster** is recognized by itself. Name a few of its nodes, as URLs with commas
    ///   between them, so that a replica can start while one is down. It needs Redis 7 or Valkey.
    /// - **For Sentinel,** name the sentinels in the same way, and add `?sentinel=NAME` with the
    ///   primary's name. The user, the password and the database are the primary's. If the
    ///   sentinels need their own, add `&sentinel_password=…` and `&sentinel_username=…`.
    ///
    /// # Errors
    ///
    /// If `url` is not of that form. The error does not repeat it.
    pub fn new(url: &str) -> Result<Self, ServeError> {
        // The cause could repeat a part of the password.
        let servers = Servers::parse(url).ok_or_else(|| {
            ServeError::config("the Redis URL is not one such as redis://:PASSWORD@HOST:6379; percent-encode the password".to_owned())
        })?;
        Ok(Self { connector: Arc::new(Connector::new(servers)), prefix: "mcp:".into() })
    }

    /// Sets the prefix of the keys and the channel. Default: `mcp:`. Two deployments of one MCP
    /// server on one Redis need different prefixes. Servers with different names do not.
    #[must_use]
    pub fn prefix(self, prefix: impl AsRef<str>) -> Self {
        Self { prefix: prefix.as_ref().into(), ..self }
    }

    /// Connects, checks that Redis accepts writes, and returns a [`Backend`] that uses it.
    ///
    /// # Errors
    ///
    /// If Redis refuses the password, the commands or TLS, or is a read replica. An unreachable
    /// Redis is only logged, so that a replica can start during an outage. A Redis that evicts
    /// keys, and so could lose the results of tasks, is only logged too.
    pub async fn connect(self) -> Result<Backend, ServeError> {
        let runtime = TokioRuntime::current();
        let address = self.connector.servers.first().addr().to_string();
        let connecting = async {
            // Only a real write detects a read replica. This key expires at once.
            let probe = format!("probe:{}", getrandom::u64()?);
            self.compare_and_set(&probe, None, b"", Duration::from_millis(1)).await?;
            if let Some(policy) = self.eviction_policy().await {
                tracing::warn!(
                    address,
                    policy,
                    "Redis evicts keys when it is full, and with them the results of tasks; set `maxmemory-policy` to `noeviction`"
                );
            }
            Backend::connect(runtime.clone(), self.clone(), self.clone()).await
        };
        match connecting.await {
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied || is_read_only(&error) =>
            {
                Err(ServeError::config(format!("Redis at {address} cannot be used: {error}")))
            }
            Err(error) => {
                tracing::warn!(%error, address, "Redis is away; until it is back, what needs it fails");
                Ok(Backend::connect_lazily(runtime, self.clone(), self)?)
            }
            Ok(backend) => Ok(backend),
        }
    }

    /// Returns the eviction policy, if Redis reports one that evicts. Hosted servers bar `CONFIG`.
    async fn eviction_policy(&self) -> Option<String> {
        let memory: InfoDict = self.connector.run_on_one(cmd("INFO").arg("memory")).await.ok()?;
        memory.get("maxmemory_policy").filter(|policy| policy != "noeviction")
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// Returns the name of the channel for all, or for one address. All databases share channels,
    /// so it has the database's number.
    fn channel(&self, address: Option<&str>) -> String {
        let database = self.connector.servers.first().redis_settings().db();
        let address = address.map(|address| format!(":{address}")).unwrap_or_default();
        format!("{}bus:{database}{address}", self.prefix)
    }

    async fn publish_on(&self, channel: String, message: &[u8]) -> io::Result<()> {
        // A cluster would send a plain `PUBLISH` to each of its nodes.
        let command = if self.connector.is_cluster().await? { "SPUBLISH" } else { "PUBLISH" };
        self.connector.run(cmd(command).arg(channel).arg(message)).await
    }

    async fn subscribe_to(&self, channels: &[String]) -> io::Result<BoxStream<'static, Vec<u8>>> {
        let topology = self.connector.servers.discover().await.map_err(io_error)?;
        subscription::open(topology, channels).await.map_err(io_error)
    }
}

/// Redis refuses a time to live of zero, and one that would overflow its clock.
fn millis(life: Duration) -> String {
    life.as_micros().div_ceil(1000).clamp(1, 1 << 53).to_string()
}

#[async_trait]
impl Store for Redis {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.connector.run(cmd("GET").arg(self.key(key))).await
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        let mut script = cmd("EVAL");
        script.arg(COMPARE_AND_SET).arg(1).arg(self.key(key));
        self.connector.run(script.arg(new).arg(millis(life)).arg(old)).await
    }

    async fn advance(
        &self,
        key: &str,
        range: RangeInclusive<u64>,
        step: u64,
        life: Duration,
    ) -> io::Result<u64> {
        let mut script = cmd("EVAL");
        script.arg(ADVANCE).arg(1).arg(self.key(key)).arg(range.start()).arg(range.end());
        self.connector.run(script.arg(step).arg(millis(life))).await
    }
}

#[async_trait]
impl Bus for Redis {
    async fn publish(&self, message: &[u8]) -> io::Result<()> {
        self.publish_on(self.channel(None), message).await
    }

    async fn publish_to(&self, address: &str, message: &[u8]) -> io::Result<()> {
        self.publish_on(self.channel(Some(address)), message).await
    }

    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.subscribe_to(&[self.channel(None)]).await
    }

    async fn subscribe_as(&self, address: &str) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.subscribe_to(&[self.channel(None), self.channel(Some(address))]).await
    }
}

/// Leaves out the URL, which holds the password.
impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

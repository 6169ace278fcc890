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

use std::{
    fmt, io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::StreamExt;
use mcp_core::{
    BoxStream, async_trait,
    backend::{Backend, Bus, Store},
};
use redis::{
    Client, Cmd, ConnectionAddr, ErrorKind, FromRedisValue, InfoDict, IntoConnectionInfo,
    RedisError, RedisResult, Value,
    aio::{ConnectionManager, ConnectionManagerConfig},
    cmd,
    io::tcp::TcpSettings,
};
use tokio::time::{sleep, timeout};

use crate::{ServeError, TokioRuntime, util::lock};

/// The timeout for a connection or a reply. A [`Backend`] waits a little longer.
const TIMEOUT: Duration = Duration::from_millis(1500);
/// How often a subscription is pinged. Nothing else would show that its server has vanished.
const PING_INTERVAL: Duration = Duration::from_secs(3);
const COMPARE_AND_SET: &str = "\
    if redis.call('GET', KEYS[1]) ~= (ARGV[3] or false) then return 0 end \
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) return 1";

/// A [`Store`] and a [`Bus`] on one Redis or Valkey server. Clones share a connection.
#[derive(Clone)]
pub struct Redis {
    client: Client,
    commands: Arc<Mutex<ConnectionManager>>,
    prefix: Arc<str>,
}

impl Redis {
    /// Creates a client for `redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://…` for
    /// TLS with the system's certificates. It connects when it is first used.
    ///
    /// # Errors
    ///
    /// If `url` is not such a URL. The error does not repeat it.
    ///
    /// # Panics
    ///
    /// Outside of a tokio runtime, as `tokio::spawn` does.
    pub fn new(url: &str) -> Result<Self, ServeError> {
        // The cause could repeat a part of the password.
        let invalid_url = |_| {
            ServeError::config("the Redis URL is not one such as redis://:PASSWORD@HOST:6379; percent-encode the password".to_owned())
        };
        let settings = url
            .into_connection_info()
            .map_err(invalid_url)?
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = Client::open(settings).map_err(invalid_url)?;
        if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            // Without a default TLS provider, `redis` panics in a program that links two.
            let _already_installed =
                rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let commands = Arc::new(Mutex::new(lazy_connection(&client).map_err(invalid_url)?));
        Ok(Self { client, commands, prefix: "mcp:".into() })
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
        let address = self.client.get_connection_info().addr().to_string();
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
        let memory: InfoDict = self.run(cmd("INFO").arg("memory")).await.ok()?;
        memory.get("maxmemory_policy").filter(|policy| policy != "noeviction")
    }

    /// Returns the channel's name. All databases share channels, so it has the database's number.
    fn channel(&self) -> String {
        format!("{}bus:{}", self.prefix, self.client.get_connection_info().redis_settings().db())
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        let mut commands = lock(&self.commands).clone();
        let mut outcome = command.query_async(&mut commands).await;
        // If the connection died while idle, this failure opens a new one, so try once more. Every
        // command here is safe to run twice.
        if outcome.as_ref().is_err_and(|error| error.is_io_error() && !error.is_timeout()) {
            outcome = command.query_async(&mut commands).await;
        }
        // Replace the connection: `redis` would remember a refused `AUTH` forever, and stay
        // connected to a server that has vanished or has become a replica.
        if outcome.as_ref().is_err_and(|error| error.is_timeout() || !error.is_io_error()) {
            *lock(&self.commands) = lazy_connection(&self.client).map_err(io_error)?;
        }
        outcome.map_err(io_error)
    }
}

fn lazy_connection(client: &Client) -> RedisResult<ConnectionManager> {
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    ConnectionManager::new_lazy_with_config(client.clone(), config)
}

/// Returns true if a read replica refused a write. At startup that means a wrong URL. Later it
/// means a failover, which is temporary.
fn is_read_only(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<RedisError>());
    // Older servers wrap the error of a script's command in one of their own.
    cause.is_some_and(|cause| {
        cause.code() == Some("READONLY") || cause.to_string().contains("READONLY")
    })
}

/// Converts `error`. The kind is `PermissionDenied` for every error that a retry would not fix.
fn io_error(error: RedisError) -> io::Error {
    let cause =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
    let is_bad_tls = cause
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::InvalidData)
        || error.to_string().contains("certificate");
    let is_refusal =
        matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig)
            || matches!(error.code(), Some("NOAUTH" | "NOPERM" | "WRONGPASS" | "ERR"));
    let is_full = error.to_string().contains("max number of clients");
    let is_permanent = is_bad_tls || (is_refusal && !is_full);
    let kind = if is_permanent { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
    io::Error::new(kind, error)
}

#[async_trait]
impl Store for Redis {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.run(cmd("GET").arg(format!("{}{key}", self.prefix))).await
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        // Redis refuses a time to live of zero, and one that would overflow its clock.
        let millis = life.as_millis().clamp(1, 1 << 53).to_string();
        let key = format!("{}{key}", self.prefix);
        self.run(cmd("EVAL").arg(COMPARE_AND_SET).arg(1).arg(key).arg(new).arg(millis).arg(old))
            .await
    }
}

#[async_trait]
impl Bus for Redis {
    async fn publish(&self, message: &[u8]) -> io::Result<()> {
        self.run(cmd("PUBLISH").arg(self.channel()).arg(message)).await
    }

    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>> {
        let (mut control, messages) =
            self.client.get_async_pubsub().await.map_err(io_error)?.split();
        control.subscribe(self.channel()).await.map_err(io_error)?;
        let vanished = async move {
            sleep(PING_INTERVAL).await;
            while let Ok(Ok(_)) = timeout(TIMEOUT, control.ping::<Value>()).await {
                sleep(PING_INTERVAL).await;
            }
        };
        let payloads = messages.map(|message| message.get_payload_bytes().to_vec());
        Ok(Box::pin(payloads.take_until(vanished)))
    }
}

/// Leaves out the URL, which holds the password.
impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

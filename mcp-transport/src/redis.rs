//! Replicas that share tasks, change notices and sessions through Redis or Valkey.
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

/// How long the server has for a connection or a reply. A [`Backend`] waits a little longer.
const PATIENCE: Duration = Duration::from_millis(1500);
/// How often a subscription is tested. Nothing else would show that its server has vanished.
const PING_PAUSE: Duration = Duration::from_secs(3);
const REPLACE: &str = "if redis.call('GET', KEYS[1]) ~= (ARGV[3] or false) then return 0 end \
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) return 1";

/// A [`Store`] and a [`Bus`] on one Redis or Valkey server. Clones share a connection.
#[derive(Clone)]
pub struct Redis {
    client: Client,
    commands: Arc<Mutex<ConnectionManager>>,
    prefix: Arc<str>,
}

impl Redis {
    /// The server at `redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://…` for TLS
    /// with the system's certificates. It connects when it is first used.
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
        let wrong = |_| {
            ServeError::config("the Redis URL is not one such as redis://:PASSWORD@HOST:6379; percent-encode the password".to_owned())
        };
        let settings = url
            .into_connection_info()
            .map_err(wrong)?
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = Client::open(settings).map_err(wrong)?;
        if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            // With none, `redis` would panic in a program that has two to choose from.
            let _has_its_own = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let commands = Arc::new(Mutex::new(connection(&client).map_err(wrong)?));
        Ok(Self { client, commands, prefix: "mcp:".into() })
    }

    /// Sets what its keys and its channel start with. Default: `mcp:`. Two deployments of one
    /// server on one Redis need two prefixes. Servers of different names do not.
    #[must_use]
    pub fn prefix(self, prefix: impl AsRef<str>) -> Self {
        Self { prefix: prefix.as_ref().into(), ..self }
    }

    /// Makes a backend of it.
    ///
    /// # Errors
    ///
    /// If the server refuses the password, the commands or TLS, or is a read replica. A server that
    /// is away is only logged, so that a replica can start during an outage. So is one that evicts
    /// keys, with which results would vanish.
    pub async fn connect(self) -> Result<Backend, ServeError> {
        let (runtime, address) =
            (TokioRuntime::current(), self.client.get_connection_info().addr().to_string());
        let connecting = async {
            // Only a real write shows a read replica. This one expires at once.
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

    /// By what rule the server drops keys early, if it does and tells. Hosted servers bar `CONFIG`.
    async fn eviction_policy(&self) -> Option<String> {
        let memory: InfoDict = self.run(cmd("INFO").arg("memory")).await.ok()?;
        memory.get("maxmemory_policy").filter(|policy| policy != "noeviction")
    }

    /// Channels ignore the number of the database, so that is part of the name.
    fn channel(&self) -> String {
        format!("{}bus:{}", self.prefix, self.client.get_connection_info().redis_settings().db())
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        let mut commands = lock(&self.commands).clone();
        let mut outcome = command.query_async(&mut commands).await;
        // The failure of a connection that has died meanwhile makes a new one. No command here
        // does harm if it runs twice.
        if outcome.as_ref().is_err_and(|error| error.is_io_error() && !error.is_timeout()) {
            outcome = command.query_async(&mut commands).await;
        }
        // `redis` would keep a refused `AUTH` for good, and its connection to a server that has
        // vanished or has become a replica.
        if outcome.as_ref().is_err_and(|error| error.is_timeout() || !error.is_io_error()) {
            *lock(&self.commands) = connection(&self.client).map_err(io_error)?;
        }
        outcome.map_err(io_error)
    }
}

/// It connects when it is first used.
fn connection(client: &Client) -> RedisResult<ConnectionManager> {
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(PATIENCE))
        .set_response_timeout(Some(PATIENCE));
    ConnectionManager::new_lazy_with_config(client.clone(), config)
}

/// Later on that is a failover, which passes. At the start it is a wrong address.
fn is_read_only(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<RedisError>());
    // Older servers wrap the error of a script's command in one of their own.
    cause.is_some_and(|cause| {
        cause.code() == Some("READONLY") || cause.to_string().contains("READONLY")
    })
}

/// `PermissionDenied` stands for all that no wait would mend.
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
    io::Error::new(
        if is_bad_tls || (is_refusal && !is_full) {
            io::ErrorKind::PermissionDenied
        } else {
            io::ErrorKind::Other
        },
        error,
    )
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
        // Redis refuses a life of zero, and one that would end beyond its clock.
        let millis = life.as_millis().clamp(1, 1 << 53).to_string();
        self.run(
            cmd("EVAL")
                .arg(REPLACE)
                .arg(1)
                .arg(format!("{}{key}", self.prefix))
                .arg(new)
                .arg(millis)
                .arg(old),
        )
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
            sleep(PING_PAUSE).await;
            while let Ok(Ok(_)) = timeout(PATIENCE, control.ping::<Value>()).await {
                sleep(PING_PAUSE).await;
            }
        };
        Ok(Box::pin(
            messages.map(|message| message.get_payload_bytes().to_vec()).take_until(vanished),
        ))
    }
}

/// Leaves out the URL, which holds the password.
impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

//! A server as a whole program.

mod flags;
mod log_format;
mod logs;
#[cfg(feature = "http")]
mod network;
mod replicas;
mod signals;

use std::{
    ffi::OsString,
    fmt,
    future::pending,
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use mcp_core::{BoxFuture, BuildError, IntoService, Limits, Service};

use self::flags::Flags;
#[cfg(feature = "connect")]
pub(crate) use self::flags::VARIABLES;
use crate::{Driver, ServeError, driver, runtime::Blocker, stdio::Stdio, util::unless};

/// How long code after [`run`] has, when a handler that cannot be stopped is still running.
const TIME_TO_TIDY_UP: Duration = Duration::from_millis(500);
/// How much of the grace cancelled tools have after a signal on stdio. Hosts kill soon after that.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(1);

/// Runs `server` as the whole program: it reads the flags, logs to stderr and handles signals.
///
/// It serves stdio, or HTTP with `--http ADDR`. It returns when the input ends, the host is gone,
/// or SIGTERM or Ctrl-C arrives. Over HTTP, running calls then have the grace. On stdio they are
/// cancelled, and have one second of it. If a handler still
/// holds a thread at that point, the process exits half a second later, since tokio would wait for
/// that thread for ever. `--help` lists the flags. If you have installed a `tracing` subscriber, it
/// is left alone. It builds `server` after it has read the flags, so start-up work that `--help`
/// should skip can go into an [`IntoService`] of your own.
///
/// On Windows, Ctrl-Break, a closing console and a shutdown stand for SIGTERM.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// let mut limits = mcp_core::Limits::default();
/// limits.calls = 64;
/// mcp_transport::run(server).limits(limits).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If a flag, a variable or a setting is wrong, `server` cannot be built, the address cannot be
/// bound, or reading or writing fails.
pub fn run(server: impl IntoService + Send + 'static) -> Run {
    Run {
        server: Box::new(|| server.into_service()),
        limits: None,
        help: String::new(),
        args: None,
        #[cfg(feature = "http")]
        http: crate::http::Config::new(),
    }
}

/// What [`run()`] returns. Await it.
#[must_use = "a server runs only when this is awaited"]
pub struct Run {
    server: Box<dyn FnOnce() -> Result<Arc<dyn Service>, BuildError> + Send>,
    limits: Option<Limits>,
    help: String,
    args: Option<Vec<OsString>>,
    #[cfg(feature = "http")]
    http: crate::http::Config,
}

impl Run {
    /// Sets the limits, on either transport.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Sets what `--http` serves. Lists from flags or variables replace those in `config`.
    #[cfg(feature = "http")]
    pub fn http(self, config: crate::http::Config) -> Self {
        let mut http = config;
        // Whichever of the two is called first, authorization stays on.
        http.auth = http.auth.or(self.http.auth);
        Self { http, ..self }
    }

    /// Has callers over HTTP prove who they are. On stdio it does nothing.
    #[cfg(feature = "http")]
    pub fn auth(self, auth: crate::http::Auth) -> Self {
        Self { http: self.http.auth(auth), ..self }
    }

    /// Reads these flags in place of the process's own, for a program that has some itself. They
    /// do not start with the program's name.
    ///
    /// ```no_run
    /// # async fn example(server: impl Fn(bool) -> mcp_core::Server) -> mcp_core::Result<()> {
    /// let (own, rest): (Vec<_>, Vec<_>) = std::env::args_os().skip(1).partition(|arg| arg == "--read-only");
    /// let is_read_only = !own.is_empty();
    /// mcp_transport::run(server(is_read_only))
    ///     .args(rest)
    ///     .help("Serves the wiki.\n\n  --read-only\n      offer no tool that writes")
    ///     .await?;
    /// # Ok(()) }
    /// ```
    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { args: Some(args.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets text that `--help` prints before its own, such as the program's other flags.
    pub fn help(self, text: impl Into<String>) -> Self {
        Self { help: text.into().trim_end().to_owned() + "\n\n", ..self }
    }

    async fn serve(self) -> Result<(), ServeError> {
        let args = self.args.unwrap_or_else(|| std::env::args_os().skip(1).collect());
        let Some(flags) = Flags::read(args).map_err(ServeError::config)? else {
            return Ok(io::stdout().write_all((self.help + &flags::help()).as_bytes())?);
        };
        flags.logs.install();
        let server = flags.logs.around((self.server)()?);
        let signal = signals::termination()?;
        let backend = replicas::backend().await?;

        match flags.http {
            None => {}
            #[cfg(feature = "http")]
            Some(flags) => {
                let mut config = self.http;
                config.limits = self.limits.unwrap_or(config.limits);
                if let Some(backend) = backend {
                    config = config.backend(backend);
                }
                return network::serve(server, config, flags, signal)
                    .await
                    .inspect(|()| exit_if_stuck(0));
            }
            #[cfg(not(feature = "http"))]
            Some(_) => {
                let cause =
                    "this server was built without the `http` feature of tenon-mcp-transport";
                return Err(ServeError::config(cause.to_owned()));
            }
        }
        backend.iter().try_for_each(|backend| server.attach(backend))?;
        let driver = Driver::new(server)?.limits(self.limits.unwrap_or_default());
        let served = serve_stdio(driver, Stdio::take()?, signal).await;
        exit_if_stuck(i32::from(served.is_err()));
        Ok(served?)
    }
}

async fn serve_stdio(
    driver: Driver,
    stdio: Stdio,
    signal: impl Future<Output = ()>,
) -> io::Result<()> {
    let connection = driver.connection(&stdio);
    let grace = connection.limits().grace.min(GRACE_AFTER_SIGNAL);
    let mut _watch = None;
    // Polled second, so that the first request does not wait for a thread to start.
    let stopping = async {
        _watch = Some(signals::exit_when_overdue(grace + TIME_TO_TIDY_UP)?);
        signal.await;
        Ok(())
    };
    match unless(driver::drive(connection.clone(), stdio, pending()), stopping).await {
        Ok(served) => served,
        Err(stopped) => {
            let _in_time = tokio::time::timeout(grace, connection.idle()).await;
            stopped
        }
    }
}

/// Ends the process a little later, if a handler holds a thread both now and then.
fn exit_if_stuck(code: i32) {
    let is_stuck = || Blocker::any() || driver::is_handler_running();
    if is_stuck() {
        let exit = move || {
            std::thread::sleep(TIME_TO_TIDY_UP);
            if is_stuck() {
                std::process::exit(code);
            }
        };
        let _tokio_waits = std::thread::Builder::new().name("mcp-exit".to_owned()).spawn(exit);
    }
}

impl IntoFuture for Run {
    type Output = Result<(), ServeError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.serve())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("limits", &self.limits).finish_non_exhaustive()
    }
}

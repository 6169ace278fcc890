//! Runs a server as a whole program, with flags, logs and signals.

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

use mcp_core::{BoxFuture, BuildError, IntoService, Limits, Selection, Service};

use self::flags::Flags;
#[cfg(feature = "connect")]
pub(crate) use self::flags::VARIABLES;
use crate::{
    Driver, ServeError, TokioRuntime, driver, runtime::BlockingGuard, stdio::Stdio, util::unless,
};

/// How long the code after [`run`] may take if a handler still blocks a thread.
const CLEANUP_TIME: Duration = Duration::from_millis(500);
/// The longest grace period after a signal on stdio. Hosts kill the process soon after they signal.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(1);

/// Runs `server` as the whole program: it reads the flags, logs to stderr and handles signals.
///
/// It serves stdio, or HTTP with `--http ADDR`. `--help` lists the flags. A `tracing` subscriber
/// that you have installed stays in place. `server` is built after the flags are read, so start-up
/// work that `--help` should skip can go into an [`IntoService`] of your own.
///
/// It returns when the input ends, the host disconnects, or SIGTERM or Ctrl-C arrives. After a
/// signal, HTTP calls have [`Limits::grace`] to finish. On stdio, calls are cancelled and have at
/// most one second. If a handler still blocks a thread after that, the process exits half a second
/// later, because tokio would wait for that thread for ever.
///
/// On Windows, Ctrl-Break, a closing console and a system shutdown act as SIGTERM.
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
        selection: Selection::new(),
        help: String::new(),
        args: None,
        #[cfg(feature = "http")]
        http: crate::http::Config::new(),
    }
}

/// The builder that [`run()`] returns. Await it to run the server.
#[must_use = "a server runs only when this is awaited"]
pub struct Run {
    server: Box<dyn FnOnce() -> Result<Arc<dyn Service>, BuildError> + Send>,
    limits: Option<Limits>,
    selection: Selection,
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

    /// Serves only the items that have one of `tags`, unless `--tags` names others. See
    /// [`Selection::tags`].
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { selection: self.selection.tags(tags), ..self }
    }

    /// Serves only read-only tools, as `--read-only` does. No flag undoes this.
    pub fn read_only(self) -> Self {
        Self { selection: self.selection.read_only(), ..self }
    }

    /// Lists search tools in the place of the rest, unless `--tool-search off` is given. See
    /// [`Selection::tool_search`].
    #[cfg(feature = "tool-search")]
    pub fn tool_search(self) -> Self {
        Self { selection: self.selection.tool_search(true), ..self }
    }

    /// Keeps the tool `name` in the list beside the search tools.
    #[cfg(feature = "tool-search")]
    pub fn pin(self, name: impl Into<String>) -> Self {
        Self { selection: self.selection.pin(name), ..self }
    }

    /// Configures `--http`. Origins and hosts from flags or variables replace those in `config`.
    #[cfg(feature = "http")]
    pub fn http(self, mut config: crate::http::Config) -> Self {
        // An earlier call of `auth` must stay in effect.
        config.auth = config.auth.or(self.http.auth);
        Self { http: config, ..self }
    }

    /// Requires HTTP callers to authenticate. It has no effect on stdio.
    #[cfg(feature = "http")]
    pub fn auth(self, auth: crate::http::Auth) -> Self {
        Self { http: self.http.auth(auth), ..self }
    }

    /// Parses `args` instead of the command line, for a program that has flags of its own. Leave
    /// out the program's name.
    ///
    /// ```no_run
    /// # async fn example(server: impl Fn(bool) -> mcp_core::Server) -> mcp_core::Result<()> {
    /// let (own, rest): (Vec<_>, Vec<_>) = std::env::args_os().skip(1).partition(|arg| arg == "--drafts");
    /// let has_drafts = !own.is_empty();
    /// mcp_transport::run(server(has_drafts))
    ///     .args(rest)
    ///     .help("Serves the wiki.\n\n  --drafts\n      serve unpublished pages too")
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
        let Some(flags) = Flags::read(args, self.selection).map_err(ServeError::config)? else {
            return Ok(io::stdout().write_all((self.help + &flags::help()).as_bytes())?);
        };
        flags.logs.install();
        flags::warn_of_misspelt_variables();
        let whole = (self.server)()?;
        let server = flags.logs.wrap(flags.selection.apply(whole.clone())?);
        flags.selection.check_tags(&*whole, TokioRuntime::current()).await?;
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
                network::serve(server, config, flags, signal).await?;
                exit_if_stuck(0);
                return Ok(());
            }
            #[cfg(not(feature = "http"))]
            Some(_) => {
                let cause =
                    "this server was built without the `http` feature of tenon-mcp-transport";
                return Err(ServeError::config(cause.to_owned()));
            }
        }
        if let Some(backend) = &backend {
            server.attach(backend)?;
        }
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
    let mut _exit_guard = None;
    // Polled second, so that the first request does not wait for a thread to start.
    let stopping = async {
        _exit_guard = Some(signals::exit_when_overdue(grace + CLEANUP_TIME)?);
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

/// Exits after [`CLEANUP_TIME`] if a handler blocks a thread both before and after that wait.
fn exit_if_stuck(code: i32) {
    let is_stuck = || BlockingGuard::is_any_held() || driver::is_handler_running();
    if is_stuck() {
        let exit = move || {
            std::thread::sleep(CLEANUP_TIME);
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

//! Serves a duplex transport, from its first message to its end.

mod pump;
mod waiting;
mod watchdog;

use std::{fmt, io, pin::pin, sync::Arc};

use mcp_core::{
    BuildError, Caller, IntoService, Limits, Service,
    engine::{Budget, Connection},
};

use self::pump::Pump;
#[cfg(feature = "http")]
pub(crate) use self::watchdog::Monitor;
pub(crate) use self::watchdog::is_handler_running;
use crate::{TokioRuntime, Transport, util::unless};

/// Serves one server over any number of [`Transport`]s. Clones share the limits on memory.
#[derive(Clone)]
pub struct Driver {
    service: Arc<dyn Service>,
    limits: Limits,
    budget: Arc<Budget>,
    caller: Caller,
}

impl Driver {
    /// Creates a driver with the default limits and an anonymous caller.
    ///
    /// # Errors
    ///
    /// If `server` cannot be built.
    pub fn new(server: impl IntoService) -> Result<Self, BuildError> {
        let service = server.into_service()?;
        Ok(Self {
            service,
            limits: Limits::default(),
            budget: Arc::default(),
            caller: Caller::anonymous(),
        })
    }

    /// Sets the limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, budget: Arc::default(), ..self }
    }

    /// Sets who is at the other end of the transports that this driver goes on to serve.
    ///
    /// Once the caller's [expiry](Caller::with_expiry) has passed, its requests get error -32600.
    /// Give each connection a clone with its own caller:
    ///
    /// ```no_run
    /// use mcp_core::Caller;
    /// use mcp_transport::{Driver, Transport};
    /// use tokio::sync::watch;
    ///
    /// fn accept(driver: &Driver, transport: impl Transport, user: &str, mut stop: watch::Receiver<bool>) {
    ///     let shutdown = async move { _ = stop.wait_for(|is_stopping| *is_stopping).await };
    ///     tokio::spawn(driver.clone().caller(Caller::new(user)).serve(transport, shutdown));
    /// }
    /// ```
    #[must_use]
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Serves `transport` until its input ends, its peer disconnects, or `shutdown` completes.
    ///
    /// Running calls then have [`Limits::grace`] to finish, and get an error if they do not.
    /// Dropping the future cancels them all at once.
    ///
    /// # Errors
    ///
    /// If `transport` fails to read or write. A peer that disconnects is not an error.
    pub fn serve<T: Transport, S: Future<Output = ()>>(
        &self,
        transport: T,
        shutdown: S,
    ) -> impl Future<Output = io::Result<()>> + use<T, S> {
        let driver = self.clone();
        async move { drive(driver.connection(&transport), transport, shutdown).await }
    }

    pub(crate) fn connection(self, transport: &impl Transport) -> Arc<Connection> {
        let Self { service, limits, budget, caller } = self;
        let runtime = TokioRuntime::current();
        Arc::new(Connection::duplex(service, runtime, limits, budget, caller, transport.is_local()))
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("limits", &self.limits).finish_non_exhaustive()
    }
}

pub(crate) async fn drive(
    connection: Arc<Connection>,
    transport: impl Transport,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let (pump, finished) = Pump::start(connection.clone(), transport);
    let grace = connection.limits().grace;
    let wind_down = async {
        let mut shutdown = pin!(shutdown);
        let input_ended = unless(connection.input_ended(), &mut shutdown).await.is_ok();
        pump.stop_reading();
        connection.wind_down().await;
        // A slow peer may take any time to read its replies, until `shutdown` completes.
        if input_ended {
            shutdown.await;
        }
        tokio::time::sleep(grace).await;
    };
    let Ok(Err(error)) = unless(finished, wind_down).await else { return Ok(()) };
    // No more replies can be sent, but tools with side effects still get time to finish.
    drop(pump);
    let _in_time = tokio::time::timeout(grace, connection.idle()).await;
    if peer_is_gone(&error) { Ok(()) } else { Err(error) }
}

fn peer_is_gone(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), BrokenPipe | ConnectionReset | ConnectionAborted | NotConnected)
}

#[cfg(test)]
mod tests {
    use std::{future::pending, time::Duration};

    use mcp_core::Server;

    use super::*;
    use crate::Bytes;

    struct Faulty;

    impl Transport for Faulty {
        async fn receive(&self, _: usize) -> io::Result<Option<Bytes>> {
            panic!("a fault in the transport")
        }

        async fn send(&self, _: Vec<Bytes>) -> io::Result<()> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn a_transport_that_panics_ends_serving_with_an_error() {
        let serving = Driver::new(Server::builder("empty", "1")).unwrap().serve(Faulty, pending());
        let served = tokio::time::timeout(Duration::from_secs(30), serving).await.unwrap();
        assert_eq!(served.unwrap_err().to_string(), "a panic while reading or writing");
    }
}

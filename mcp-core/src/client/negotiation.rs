//! Negotiates the revision with a server: by `server/discover`, or else by `initialize`.

use std::{pin::pin, sync::Arc};

use serde_json::json;

use super::{
    Callers, ClientBuilder, ClientCore, ClientError, Result, connection::Connection, lenient,
    shared_streams::Streams,
};
use crate::{
    protocol::{
        Message, Method, Notification, Params, Revision, RpcError, model::*, revision::Shape,
    },
    util::{RawJson, excerpt, unless},
};

/// What a server has said about itself.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision that the client and the server have agreed on.
    pub revision: Revision,
    /// The server's name and version, if it sent them.
    pub identity: Option<Implementation>,
    /// The capabilities that the server has declared.
    pub capabilities: ServerCapabilities,
    /// The server's instructions for the model.
    pub instructions: Option<String>,
}

/// A connection that is ready for calls.
pub(super) struct Session {
    pub connection: Connection,
    pub server: ServerInfo,
    pub streams: Streams,
}

/// The outcome of probing a server with `server/discover`.
enum Probe {
    /// The server is stateless, or a handshake has finished first.
    Ready(Box<ServerInfo>),
    /// The server needs a handshake, which should ask for this revision.
    Handshake(Revision),
    /// The probe failed as it can with servers of either era, so the handshake has to decide.
    Inconclusive(ClientError),
}

impl Session {
    /// Returns true if requests mirror parts of their body in HTTP headers.
    pub fn sends_headers(&self) -> bool {
        self.connection.sends_headers(self.server.revision)
    }

    /// Makes the next request probe again, and returns true, if `error` suggests that the server at
    /// this URL has stopped speaking the negotiated stateless revision. The request may have run.
    pub fn retire_if_outdated(&self, settings: &ClientBuilder, error: &ClientError) -> bool {
        let is_refusal = match error {
            // Without the list of supported revisions, the error comes from a tool.
            ClientError::Protocol(RpcError {
                code: RpcError::UNSUPPORTED_VERSION, data, ..
            }) => data.as_ref().is_some_and(|data| data["supported"].is_array()),
            _ => error.status() == Some(400),
        };
        let is_outdated = is_refusal && settings.revision.is_none() && self.sends_headers();
        if is_outdated {
            self.connection.inbox.retire(ClientError::lost(error.to_string()));
        }
        is_outdated
    }
}

/// Opens a connection for a client, and settles its revision.
pub(super) struct Negotiation<'a>(pub &'a Arc<ClientCore>);

impl Negotiation<'_> {
    /// `known` is the previous connection's revision. A known handshake server is not probed again.
    pub async fn open(&self, known: Option<Revision>) -> Result<Session> {
        let mut connection = Connection::dial(self.0).await?;
        let wanted = self.0.settings.revision.or(known.filter(|revision| !revision.is_stateless()));
        let wanted = wanted.unwrap_or(if connection.link.may_be_stateless() {
            Revision::LATEST
        } else {
            Revision::LAST_HANDSHAKE
        });
        let probe = if wanted.is_stateless() {
            self.probe_or_race(&connection, wanted).await
        } else {
            Ok(Probe::Handshake(wanted))
        };
        let server = match probe {
            Ok(Probe::Ready(server)) => *server,
            Ok(Probe::Handshake(revision)) => self.handshake(&connection, revision).await?,
            Ok(Probe::Inconclusive(first)) => {
                let outcome = self.handshake(&connection, Revision::LAST_HANDSHAKE).await;
                outcome.map_err(|second| match (&first, &second) {
                    // A login is not tried twice, so only the first error says why it failed.
                    (ClientError::Unauthorized { .. }, ClientError::Unauthorized { .. }) => first,
                    _ if has_no_handshake(&second) => first,
                    _ => second,
                })?
            }
            // Some old servers exit if they get a request before `initialize`.
            Err(error)
                if self.0.settings.revision.is_none()
                    && connection.link.is_duplex()
                    && connection.loss().is_some() =>
            {
                connection.link.close().await;
                connection = Connection::dial(self.0).await.map_err(|_| error)?;
                self.handshake(&connection, Revision::LAST_HANDSHAKE).await?
            }
            Err(error) => return Err(error),
        };
        let has_handshake = !server.revision.is_stateless();
        connection.inbox.0.state.with(|state| state.takes_requests = has_handshake);
        Ok(Session { connection, server, streams: Streams::default() })
    }

    /// Probes the server. If it is silent for `probe_time`, tries the handshake at the same time.
    async fn probe_or_race(&self, connection: &Connection, wanted: Revision) -> Result<Probe> {
        let mut probe = pin!(self.probe(connection, wanted));
        if self.0.settings.revision.is_some() {
            return probe.await;
        }
        // The probe must not time out before the handshake has had its turn.
        let timeout = self.0.settings.probe_time.min(self.0.settings.idle_time / 2);
        match unless(&mut probe, connection.inbox.unheld_for(timeout)).await {
            Ok(outcome) => outcome,
            Err(()) => Ok(Probe::Ready(self.race_handshake(connection, probe).await?.into())),
        }
    }

    /// Sends `initialize` to a server that ignores the probe, or is slow to start. Whichever of the
    /// two the server accepts first decides the revision.
    async fn race_handshake(
        &self,
        connection: &Connection,
        probe: impl Future<Output = Result<Probe>>,
    ) -> Result<ServerInfo> {
        let mut stateless = pin!(async {
            match probe.await {
                Ok(Probe::Ready(server)) if connection.inbox.handshake().is_none() => Some(*server),
                _ => None,
            }
        });
        let mut handshake = pin!(self.handshake(connection, Revision::LAST_HANDSHAKE));
        let handshake_outcome = match unless(&mut stateless, &mut handshake).await {
            Ok(Some(server)) => return Ok(server),
            Ok(None) => return handshake.await,
            Err(outcome) => outcome,
        };
        // A stateless server's refusal of `initialize` can overtake its answer to the probe. Over
        // HTTP it can do so by any time, since the two requests do not wait for each other.
        match handshake_outcome {
            Err(error) if !connection.link.is_duplex() && has_no_handshake(&error) => {
                stateless.await.ok_or(error)
            }
            Err(error @ ClientError::Protocol(_)) => {
                let timeout = self.0.runtime.sleep(self.0.settings.probe_time);
                unless(stateless, timeout).await.ok().flatten().ok_or(error)
            }
            outcome => outcome,
        }
    }

    /// Sends `server/discover`, and once more if the server names a stateless revision instead.
    async fn probe(&self, connection: &Connection, mut revision: Revision) -> Result<Probe> {
        let is_pinned = self.0.settings.revision.is_some();
        let mut has_retried = false;
        loop {
            let has_revision = |names: &[String]| names.iter().any(|it| it == revision.as_str());
            let reply = connection.request(revision, Method::Discover, Params::default()).await;
            let what = "the result of `server/discover`";
            let supported = match reply {
                Ok(result) => match lenient::read::<DiscoverResult>(result.as_str(), what) {
                    Ok(result) if is_pinned || has_revision(&result.supported_versions) => {
                        return Ok(Probe::Ready(Box::new(discovered(revision, result))));
                    }
                    Ok(result) => result.supported_versions,
                    Err(error) if is_pinned => return Err(error),
                    Err(_) => return Ok(Probe::Handshake(Revision::LAST_HANDSHAKE)),
                },
                Err(ClientError::Protocol(error))
                    if error.code == RpcError::UNSUPPORTED_VERSION && !has_retried =>
                {
                    let names = error.data.as_ref().and_then(|data| {
                        serde_json::from_value::<Vec<String>>(data["supported"].clone()).ok()
                    });
                    let names = names.filter(|names| !is_pinned || has_revision(names));
                    names.ok_or(ClientError::Protocol(error))?
                }
                Err(error) if !is_pinned && is_old_refusal(&error) => {
                    return Ok(Probe::Handshake(Revision::LAST_HANDSHAKE));
                }
                Err(error)
                    if !is_pinned && !connection.link.is_duplex() && is_inconclusive(&error) =>
                {
                    return Ok(Probe::Inconclusive(error));
                }
                Err(error) => return Err(error),
            };
            let shared = supported
                .iter()
                .filter_map(|name| name.parse::<Revision>().ok())
                .filter(|shared| !is_pinned || *shared == revision)
                .max();
            revision = shared
                .filter(|_| !has_retried)
                .ok_or_else(|| mismatch(&supported.join(", "), Revision::ALL))?;
            if !revision.is_stateless() {
                return Ok(Probe::Handshake(revision));
            }
            has_retried = true;
        }
    }

    async fn handshake(&self, connection: &Connection, asked: Revision) -> Result<ServerInfo> {
        let result = match self.initialize(connection, asked).await {
            Err(error)
                if matches!(error.status(), Some(400 | 404 | 405))
                    && connection.link.fall_back().await =>
            {
                self.initialize(connection, asked).await?
            }
            result => result?,
        };
        let result: InitializeResult =
            lenient::read(result.as_str(), "the result of `initialize`")?;
        let settings = &self.0.settings;
        let spoken = settings.revision.as_ref().map_or(Revision::ALL, std::slice::from_ref);
        let is_spoken = |revision: &Revision| !revision.is_stateless() && spoken.contains(revision);
        let revision = result.protocol_version.parse().ok().filter(is_spoken);
        let revision = revision.ok_or_else(|| mismatch(&result.protocol_version, spoken))?;
        connection.inbox.0.handshake.get_or_init(|| revision);
        let initialized = Notification::new("notifications/initialized", Params::default());
        connection.inbox.send_best_effort(Message::Notification(initialized)).await;
        connection.link.open_stream().await;
        // A proxy asks for all log messages, and filters them for each caller.
        let own_level = settings.on_log.as_ref().map(|(level, _)| *level);
        let level = settings.callers.map(|_| LogLevel::Debug).or(own_level);
        if let Some(level) = level.filter(|_| result.capabilities.has(&["logging"])) {
            let params = Params::of(&SetLevelParams::new(level));
            if let Err(error) = connection.request(revision, Method::SetLogLevel, params).await {
                tracing::debug!(%error, "the server took no log level");
            }
        }
        Ok(ServerInfo {
            revision,
            identity: Some(result.server_info).filter(|server| !server.name.is_empty()),
            capabilities: result.capabilities,
            instructions: result.instructions,
        })
    }

    async fn initialize(&self, connection: &Connection, revision: Revision) -> Result<RawJson> {
        let settings = &self.0.settings;
        let mut capabilities = settings.capabilities.clone();
        // A proxy can relay an input request only if it can tell which caller it is for.
        if settings.callers.is_some_and(|it| it == Callers::One || !connection.link.is_duplex()) {
            capabilities = capabilities
                .with(&["elicitation", "form"], json!({}))
                .with(&["elicitation", "url"], json!({}))
                .with(&["sampling", "tools"], json!({}))
                .with(&["roots"], json!({}));
        }
        let mut info = settings.info.clone();
        info.shape(revision);
        connection.inbox.0.state.with(|state| state.takes_requests = true);
        let params = Params::of(&InitializeParams::new(revision.as_str(), capabilities, info));
        connection.request(revision, Method::Initialize, params).await
    }
}

fn discovered(revision: Revision, result: DiscoverResult) -> ServerInfo {
    let DiscoverResult { meta, capabilities, instructions, .. } = result;
    let identity = meta.and_then(|mut meta| meta.remove(keys::SERVER_INFO));
    let identity = identity.and_then(|json| lenient::read_or_explain(&json.to_string()).ok());
    ServerInfo { revision, identity, capabilities, instructions }
}

/// Returns true if `error` is how a handshake server may answer a stateless request.
fn is_old_refusal(error: &ClientError) -> bool {
    match error {
        ClientError::Protocol(error) => !matches!(
            error.code,
            RpcError::HEADER_MISMATCH
                | RpcError::MISSING_CAPABILITY
                | RpcError::UNSUPPORTED_VERSION
                | RpcError::BUSY
                | RpcError::RATE_LIMITED
        ),
        ClientError::Connection(error) => {
            error.status.is_some_and(|status| !matches!(status, 429 | 502..=504))
        }
        ClientError::InvalidResponse { .. } => true,
        _ => false,
    }
}

/// Returns true if this HTTP failure may come from a server that cannot cope with the probe, or
/// from a gateway that lets only known methods through.
fn is_inconclusive(error: &ClientError) -> bool {
    match error {
        ClientError::Connection(error) => {
            error.may_have_run
                && error.retry_after.is_none()
                && matches!(error.status, None | Some(502 | 504))
        }
        ClientError::Unauthorized { .. } => true,
        _ => false,
    }
}

/// Returns true if `error` is how a server without the handshake may answer `initialize`.
fn has_no_handshake(error: &ClientError) -> bool {
    match error {
        // Without `data`, the error is this client's own, from `mismatch`.
        ClientError::Protocol(error) => {
            error.code != RpcError::UNSUPPORTED_VERSION || error.data.is_some()
        }
        _ => matches!(error.status(), Some(400 | 404 | 405)),
    }
}

fn mismatch(theirs: &str, ours: &[Revision]) -> ClientError {
    let ours = crate::util::join(ours, "or");
    ClientError::Protocol(RpcError::new(
        RpcError::UNSUPPORTED_VERSION,
        format!("The server speaks {}, and this client speaks {ours}.", excerpt(theirs)),
    ))
}

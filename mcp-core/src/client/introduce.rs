//! Finds out which revision a server speaks, and what it offers.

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
    /// The revision that the client speaks with it.
    pub revision: Revision,
    /// What it calls itself, if it said.
    pub identity: Option<Implementation>,
    /// What it offers.
    pub capabilities: ServerCapabilities,
    /// Its advice for the model.
    pub instructions: Option<String>,
}

/// A connection that is ready for calls.
pub(super) struct Session {
    pub connection: Connection,
    pub server: ServerInfo,
    pub streams: Streams,
}

/// What a server makes of `server/discover`.
enum Probe {
    Ready(Box<ServerInfo>),
    Handshake(Revision),
    /// It failed in a way that servers of either era can, so the handshake has to tell.
    Inconclusive(ClientError),
}

impl Session {
    /// Has the next request probe again, if `error` suggests that the server at this URL no longer
    /// speaks the stateless revision that was found. The request may have run all the same.
    pub fn retire_if_outdated(&self, settings: &ClientBuilder, error: &ClientError) -> bool {
        let Session { connection, server, .. } = self;
        let is_refusal = match error {
            // Without the list, the code is a tool's own.
            ClientError::Protocol(RpcError {
                code: RpcError::UNSUPPORTED_VERSION, data, ..
            }) => data.as_ref().is_some_and(|data| data["supported"].is_array()),
            _ => error.status() == Some(400),
        };
        let is_outdated =
            is_refusal && settings.revision.is_none() && connection.sends_headers(server.revision);
        if is_outdated {
            connection.inbox.retire(ClientError::lost(error.to_string()));
        }
        is_outdated
    }
}

/// Opens a connection for a client, and settles its revision.
pub(super) struct Negotiation<'a>(pub &'a Arc<ClientCore>);

impl Negotiation<'_> {
    /// `known` is the revision of the connection before, which spares an old server the probe.
    pub async fn open(&self, known: Option<Revision>) -> Result<Session> {
        let mut connection = Connection::dial(self.0).await?;
        let wanted = self.0.settings.revision.or(known.filter(|revision| !revision.is_stateless()));
        let wanted = wanted.unwrap_or(if connection.link.may_be_stateless() {
            Revision::LATEST
        } else {
            Revision::LAST_HANDSHAKE
        });
        let probe = if wanted.is_stateless() {
            self.probe_with_patience(&connection, wanted).await
        } else {
            Ok(Probe::Handshake(wanted))
        };
        let server = match probe {
            Ok(Probe::Ready(server)) => *server,
            Ok(Probe::Handshake(revision)) => self.shake_hands(&connection, revision).await?,
            Ok(Probe::Inconclusive(first)) => {
                let outcome = self.shake_hands(&connection, Revision::LAST_HANDSHAKE).await;
                outcome.map_err(|second| match (&first, &second) {
                    // The first error says why a login failed, which is not tried twice.
                    (ClientError::Unauthorized { .. }, ClientError::Unauthorized { .. }) => first,
                    _ if has_no_handshake(&second) => first,
                    _ => second,
                })?
            }
            // Some old servers die of a request before `initialize`.
            Err(error)
                if self.0.settings.revision.is_none()
                    && connection.link.is_duplex()
                    && connection.loss().is_some() =>
            {
                connection.link.close().await;
                connection = Connection::dial(self.0).await.map_err(|_| error)?;
                self.shake_hands(&connection, Revision::LAST_HANDSHAKE).await?
            }
            Err(error) => return Err(error),
        };
        let may_ask = !server.revision.is_stateless();
        connection.inbox.0.state.with(|state| state.takes_requests = may_ask);
        Ok(Session { connection, server, streams: Streams::default() })
    }

    async fn probe_with_patience(
        &self,
        connection: &Connection,
        wanted: Revision,
    ) -> Result<Probe> {
        let mut probe = pin!(self.probe(connection, wanted));
        if self.0.settings.revision.is_some() {
            return probe.await;
        }
        // The probe must not time out before the handshake has had its turn.
        let patience = self.0.settings.probe_time.min(self.0.settings.idle_time / 2);
        match unless(&mut probe, connection.inbox.unheld_for(patience)).await {
            Ok(outcome) => outcome,
            Err(()) => Ok(Probe::Ready(self.race_handshake(connection, probe).await?.into())),
        }
    }

    /// For a server that ignores the probe, or is slow to start. Whichever of the two it takes
    /// first counts.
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
        let mut handshake = pin!(self.shake_hands(connection, Revision::LAST_HANDSHAKE));
        match unless(&mut stateless, &mut handshake).await {
            Ok(Some(server)) | Err(Ok(server)) => Ok(server),
            Ok(None) => handshake.await,
            // A stateless server's refusal can overtake its answer to the probe: over HTTP by any
            // time, since the two requests do not wait for each other.
            Err(Err(error)) if !connection.link.is_duplex() && has_no_handshake(&error) => {
                stateless.await.ok_or(error)
            }
            Err(Err(error @ ClientError::Protocol(_))) => {
                let patience = self.0.runtime.sleep(self.0.settings.probe_time);
                unless(stateless, patience).await.ok().flatten().ok_or(error)
            }
            Err(Err(error)) => Err(error),
        }
    }

    async fn probe(&self, connection: &Connection, mut revision: Revision) -> Result<Probe> {
        let (is_pinned, mut has_retried) = (self.0.settings.revision.is_some(), false);
        loop {
            let supported = match connection
                .request(revision, Method::Discover, Params::default())
                .await
            {
                Ok(result) => match lenient::read::<DiscoverResult>(
                    result.as_str(),
                    "the result of `server/discover`",
                ) {
                    Ok(result)
                        if is_pinned
                            || result
                                .supported_versions
                                .iter()
                                .any(|name| name == revision.as_str()) =>
                    {
                        let identity = result.meta.and_then(|mut meta| {
                            lenient::read_or_explain(&meta.remove(keys::SERVER_INFO)?.to_string())
                                .ok()
                        });
                        return Ok(Probe::Ready(Box::new(ServerInfo {
                            revision,
                            identity,
                            capabilities: result.capabilities,
                            instructions: result.instructions,
                        })));
                    }
                    Ok(result) => result.supported_versions,
                    Err(error) if is_pinned => return Err(error),
                    Err(_) => return Ok(Probe::Handshake(Revision::LAST_HANDSHAKE)),
                },
                Err(ClientError::Protocol(error))
                    if error.code == RpcError::UNSUPPORTED_VERSION && !has_retried =>
                {
                    let named = error.data.as_ref().and_then(|data| {
                        serde_json::from_value::<Vec<String>>(data["supported"].clone()).ok()
                    });
                    named
                        .filter(|named| {
                            !is_pinned || named.iter().any(|name| name == revision.as_str())
                        })
                        .ok_or(ClientError::Protocol(error))?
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

    async fn shake_hands(&self, connection: &Connection, asked: Revision) -> Result<ServerInfo> {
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
        let spoken = self.0.settings.revision.as_ref().map_or(Revision::ALL, std::slice::from_ref);
        let revision =
            result.protocol_version.parse().ok().filter(|revision: &Revision| {
                !revision.is_stateless() && spoken.contains(revision)
            });
        let revision = revision.ok_or_else(|| mismatch(&result.protocol_version, spoken))?;
        connection.inbox.0.handshake.get_or_init(|| revision);
        connection
            .inbox
            .send_aside(Message::Notification(Notification::new(
                "notifications/initialized",
                Params::default(),
            )))
            .await;
        connection.link.open_stream().await;
        // A proxy asks for all, and gives each caller what that one wants.
        let level = self.0.settings.callers.map(|_| LogLevel::Debug).or(self
            .0
            .settings
            .on_log
            .as_ref()
            .map(|(level, _)| *level));
        if let Some(level) = level.filter(|_| result.capabilities.has(&["logging"]))
            && let Err(error) = connection
                .request(revision, Method::SetLogLevel, Params::of(&SetLevelParams::new(level)))
                .await
        {
            tracing::debug!(%error, "the server took no log level");
        }
        Ok(ServerInfo {
            revision,
            identity: Some(result.server_info).filter(|server| !server.name.is_empty()),
            capabilities: result.capabilities,
            instructions: result.instructions,
        })
    }

    async fn initialize(&self, connection: &Connection, revision: Revision) -> Result<RawJson> {
        let (mut capabilities, mut info) =
            (self.0.settings.capabilities.clone(), self.0.settings.info.clone());
        if self
            .0
            .settings
            .callers
            .is_some_and(|callers| callers == Callers::One || !connection.link.is_duplex())
        {
            let relayed: [&[&str]; 4] = [
                &["elicitation", "form"],
                &["elicitation", "url"],
                &["sampling", "tools"],
                &["roots"],
            ];
            capabilities =
                relayed.into_iter().fold(capabilities, |all, path| all.with(path, json!({})));
        }
        info.shape(revision);
        connection.inbox.0.state.with(|state| state.takes_requests = true);
        connection
            .request(
                revision,
                Method::Initialize,
                Params::of(&InitializeParams::new(revision.as_str(), capabilities, info)),
            )
            .await
    }
}

/// Whether this is how a server from before the stateless revision may answer one of its requests.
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

/// Whether this failure over HTTP may come of a server that cannot cope with the probe, or of a gateway in front of
/// it that lets only known methods through.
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

/// Whether this is how a server without the handshake may answer `initialize`.
fn has_no_handshake(error: &ClientError) -> bool {
    match error {
        // Without `data`, the error is this client's own, about the revision of a handshake.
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

//! The client's side of Streamable HTTP, and of the older HTTP+SSE transport.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{HeaderValue, Method, StatusCode, header::*};
use mcp_core::{
    Revision, async_trait,
    client::{ClientError, Link, Outgoing},
};
use reqwest::{RequestBuilder, Response, Url};
use tokio::{
    runtime::Handle,
    sync::{OnceCell, SetOnce},
    time::{Instant, sleep, timeout},
};

use super::{
    Flavour,
    events::{Bookmark, Events, is_stream},
    retry_after::retry_after,
    session,
    site::{Renewal, Site, TIME_TO_CONNECT},
};
use crate::util::{excerpt, unless};

const SESSION_ID: &str = "Mcp-Session-Id";
/// The pause before a stream is resumed, where its server has named none.
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// How long a request waits that nothing depends on. Some servers send no headers until an event.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// A stream that has lasted this long is opened again without the pauses of earlier failures.
const STEADY: Duration = Duration::from_secs(10);
/// The stream is tried again after this long, whatever `Retry-After` says.
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

pub(super) struct HttpLink {
    shared: Arc<Shared>,
    flavour: Option<Flavour>,
    runtime: Handle,
}

struct Shared {
    site: Site,
    session: OnceLock<HeaderValue>,
    /// Where the older transport takes messages.
    legacy: OnceLock<Url>,
    /// Whether a request has ended without credentials that the server takes.
    was_unauthorized: AtomicBool,
    closed: OnceCell<()>,
}

impl HttpLink {
    pub async fn open(site: Site, flavour: Option<Flavour>) -> Result<Self, ClientError> {
        let shared = Arc::new(Shared {
            site,
            session: OnceLock::new(),
            legacy: OnceLock::new(),
            was_unauthorized: AtomicBool::new(false),
            closed: OnceCell::new(),
        });
        if flavour == Some(Flavour::Sse) {
            shared.open_legacy().await.map_err(ClientError::unsent)?;
        }
        Ok(Self { shared, flavour, runtime: Handle::current() })
    }
}

#[async_trait]
impl Link for HttpLink {
    async fn send(
        &self,
        Outgoing { bytes, id, revision, headers }: Outgoing,
    ) -> Result<(), ClientError> {
        let (shared, inbox) = (&self.shared, &self.shared.site.inbox);
        let request = headers
            .into_iter()
            .fold(shared.post(revision), |request, (name, value)| request.header(name, value));
        // After a refused probe, `initialize` shows whether only that is barred. It must not put
        // the user through a second login.
        let follows_refusal = revision.is_none() && shared.was_unauthorized.load(Relaxed);
        let renewal = if follows_refusal { Renewal::None } else { Renewal::Any };
        let response =
            shared.succeed(request.body(bytes), id, renewal).await.inspect_err(|error| {
                if matches!(error, ClientError::Unauthorized { .. }) {
                    shared.was_unauthorized.store(true, Relaxed);
                }
            })?;
        if let (None, Some(session)) = (revision, response.headers().get(SESSION_ID)) {
            shared.session.get_or_init(|| session.clone());
        }
        // With 202 the reply comes on the session's stream, which only a handshake opens.
        let comes_later = response.status() == StatusCode::ACCEPTED && inbox.handshake().is_some();
        let Some(id) = id.filter(|_| shared.legacy.get().is_none() && !comes_later) else {
            return Ok(());
        };
        if is_stream(&response) {
            let mut bookmark = Bookmark::default();
            let outcome = shared.follow(response, id, revision, &mut bookmark).await;
            return outcome.map_err(|error| match bookmark.has_invalid_event {
                true => ClientError::invalid_response(
                    "an event in the server's stream is not UTF-8, and no reply followed it",
                ),
                false => error,
            });
        }
        let (status, body) = (response.status(), shared.site.body(response).await?);
        inbox.receive(&body, Some(id));
        let no_reply = || {
            ClientError::invalid_response(format!(
                "the response (HTTP {status}) is no reply: {:?}; check that the URL is the server's MCP endpoint",
                excerpt(&String::from_utf8_lossy(&body))
            ))
        };
        if inbox.awaits(id) { Err(no_reply()) } else { Ok(()) }
    }

    fn is_duplex(&self) -> bool {
        self.shared.legacy.get().is_some()
    }

    fn may_be_stateless(&self) -> bool {
        !self.is_duplex()
    }

    #[cfg(feature = "oauth")]
    fn credentials(&self) -> u64 {
        self.shared.site.login.as_ref().map_or(0, |login| login.fingerprint())
    }

    async fn fall_back(&self) -> bool {
        let log = |error: &ClientError| tracing::debug!(%error, "the server has no HTTP+SSE transport either");
        self.flavour.is_none()
            && !self.is_duplex()
            && self.shared.open_legacy().await.inspect_err(log).is_ok()
    }

    async fn open_stream(&self) {
        if self.is_duplex() {
            return;
        }
        let (shared, tried) = (self.shared.clone(), Arc::new(SetOnce::new()));
        let has_tried = tried.clone();
        tokio::spawn(async move {
            let _either = unless(shared.site.inbox.lost(), shared.keep_stream(&tried)).await;
        });
        let _in_time = timeout(SHORT_WAIT, has_tried.wait()).await;
    }

    async fn close(&self) {
        self.shared.close().await;
    }
}

impl Drop for HttpLink {
    fn drop(&mut self) {
        let shared = self.shared.clone();
        self.runtime.spawn(async move { shared.close().await });
    }
}

impl Shared {
    fn request(&self, method: Method, url: &Url, revision: Option<Revision>) -> RequestBuilder {
        // A handshake that has lost the race against the probe may have left a session.
        let request = self
            .session
            .get()
            .filter(|_| !revision.is_some_and(Revision::is_stateless))
            .into_iter()
            .fold(self.site.request(method, url), |request, id| request.header(SESSION_ID, id));
        revision.into_iter().fold(request, |request, revision| {
            request.header("MCP-Protocol-Version", revision.as_str())
        })
    }

    fn post(&self, revision: Option<Revision>) -> RequestBuilder {
        self.request(Method::POST, self.legacy.get().unwrap_or(&self.site.url), revision)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
    }

    async fn succeed(
        &self,
        request: RequestBuilder,
        id: Option<i64>,
        renewal: Renewal,
    ) -> Result<Response, ClientError> {
        let has_session = self.session.get().is_some() || self.legacy.get().is_some();
        let response = self.site.send(request, renewal).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let refusal = self.site.refusal(response, id).await;
        let post = self.post(self.site.inbox.handshake());
        if !has_session || !session::has_ended(&self.site, post, id, status, &refusal).await {
            return Err(refusal);
        }
        let ended = ClientError::lost(format!("the server no longer has this session: {refusal}"));
        self.site.inbox.retire(ended.clone());
        Err(ended.unsent())
    }

    fn get(&self, bookmark: &Bookmark) -> RequestBuilder {
        let request = self
            .request(Method::GET, &self.site.url, self.site.inbox.handshake())
            .header(ACCEPT, "text/event-stream");
        bookmark.last_id.iter().fold(request, |request, id| request.header("Last-Event-ID", id))
    }

    /// Reads the stream of the request `id` up to its reply. Only a handshake server's is resumed.
    async fn follow(
        &self,
        mut response: Response,
        id: i64,
        revision: Option<Revision>,
        bookmark: &mut Bookmark,
    ) -> Result<(), ClientError> {
        let inbox = &self.site.inbox;
        loop {
            let status = response.status();
            let ended = Events::new(response, inbox).deliver(Some(id), bookmark).await;
            if !inbox.awaits(id) {
                return Ok(());
            }
            if bookmark.last_id.is_none()
                || revision.is_some_and(Revision::is_stateless)
                || matches!(ended, Err(ClientError::InvalidResponse { .. }))
            {
                return ended.and(Err(ClientError::lost(format!(
                    "the server's stream (HTTP {status}) ended before the reply"
                ))));
            }
            sleep(bookmark.retry.unwrap_or(DEFAULT_RETRY)).await;
            // Whatever goes wrong from here on, the call has reached the server.
            response =
                self.succeed(self.get(bookmark), None, Renewal::Any).await.map_err(|error| {
                    ClientError::lost(format!("the server's stream cannot be resumed: {error}"))
                })?;
            if !is_stream(&response) {
                return Err(ClientError::lost("the server did not resume its stream"));
            }
        }
    }

    /// Keeps the stream for what belongs to no call open, if the server has one.
    async fn keep_stream(&self, tried: &SetOnce<()>) {
        let (inbox, mut bookmark) = (&self.site.inbox, Bookmark::default());
        let (mut pauses, mut has_gap) = (inbox.backoff(), false);
        loop {
            let began = Instant::now();
            let response = self.site.send(self.get(&bookmark), Renewal::Silent).await;
            let _is_set_already = tried.set(());
            let (asked, mut has_opened) = (response.as_ref().ok().and_then(retry_after), false);
            match response {
                Ok(response) if response.status().is_success() && is_stream(&response) => {
                    if has_gap && bookmark.last_id.is_none() {
                        inbox.missed();
                    }
                    let _ended_either_way =
                        Events::new(response, inbox).deliver(None, &mut bookmark).await;
                    (has_gap, has_opened) = (true, true);
                }
                // The server has had a stream, and has forgotten the session: it was started again.
                Ok(response)
                    if has_gap
                        && matches!(
                            response.status(),
                            StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST
                        ) =>
                {
                    return inbox.retire(ClientError::lost(format!(
                        "the server no longer has this session (HTTP {})",
                        response.status()
                    )));
                }
                Ok(response)
                    if !matches!(response.status().as_u16(), 401 | 408 | 409 | 429 | 500..) =>
                {
                    return;
                }
                _ => has_gap = true,
            }
            if began.elapsed() > STEADY {
                pauses = inbox.backoff();
            }
            let pause = pauses.next().max(asked).unwrap_or(DEFAULT_RETRY).min(LONGEST_PAUSE);
            let retry = bookmark.retry.filter(|retry| !retry.is_zero()).unwrap_or(pause);
            sleep(if has_opened { retry } else { retry.max(pause) }).await;
        }
    }

    async fn open_legacy(self: &Arc<Self>) -> Result<(), ClientError> {
        let (site, not_one) = (&self.site, || {
            ClientError::lost("the server opened no HTTP+SSE stream with an `endpoint` event")
        });
        let opening = async {
            let response =
                Some(self.succeed(self.get(&Bookmark::default()), None, Renewal::Any).await?)
                    .filter(is_stream)
                    .ok_or_else(not_one)?;
            let (base, mut events) = (response.url().clone(), Events::new(response, &site.inbox));
            let endpoint = events.endpoint().await?.ok_or_else(not_one)?;
            Ok::<_, ClientError>((base.join(endpoint.trim()).ok(), events))
        };
        let (endpoint, mut events) = unless(opening, site.inbox.unheld_for(TIME_TO_CONNECT))
            .await
            .map_err(|()| not_one())??;
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == site.url.origin());
        let endpoint = endpoint.ok_or_else(|| {
            ClientError::invalid_response("the server's `endpoint` event names another origin")
        })?;
        self.legacy.get_or_init(|| endpoint);
        let inbox = site.inbox.clone();
        tokio::spawn(async move {
            let ended = unless(events.deliver(None, &mut Bookmark::default()), inbox.lost()).await;
            inbox.lose(
                ended
                    .flatten()
                    .err()
                    .unwrap_or_else(|| ClientError::lost("the server ended its stream")),
            );
        });
        Ok(())
    }

    async fn close(&self) {
        self.closed
            .get_or_init(|| async {
                self.site.inbox.retire(ClientError::lost("the connection was closed"));
                self.site.settle().await;
                if self.session.get().is_some() {
                    let request =
                        self.request(Method::DELETE, &self.site.url, self.site.inbox.handshake());
                    // The process may be about to end, which would cut a refresh short.
                    let _it_expires_anyway =
                        timeout(SHORT_WAIT, self.site.send(request, Renewal::None)).await;
                }
            })
            .await;
    }
}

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
    HttpTransport,
    events::{Events, ResumePoint, is_stream},
    requester::{CONNECT_TIMEOUT, Renewal, Requester},
    retry_after::retry_after,
    session,
};
use crate::util::{excerpt, unless};

const SESSION_ID: &str = "Mcp-Session-Id";
/// The pause before a stream is resumed, if the server has sent no `retry` field.
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// How often in a row the client tries to resume a stream. The fault that broke it may last.
const RESUME_ATTEMPTS: usize = 3;
/// The wait for a request that nothing depends on. Some servers send no headers until an event.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// Once the GET stream has lasted this long, the backoff from earlier failures is reset.
const BACKOFF_RESET: Duration = Duration::from_secs(10);
/// The GET stream is retried after this long at most, whatever `Retry-After` says.
const MAX_PAUSE: Duration = Duration::from_secs(60 * 60);

pub(super) struct HttpLink {
    state: Arc<LinkState>,
    only_transport: Option<HttpTransport>,
    runtime: Handle,
}

/// The state that a link shares with its background tasks.
struct LinkState {
    requester: Requester,
    session: OnceLock<HeaderValue>,
    /// The URL to which messages are posted, if the HTTP+SSE transport is in use.
    sse_endpoint: OnceLock<Url>,
    /// Whether a request has failed for lack of credentials that the server accepts.
    was_unauthorized: AtomicBool,
    closed: OnceCell<()>,
}

impl HttpLink {
    pub async fn open(
        requester: Requester,
        only_transport: Option<HttpTransport>,
    ) -> Result<Self, ClientError> {
        let state = Arc::new(LinkState {
            requester,
            session: OnceLock::new(),
            sse_endpoint: OnceLock::new(),
            was_unauthorized: AtomicBool::new(false),
            closed: OnceCell::new(),
        });
        if only_transport == Some(HttpTransport::Sse) {
            state.open_http_sse().await.map_err(ClientError::unsent)?;
        }
        Ok(Self { state, only_transport, runtime: Handle::current() })
    }
}

#[async_trait]
impl Link for HttpLink {
    async fn send(
        &self,
        Outgoing { bytes, id, revision, headers }: Outgoing,
    ) -> Result<(), ClientError> {
        let state = &self.state;
        let inbox = &state.requester.inbox;
        let mut request = state.post(revision).body(bytes);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        // After the stateless probe was refused, `initialize` shows whether the server refuses only
        // the probe. It must not put the user through a second login.
        let follows_refusal = revision.is_none() && state.was_unauthorized.load(Relaxed);
        let renewal = if follows_refusal { Renewal::None } else { Renewal::Any };
        let response = state.send_checked(request, id, renewal).await;
        if matches!(response, Err(ClientError::Unauthorized { .. })) {
            state.was_unauthorized.store(true, Relaxed);
        }
        let response = response?;
        if let (None, Some(session)) = (revision, response.headers().get(SESSION_ID)) {
            state.session.get_or_init(|| session.clone());
        }
        // With 202 the reply comes on the GET stream, which is opened only after a handshake.
        let comes_later = response.status() == StatusCode::ACCEPTED && inbox.handshake().is_some();
        let Some(id) = id.filter(|_| state.sse_endpoint.get().is_none() && !comes_later) else {
            return Ok(());
        };
        if is_stream(&response) {
            let mut resume = ResumePoint::default();
            let outcome = state.read_response(response, id, revision, &mut resume).await;
            return outcome.map_err(|error| match resume.has_invalid_event {
                true => ClientError::invalid_response(
                    "an event in the server's stream is not UTF-8, and no reply followed it",
                ),
                false => error,
            });
        }
        let status = response.status();
        let body = state.requester.body(response).await?;
        inbox.receive(&body, Some(id));
        if inbox.awaits(id) {
            return Err(ClientError::invalid_response(format!(
                "the response (HTTP {status}) is no reply: {:?}; check that the URL is the server's MCP endpoint",
                excerpt(&String::from_utf8_lossy(&body))
            )));
        }
        Ok(())
    }

    fn is_duplex(&self) -> bool {
        self.state.sse_endpoint.get().is_some()
    }

    fn may_be_stateless(&self) -> bool {
        !self.is_duplex()
    }

    #[cfg(feature = "oauth")]
    fn credentials(&self) -> u64 {
        self.state.requester.login.as_ref().map_or(0, |login| login.fingerprint())
    }

    async fn fall_back(&self) -> bool {
        let log = |error: &ClientError| tracing::debug!(%error, "the server has no HTTP+SSE transport either");
        self.only_transport.is_none()
            && !self.is_duplex()
            && self.state.open_http_sse().await.inspect_err(log).is_ok()
    }

    async fn open_stream(&self) {
        if self.is_duplex() {
            return;
        }
        let state = self.state.clone();
        let tried = Arc::new(SetOnce::new());
        let has_tried = tried.clone();
        tokio::spawn(async move {
            let _either = unless(state.requester.inbox.lost(), state.keep_get_stream(&tried)).await;
        });
        let _in_time = timeout(SHORT_WAIT, has_tried.wait()).await;
    }

    async fn close(&self) {
        self.state.close().await;
    }
}

impl Drop for HttpLink {
    fn drop(&mut self) {
        let state = self.state.clone();
        self.runtime.spawn(async move { state.close().await });
    }
}

impl LinkState {
    fn request(&self, method: Method, url: &Url, revision: Option<Revision>) -> RequestBuilder {
        let mut request = self.requester.request(method, url);
        // A handshake that lost the race against the stateless probe may have left a session.
        let is_stateless = revision.is_some_and(Revision::is_stateless);
        if let Some(id) = self.session.get().filter(|_| !is_stateless) {
            request = request.header(SESSION_ID, id);
        }
        if let Some(revision) = revision {
            request = request.header("MCP-Protocol-Version", revision.as_str());
        }
        request
    }

    fn post(&self, revision: Option<Revision>) -> RequestBuilder {
        self.request(Method::POST, self.sse_endpoint.get().unwrap_or(&self.requester.url), revision)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
    }

    /// Sends `request`, and fails on an error status. Retires the link if the session has ended.
    async fn send_checked(
        &self,
        request: RequestBuilder,
        id: Option<i64>,
        renewal: Renewal,
    ) -> Result<Response, ClientError> {
        let has_session = self.session.get().is_some() || self.sse_endpoint.get().is_some();
        let response = self.requester.send(request, renewal).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let refusal = self.requester.refusal(response, id).await;
        let post = self.post(self.requester.inbox.handshake());
        if !has_session || !session::has_ended(&self.requester, post, id, status, &refusal).await {
            return Err(refusal);
        }
        let ended = ClientError::lost(format!("the server no longer has this session: {refusal}"));
        self.requester.inbox.retire(ended.clone());
        Err(ended.unsent())
    }

    fn get(&self, resume: &ResumePoint) -> RequestBuilder {
        let request = self
            .request(Method::GET, &self.requester.url, self.requester.inbox.handshake())
            .header(ACCEPT, "text/event-stream");
        if let Some(id) = &resume.last_id { request.header("Last-Event-ID", id) } else { request }
    }

    /// Reads the response stream of the request `id`. Only a handshake server's stream is resumed.
    async fn read_response(
        &self,
        mut response: Response,
        id: i64,
        revision: Option<Revision>,
        resume: &mut ResumePoint,
    ) -> Result<(), ClientError> {
        let inbox = &self.requester.inbox;
        loop {
            let status = response.status();
            let ended = Events::new(response, inbox).deliver(Some(id), resume).await;
            if !inbox.awaits(id) {
                return Ok(());
            }
            if resume.last_id.is_none()
                || revision.is_some_and(Revision::is_stateless)
                || matches!(ended, Err(ClientError::InvalidResponse { .. }))
            {
                return ended.and(Err(ClientError::lost(format!(
                    "the server's stream (HTTP {status}) ended before the reply"
                ))));
            }
            // Whatever goes wrong from here on, the call has reached the server.
            response = self.reconnect(resume).await.map_err(|error| {
                ClientError::lost(format!("the server's stream cannot be resumed: {error}"))
            })?;
            if !is_stream(&response) {
                return Err(ClientError::lost("the server did not resume its stream"));
            }
        }
    }

    /// Asks for the rest of a stream, and asks again if the network or a proxy fails.
    async fn reconnect(&self, resume: &ResumePoint) -> Result<Response, ClientError> {
        let mut attempts = 0;
        loop {
            sleep(resume.retry.unwrap_or(DEFAULT_RETRY)).await;
            attempts += 1;
            match self.send_checked(self.get(resume), None, Renewal::Any).await {
                Err(ClientError::Connection(error))
                    if attempts < RESUME_ATTEMPTS
                        && error.status.is_none_or(|status| status >= 500) => {}
                outcome => return outcome,
            }
        }
    }

    /// Keeps the GET stream open, if the server offers one. Sets `tried` after the first attempt.
    async fn keep_get_stream(&self, tried: &SetOnce<()>) {
        let inbox = &self.requester.inbox;
        let mut resume = ResumePoint::default();
        let mut pauses = inbox.backoff();
        let mut has_gap = false;
        loop {
            let began = Instant::now();
            let response = self.requester.send(self.get(&resume), Renewal::Silent).await;
            let _is_set_already = tried.set(());
            let server_pause = response.as_ref().ok().and_then(retry_after);
            let has_opened = match response {
                Ok(response) if response.status().is_success() && is_stream(&response) => {
                    if has_gap && resume.last_id.is_none() {
                        inbox.missed();
                    }
                    let _ended_either_way =
                        Events::new(response, inbox).deliver(None, &mut resume).await;
                    true
                }
                Ok(ref response) => match response.status().as_u16() {
                    // After a gap, these mean that the server restarted and forgot the session.
                    400 | 404 if has_gap => {
                        let status = response.status();
                        let cause =
                            format!("the server no longer has this session (HTTP {status})");
                        return inbox.retire(ClientError::lost(cause));
                    }
                    401 | 408 | 409 | 429 | 500.. => false,
                    _ => return,
                },
                Err(_) => false,
            };
            has_gap = true;
            if began.elapsed() > BACKOFF_RESET {
                pauses = inbox.backoff();
            }
            let pause = pauses.next().max(server_pause).unwrap_or(DEFAULT_RETRY).min(MAX_PAUSE);
            let retry = resume.retry.filter(|retry| !retry.is_zero()).unwrap_or(pause);
            sleep(if has_opened { retry } else { retry.max(pause) }).await;
        }
    }

    async fn open_http_sse(self: &Arc<Self>) -> Result<(), ClientError> {
        let requester = &self.requester;
        let no_stream =
            || ClientError::lost("the server opened no HTTP+SSE stream with an `endpoint` event");
        let opening = async {
            let response =
                self.send_checked(self.get(&ResumePoint::default()), None, Renewal::Any).await?;
            if !is_stream(&response) {
                return Err(no_stream());
            }
            let base = response.url().clone();
            let mut events = Events::new(response, &requester.inbox);
            let endpoint = events.endpoint().await?.ok_or_else(no_stream)?;
            Ok::<_, ClientError>((base.join(endpoint.trim()).ok(), events))
        };
        let opened = unless(opening, requester.inbox.unheld_for(CONNECT_TIMEOUT)).await;
        let (endpoint, mut events) = opened.map_err(|()| no_stream())??;
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == requester.url.origin());
        let endpoint = endpoint.ok_or_else(|| {
            ClientError::invalid_response("the server's `endpoint` event names another origin")
        })?;
        self.sse_endpoint.get_or_init(|| endpoint);
        let inbox = requester.inbox.clone();
        tokio::spawn(async move {
            let ended =
                unless(events.deliver(None, &mut ResumePoint::default()), inbox.lost()).await;
            let error = ended.flatten().err();
            inbox.lose(error.unwrap_or_else(|| ClientError::lost("the server ended its stream")));
        });
        Ok(())
    }

    async fn close(&self) {
        let close = || async {
            self.requester.inbox.retire(ClientError::lost("the connection was closed"));
            self.requester.finish_renewal().await;
            if self.session.get().is_some() {
                let request = self.request(
                    Method::DELETE,
                    &self.requester.url,
                    self.requester.inbox.handshake(),
                );
                // No renewal: the process may be about to end, which would interrupt a refresh.
                let deleting = self.requester.send(request, Renewal::None);
                let _expires_anyway = timeout(SHORT_WAIT, deleting).await;
            }
        };
        self.closed.get_or_init(close).await;
    }
}

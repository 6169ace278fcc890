//! Sends one request, and sends it again where that is safe.

use std::{sync::Arc, time::Duration};

use super::{
    ClientCore, ClientError, Result,
    call::Options,
    negotiation::Session,
    restriction::{restrict_call, restrict_list},
};
use crate::{
    backend::Topic,
    protocol::{
        Method, Request, RpcError,
        headers::mirrored_name,
        model::{ToolAnnotations, ToolInfo},
    },
    util::{BoxFuture, RawJson, unless},
};

/// What was true of an attempt when its request went out.
#[derive(Default)]
struct Attempt {
    session: Option<Arc<Session>>,
    /// The tool that was called, if a trusted server has annotated it as read-only or idempotent.
    harmless_tool: Option<String>,
}

/// The pauses between the attempts of one request.
struct Pauses<'a> {
    client: &'a ClientCore,
    backoff: Box<dyn Iterator<Item = Duration> + Send>,
    /// No wait that a server asks for may be longer than this, or end after `deadline`.
    longest_wait: Duration,
    deadline: Duration,
}

impl<'a> Pauses<'a> {
    fn new(client: &'a ClientCore, options: &Options) -> Self {
        let settings = &client.settings;
        Self {
            client,
            backoff: Box::new(client.backoff().take(settings.retries)),
            longest_wait: options.timeout.unwrap_or(settings.idle_time),
            deadline: options.deadline.unwrap_or_else(|| client.clock.after(settings.total_time)),
        }
    }

    /// Waits before the next attempt. Fails with `error` if no attempt is left, or if the server
    /// asks for more time than the call has, so that the caller learns of the wait at once.
    async fn wait(&mut self, error: &ClientError) -> Result<()> {
        let (client, asked) = (self.client, error.retry_after());
        let time_left = self.longest_wait.min(client.clock.until(self.deadline));
        let pause = self.backoff.next().filter(|_| asked.is_none_or(|asked| asked < time_left));
        let pause = pause.ok_or_else(|| error.clone())?.max(asked.unwrap_or_default());
        unless(client.runtime.sleep(pause), client.connector.closed())
            .await
            .map_err(|()| ClientError::Closed)
    }
}

impl ClientCore {
    pub async fn send(self: &Arc<Self>, request: &Request, options: &Options) -> Result<RawJson> {
        let (mut pauses, mut has_listed, mut has_probed) = (None, false, false);
        loop {
            let mut attempt = Attempt::default();
            // A call may still be under way on a connection that has been replaced.
            let outcome =
                unless(self.attempt(request, options, &mut attempt), self.connector.closed()).await;
            let error = match outcome.map_err(|()| ClientError::Closed)? {
                Ok(result) => return Ok(restrict_list(self.target.tool_filter(), request, result)),
                Err(error) => error,
            };
            let session = attempt.session.as_deref();
            // Only if the server turns out to speak another revision is it certain that the request
            // was refused, and has not run.
            if let Some(outdated) =
                session.filter(|it| it.retire_if_outdated(&self.settings, &error))
                && !std::mem::replace(&mut has_probed, true)
            {
                match self.session().await {
                    Ok(session) if session.server.revision != outdated.server.revision => continue,
                    _ => return Err(error),
                }
            }
            // The tool may need `Mcp-Param-*` headers that the client has not learned of yet. If no
            // headers were sent at all, the error is the tool's own, and the tool has run.
            if error.code() == Some(RpcError::HEADER_MISMATCH)
                && request.is(Method::CallTool)
                && session.is_some_and(Session::sends_headers)
                && !std::mem::replace(&mut has_listed, true)
            {
                self.learn_tools().await.map_err(|_| error)?;
                continue;
            }
            // Over HTTP this code comes with 429. A proxy's caller does the waiting itself.
            let is_throttled = error.code() == Some(RpcError::RATE_LIMITED)
                && options.relay.is_none()
                && session.is_some_and(|session| !session.connection.link.is_duplex());
            let is_safe = is_throttled
                || error.is_unsent()
                || options.is_repeatable
                || self.is_harmless(&request.method);
            if !(is_throttled || error.is_transient())
                || !(is_safe || attempt.harmless_tool.is_some())
            {
                return Err(error);
            }
            pauses.get_or_insert_with(|| Pauses::new(self, options)).wait(&error).await?;
            // The retry may reach another version of the server, so check the annotations again.
            if let Some(tool) = attempt.harmless_tool.filter(|_| !is_safe)
                && !self.listed_annotations(&tool).await.is_some_and(|it| allows_repeating(&it))
            {
                return Err(error);
            }
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &Request,
        options: &Options,
        attempt: &mut Attempt,
    ) -> Result<RawJson> {
        let mut request = request.clone();
        restrict_call(self.target.tool_filter(), &mut request)?;
        let session = attempt.session.insert(self.session().await?);
        if self.settings.is_trusted && request.is(Method::CallTool) {
            attempt.harmless_tool = mirrored_name(&request).map(String::from).filter(|tool| {
                self.current_cache().annotations(tool).is_some_and(|it| allows_repeating(&it))
            });
        }
        session.connection.prepare(session.server.revision, request, options)?.in_time().await
    }

    /// As [`session`](Self::session), but retries if the server has said how long to wait.
    pub async fn session_after_waits(self: &Arc<Self>) -> Result<Arc<Session>> {
        let mut pauses = None;
        loop {
            match self.session().await {
                Err(error) if error.retry_after().is_some() => {
                    let new = || Pauses::new(self, &Options::default());
                    pauses.get_or_insert_with(new).wait(&error).await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Fetches the list of tools past the cache, which updates their schemas and annotations.
    pub fn learn_tools(self: &Arc<Self>) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        self.cache.invalidate(&Topic::Tools);
        Box::pin(async { Ok(self.whole_list().await?.0) })
    }

    /// Lists the tools afresh, and returns the annotations of the tool `name`.
    pub async fn listed_annotations(self: &Arc<Self>, name: &str) -> Option<ToolAnnotations> {
        self.learn_tools().await.ok()?.into_iter().find(|tool| tool.name == name)?.annotations
    }

    fn is_harmless(&self, method: &str) -> bool {
        match Method::parse(method) {
            Some(Method::ReadResource | Method::GetPrompt) => self.settings.is_trusted,
            Some(method) => method.is_repeatable(),
            None => false,
        }
    }
}

fn allows_repeating(annotations: &ToolAnnotations) -> bool {
    annotations.read_only_hint == Some(true) || annotations.idempotent_hint == Some(true)
}

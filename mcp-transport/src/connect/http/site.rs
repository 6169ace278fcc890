//! Requests to one origin, and what their failures mean.

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode, header::*};
use mcp_core::{
    client::{ClientError, Inbox},
    engine::too_large,
    jsonrpc::{Message, RpcError},
};
use reqwest::{RequestBuilder, Response, Url, redirect::Policy};

use super::{Http, cookies::Cookies, retry_after::retry_after};
use crate::outbound::{causes, client_for, read};

pub(super) const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 10;
/// How much of a refusal's body is read.
const MOST_REFUSAL_BYTES: usize = 64 << 10;

pub(super) struct Site {
    pub url: Url,
    pub inbox: Inbox,
    client: reqwest::Client,
    #[cfg(feature = "oauth")]
    pub login: Option<Arc<super::oauth::Login>>,
}

/// What may be done to get a request a token.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Renewal {
    Any,
    /// Nothing that needs the user.
    Silent,
    None,
}

impl Site {
    pub fn new(server: &Http, inbox: Inbox) -> Result<Self, ClientError> {
        let url = server.url()?;
        let mut headers = server.header_map().map_err(ClientError::invalid_input)?;
        let cookies = Cookies::new(headers.remove(COOKIE));
        #[cfg(feature = "oauth")]
        let login = server.login.clone().filter(|_| !headers.contains_key(AUTHORIZATION));
        let origin = url.origin();
        // The other statuses would make a GET of a POST.
        let redirects = Policy::custom(move |attempt| {
            let keeps_method = matches!(
                attempt.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            );
            if keeps_method
                && attempt.url().origin() == origin
                && attempt.previous().len() <= MOST_REDIRECTS
            {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let client = client_for(&url)
            .default_headers(headers)
            .cookie_provider(Arc::new(cookies))
            .redirect(redirects)
            .connect_timeout(TIME_TO_CONNECT);
        Ok(Self {
            url,
            inbox,
            #[cfg(feature = "oauth")]
            login,
            client: client.build().map_err(|error| ClientError::invalid_input(causes(&error)))?,
        })
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// The response, whatever its status.
    #[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
    pub async fn send(
        &self,
        request: RequestBuilder,
        renewal: Renewal,
    ) -> Result<Response, ClientError> {
        #[cfg(feature = "oauth")]
        if let Some(login) = &self.login {
            return login.send(self, request, renewal).await;
        }
        self.send_once(request).await
    }

    pub async fn send_once(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        request.send().await.map_err(|error| {
            let (is_unsent, origin) = (error.is_connect() || error.is_builder(), self.url.origin().ascii_serialization());
            let cause = causes(&error.without_url());
            match is_unsent {
                true => ClientError::lost(format!("cannot connect to {origin}: {cause}; check the address, and that the server is running")).unsent(),
                false => ClientError::lost(format!("the request to {origin} failed: {cause}")),
            }
        })
    }

    /// Waits for what must not be cut short by closing.
    pub async fn settle(&self) {
        #[cfg(feature = "oauth")]
        if let Some(login) = &self.login {
            login.settle().await;
        }
    }

    /// A whole body that is one message.
    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>, ClientError> {
        let broken = |error: reqwest::Error| {
            ClientError::lost(format!("the response broke off: {}", causes(&error.without_url())))
        };
        let unreadable = |error: RpcError| {
            let cause = error.message;
            ClientError::invalid_response(format!("the server's reply cannot be read: {cause}"))
        };
        let limits = self.inbox.limits();
        let (mut body, mut held) = (Vec::new(), self.inbox.incoming_bytes());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > limits.message_bytes {
                return Err(unreadable(too_large(limits)));
            }
            held.grow(chunk.len()).map_err(unreadable)?;
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// What a response means that has no success as its status. `id` is that of the request in it.
    pub async fn refusal(&self, response: Response, id: Option<i64>) -> ClientError {
        let status = response.status();
        let header = |name| {
            Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
        };
        let (challenge, location) = (header(WWW_AUTHENTICATE), header(LOCATION));
        let is_overload =
            matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let wait = retry_after(&response).filter(|_| is_overload);
        let body = read(response, MOST_REFUSAL_BYTES).await.unwrap_or_default();
        let (named, error) = match Message::parse(&body, self.inbox.limits()) {
            Ok(Message::Response(response)) => (response.id, response.outcome.err()),
            _ => (None, None),
        };
        let is_about_it = |error: &RpcError| {
            // Handshake servers turn away a request for its revision or its session like this.
            let is_of_transport = status == StatusCode::BAD_REQUEST && error.code == -32000;
            (named.is_some() && named == id.map(Into::into) && !is_of_transport)
                || matches!(
                    error.code,
                    RpcError::HEADER_MISMATCH
                        | RpcError::MISSING_CAPABILITY
                        | RpcError::UNSUPPORTED_VERSION
                )
        };
        let wants_credentials = status == StatusCode::UNAUTHORIZED
            || (status == StatusCode::FORBIDDEN && challenge.is_some());
        let words = match (error, location) {
            // The client knows only its own codes as a call to wait. With others the status says so.
            (Some(error), _)
                if is_about_it(&error)
                    && !wants_credentials
                    && (wait.is_none()
                        || matches!(error.code, RpcError::RATE_LIMITED | RpcError::BUSY)) =>
            {
                let error = ClientError::Protocol(error);
                let wait = error.retry_after().or(wait);
                return error.with_retry_after(wait);
            }
            (Some(error), _) => error.message,
            (None, Some(to)) if status.is_redirection() => format!(
                "to {}; only 307 and 308 within the origin are followed",
                to.split('?').next().unwrap_or_default()
            ),
            (None, _) => String::from_utf8_lossy(&body).into_owned(),
        };
        let words: String = words.trim().chars().take(300).collect();
        let mut message = format!(
            "{} answered HTTP {status}{}",
            self.url.origin().ascii_serialization(),
            if words.is_empty() { words } else { format!(": {words:?}") }
        );
        if wants_credentials {
            return ClientError::unauthorized(message);
        }
        if let Some(wait) = wait {
            message += &format!("; it asks for a pause of {wait:?}");
        }
        let error = ClientError::lost(message).with_status(status.as_u16()).with_retry_after(wait);
        // Some servers give a handler's own failure the status 400.
        let may_have_run = status.is_server_error() || status == StatusCode::BAD_REQUEST;
        if may_have_run { error } else { error.unsent() }
    }
}

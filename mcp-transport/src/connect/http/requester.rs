//! Sends HTTP requests to a server's origin, and turns their failures into `ClientError`s.

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode, header::*};
use mcp_core::{
    client::{ClientError, Inbox},
    engine::too_large,
    jsonrpc::{Message, RpcError},
};
use reqwest::{Request, RequestBuilder, Response, Url, redirect::Policy};

use super::{Http, cookies::Cookies, redirect, retry_after::retry_after};
use crate::outbound::{client_for, origin, read_limited, root_cause};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// How much of the body of an error response is read.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) struct Requester {
    pub url: Url,
    pub inbox: Inbox,
    http: reqwest::Client,
    #[cfg(feature = "oauth")]
    pub login: Option<Arc<super::oauth::Login>>,
}

/// How far the client may go to get a new token for a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Renewal {
    /// Anything, including a login by the user.
    Any,
    /// Nothing that needs the user.
    Silent,
    None,
}

impl Requester {
    pub fn new(server: &Http, inbox: Inbox) -> Result<Self, ClientError> {
        let url = server.url()?;
        let mut headers = server.header_map().map_err(ClientError::invalid_input)?;
        let cookies = Cookies::new(headers.remove(COOKIE));
        #[cfg(feature = "oauth")]
        let login = server.login.clone().filter(|_| !headers.contains_key(AUTHORIZATION));
        let http = client_for(&url)
            .default_headers(headers)
            .cookie_provider(Arc::new(cookies))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(Self {
            url,
            inbox,
            #[cfg(feature = "oauth")]
            login,
            http: http.build().map_err(|error| ClientError::invalid_input(root_cause(&error)))?,
        })
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.http.request(method, url.clone())
    }

    /// Sends `request`, with a token if there is a login. An error status is not an `Err`.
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
        self.send_signed(request, |_| Ok(())).await
    }

    /// Sends `request` and follows its redirects. `sign` gets the request anew for each URL.
    pub async fn send_signed(
        &self,
        request: RequestBuilder,
        sign: impl Fn(&mut Request) -> Result<(), ClientError>,
    ) -> Result<Response, ClientError> {
        let broken = |error: reqwest::Error| {
            let is_unsent = error.is_connect() || error.is_builder();
            let origin = origin(&self.url);
            let cause = root_cause(&error.without_url());
            if !is_unsent {
                return ClientError::lost(format!("the request to {origin} failed: {cause}"));
            }
            let advice = "check the address, and that the server is running";
            ClientError::lost(format!("cannot connect to {origin}: {cause}; {advice}")).unsent()
        };
        redirect::follow(request, MAX_REDIRECTS, sign, broken).await
    }

    /// Waits for a token renewal in progress, which closing must not interrupt.
    pub async fn finish_renewal(&self) {
        #[cfg(feature = "oauth")]
        if let Some(login) = &self.login {
            login.finish_renewal().await;
        }
    }

    /// Reads a body that holds one message, within the client's limits.
    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>, ClientError> {
        let broken = |error: reqwest::Error| {
            ClientError::lost(format!(
                "the response broke off: {}",
                root_cause(&error.without_url())
            ))
        };
        let unreadable = |error: RpcError| {
            let cause = error.message;
            ClientError::invalid_response(format!("the server's reply cannot be read: {cause}"))
        };
        let limits = self.inbox.limits();
        let mut body = Vec::new();
        let mut held = self.inbox.incoming_bytes();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > limits.message_bytes {
                return Err(unreadable(too_large(limits)));
            }
            held.grow(chunk.len()).map_err(unreadable)?;
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Turns a response with an error status into an error. `id` is the id of the request.
    pub async fn refusal(&self, response: Response, id: Option<i64>) -> ClientError {
        let status = response.status();
        let header = |name| {
            Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
        };
        let (challenge, location) = (header(WWW_AUTHENTICATE), header(LOCATION));
        let is_overload =
            matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let wait = retry_after(&response).filter(|_| is_overload);
        let body = read_limited(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let (reply_id, error) = match Message::parse(&body, self.inbox.limits()) {
            Ok(Message::Response(response)) => (response.id, response.outcome.err()),
            _ => (None, None),
        };
        let answers_request = |error: &RpcError| {
            // Handshake servers use this code to refuse a request's revision or session.
            let is_transport_error = status == StatusCode::BAD_REQUEST && error.code == -32000;
            (reply_id.is_some() && reply_id == id.map(Into::into) && !is_transport_error)
                || matches!(
                    error.code,
                    RpcError::HEADER_MISMATCH
                        | RpcError::MISSING_CAPABILITY
                        | RpcError::UNSUPPORTED_VERSION
                )
        };
        let wants_credentials = status == StatusCode::UNAUTHORIZED
            || (status == StatusCode::FORBIDDEN && challenge.is_some());
        let detail = match (error, location) {
            // The client waits only for its own two codes. With others, the status must tell it.
            (Some(error), _)
                if answers_request(&error)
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
        let detail: String = detail.trim().chars().take(300).collect();
        let mut message = format!("{} answered HTTP {status}", origin(&self.url));
        if !detail.is_empty() {
            message += &format!(": {detail:?}");
        }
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

//! Receives the browser's redirect on a loopback port.

use std::{
    convert::Infallible,
    future::ready,
    io,
    net::{IpAddr, Ipv4Addr},
    sync::OnceLock,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use http::{Request, Response, StatusCode, header::*};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};

use super::{Result, failed};
use crate::{issuer::secure_url, outbound::is_loopback};

/// Connections are served concurrently, since browsers open some that they never use.
const MAX_CONNECTIONS: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Loopback {
    pub uri: String,
    url: Url,
    listener: TcpListener,
}

impl Loopback {
    /// Listens at `uri`, in which port 0 stands for any free port.
    pub async fn bind(uri: &str) -> Result<Self> {
        let url = secure_url(uri).ok().filter(|url| url.scheme() == "http" && is_loopback(url));
        let mut url = url.ok_or_else(|| {
            failed("the redirect URI is not one such as http://127.0.0.1:3000/callback")
        })?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let address = host.parse().unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        let cannot_listen = |error| failed(format!("cannot listen at {uri}: {error}"));
        let port = url.port_or_known_default().unwrap_or_default();
        let listener = TcpListener::bind((address, port)).await.map_err(cannot_listen)?;
        let _it_has_a_host =
            url.set_port(Some(listener.local_addr().map_err(cannot_listen)?.port()));
        // An issuer compares the text, to which parsing may have added a slash.
        let uri = if port == 0 { url.to_string() } else { uri.to_owned() };
        Ok(Self { uri, url, listener })
    }

    /// Returns the URL of the first request with `state`. Others are ignored: any page can send
    /// one.
    pub async fn answer(&self, state: &str) -> Result<Url> {
        let connections = stream::poll_fn(|cx| self.listener.poll_accept(cx).map(Some));
        let mut outcomes = connections
            .map(|accepted| async { io::Result::Ok(self.serve(accepted?.0, state).await) })
            .buffer_unordered(MAX_CONNECTIONS);
        loop {
            match outcomes.next().await {
                Some(Ok(Some(answer))) => return Ok(answer),
                Some(Err(error)) if error.kind() != io::ErrorKind::ConnectionAborted => {
                    return Err(failed(format!("cannot listen at {}: {error}", self.uri)));
                }
                _ => {}
            }
        }
    }

    async fn serve(&self, connection: TcpStream, state: &str) -> Option<Url> {
        let answer = OnceLock::new();
        let respond = |request: Request<Incoming>| {
            let mut url = self.url.clone();
            url.set_query(request.uri().query());
            let is_ours = request.uri().path() == url.path()
                && url.query_pairs().any(|(name, value)| name == "state" && value == state);
            let (status, text) = if is_ours {
                answer.get_or_init(|| url);
                (StatusCode::OK, "You can close this page, and go back to the application.")
            } else {
                (StatusCode::NOT_FOUND, "This is not the login that the application waits for.")
            };
            let mut response = Response::new(text.to_owned());
            *response.status_mut() = status;
            response.headers_mut().extend([
                (CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")),
                (CACHE_CONTROL, HeaderValue::from_static("no-store")),
            ]);
            ready(Ok::<_, Infallible>(response))
        };
        let serving = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(connection), service_fn(respond));
        let _only_the_request_counts = timeout(REQUEST_TIMEOUT, serving).await;
        answer.into_inner()
    }
}

//! Routes the requests of the authorization server.
//!
//! They skip the checks of `Origin` and `Host`. Clients in web pages of any origin register and
//! fetch tokens, which takes no cookie, and no URL is ever built from a request's `Host`.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderValue, Method, StatusCode,
    header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
    request::Parts,
};

use super::{
    AuthorizationServer,
    failure::{Failure, Result},
    form::{Form, read_body},
    page,
};
use crate::http::{
    Response, access,
    receive::{RequestBody, discard},
    respond::{self, add_header},
};

const WELL_KNOWN: &str = "/.well-known/oauth-authorization-server";

#[derive(Clone, Copy, PartialEq)]
pub(in crate::http) enum SignInRoute {
    Metadata,
    Register,
    Authorize,
    Consent,
    Callback,
    Token,
    Revoke,
}

impl SignInRoute {
    /// Returns the route that the last segment of `path` names, wherever it is mounted.
    pub fn named(path: &str) -> Option<Self> {
        Some(match path.rsplit('/').next()? {
            "register" => Self::Register,
            "authorize" => Self::Authorize,
            "consent" => Self::Consent,
            "callback" => Self::Callback,
            "token" => Self::Token,
            "revoke" => Self::Revoke,
            _ => return None,
        })
    }

    fn method(self) -> &'static str {
        match self {
            Self::Metadata | Self::Authorize | Self::Callback => "GET",
            Self::Register | Self::Consent | Self::Token | Self::Revoke => "POST",
        }
    }

    /// Returns true if the user's browser navigates here, and false if a client calls.
    fn is_page(self) -> bool {
        matches!(self, Self::Authorize | Self::Consent | Self::Callback)
    }
}

impl AuthorizationServer {
    /// Returns the route at `path`. A proxy may or may not have removed the public URL's own path.
    pub fn route_at(&self, path: &str) -> Option<SignInRoute> {
        let (_, prefix) = self.location();
        if let Some(rest) = path.strip_prefix(WELL_KNOWN) {
            let rest = rest.trim_end_matches('/');
            return (rest.is_empty() || rest == prefix).then_some(SignInRoute::Metadata);
        }
        let (folder, _) = path.rsplit_once('/')?;
        let before = folder.strip_suffix("/oauth")?;
        SignInRoute::named(path).filter(|_| before.is_empty() || before == prefix)
    }

    pub async fn serve(
        self: &Arc<Self>,
        route: SignInRoute,
        head: &Parts,
        body: impl RequestBody,
        body_time: Duration,
    ) -> Response {
        let is_head = head.method == Method::HEAD && route == SignInRoute::Metadata;
        let mut response = if head.method == route.method() || is_head {
            let outcome = match read_body(head, body, body_time).await {
                Ok(body) => self.answer_route(route, head, &body).await,
                Err(failure) => Err(failure),
            };
            outcome.unwrap_or_else(if route.is_page() { error_page } else { Failure::into_json })
        } else if head.method == Method::OPTIONS && !route.is_page() {
            access::preflight(&head.headers)
        } else {
            discard(&head.headers, body, body_time);
            respond::wrong_method(route.method(), &format!("Use {} here.", route.method()))
        };
        add_header(&mut response, CACHE_CONTROL, "no-store");
        add_header(&mut response, X_CONTENT_TYPE_OPTIONS, "nosniff");
        if route.is_page() {
            // With `no-referrer`, the consent page's own POST would have the `Origin` `null`.
            add_header(&mut response, REFERRER_POLICY, "same-origin");
        } else {
            access::allow_origin(HeaderValue::from_static("*"), &mut response);
        }
        response
    }

    async fn answer_route(
        self: &Arc<Self>,
        route: SignInRoute,
        head: &Parts,
        body: &[u8],
    ) -> Result<Response> {
        match route {
            SignInRoute::Metadata => Ok(respond::json(StatusCode::OK, self.metadata().to_string())),
            SignInRoute::Register => self.register(body),
            SignInRoute::Authorize => self.authorize(head).await,
            SignInRoute::Consent => self.consent(head, &Form::of_body(head, body)?).await,
            SignInRoute::Callback => self.callback(head).await,
            SignInRoute::Token => self.token(head, &Form::of_body(head, body)?).await,
            SignInRoute::Revoke => self.revoke(head, &Form::of_body(head, body)?).await,
        }
    }
}

fn error_page(failure: Failure) -> Response {
    let (status, _, description) = failure.report();
    page::error(status, description, None)
}

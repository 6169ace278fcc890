//! Sends requests to an issuer's token endpoint.

use std::{sync::OnceLock, time::Duration};

use mcp_core::{BoxFuture, client::ClientError};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest,
    HttpResponse, PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenUrl,
    basic::BasicClient,
};

use super::{
    OAuthClient, Result,
    discovery::Issuer,
    failed,
    identity::Credential,
    reach::UrlGuard,
    record::{Scopes, Tokens},
    token_response::{self, Refusal},
    unavailable,
};
use crate::{
    connect::http::retry_after::retry_after,
    issuer::is_outage,
    outbound::{origin, read_limited, root_cause},
};

const MAX_BYTES: usize = 256 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub(super) enum Grant<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: &'a str },
    Refresh(&'a str),
    ClientCredentials(&'a Scopes),
}

/// Sends a request to an issuer, with limits on size and time.
pub(super) async fn post(client: &reqwest::Client, request: HttpRequest) -> Result<HttpResponse> {
    let mut request = reqwest::Request::try_from(request)
        .map_err(|error| failed(root_cause(&error.without_url())))?;
    *request.timeout_mut() = Some(REQUEST_TIMEOUT);
    let origin = origin(request.url());
    let broken = |error: reqwest::Error| {
        let cause = root_cause(&error.without_url());
        unavailable(format!("the request to {origin} failed: {cause}"))
    };
    let response = client.execute(request).await.map_err(broken)?;
    let status = response.status();
    let fault = format!("the authorization server at {origin} answered HTTP {status}");
    if is_outage(status) {
        return Err(unavailable(fault).with_retry_after(retry_after(&response)));
    }
    if status.is_redirection() {
        return Err(failed(fault + "; redirects are followed only within the origin"));
    }
    let mut answer = HttpResponse::new(read_limited(response, MAX_BYTES).await.map_err(broken)?);
    if answer.body().len() > MAX_BYTES {
        return Err(failed(format!("{fault} with more than {MAX_BYTES} bytes")));
    }
    *answer.status_mut() = status;
    Ok(answer)
}

/// Captures the response before `oauth2` can parse it. That crate writes requests well, but it
/// rejects a response if any member departs from the RFC.
struct Interceptor {
    client: reqwest::Client,
    response: OnceLock<HttpResponse>,
}

impl<'c> AsyncHttpClient<'c> for Interceptor {
    type Error = ClientError;
    type Future = BoxFuture<'c, Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let response = post(&self.client, request).await?;
            self.response.get_or_init(|| response);
            Ok(HttpResponse::default())
        })
    }
}

pub(super) async fn request(
    guard: &UrlGuard,
    issuer: &Issuer,
    client: &OAuthClient,
    resource: &str,
    grant: Grant<'_>,
) -> Result<Result<Tokens, Refusal>> {
    let (url, http) = guard.client(issuer.endpoint("token_endpoint")?).await?;
    let http = Interceptor { client: http, response: OnceLock::new() };
    let assertion = client.assertion(issuer)?;
    let mut endpoint =
        BasicClient::new(ClientId::new(client.id.clone())).set_token_uri(TokenUrl::from_url(url));
    let mut extras = vec![("resource", resource)];
    let mut secrets = Vec::<&str>::new();
    if let Credential::Secret(secret) = &client.credential {
        endpoint = endpoint.set_client_secret(ClientSecret::new(secret.clone()));
        secrets.push(secret);
    }
    if client.posts_secret(issuer) {
        endpoint = endpoint.set_auth_type(AuthType::RequestBody);
    }
    if let Some(assertion) = &assertion {
        extras.extend([("client_assertion_type", ASSERTION_TYPE), ("client_assertion", assertion)]);
        secrets.push(assertion);
    }
    // The three kinds of request share no trait.
    macro_rules! send {
        ($request:expr) => {{
            let mut request = $request;
            for (name, value) in extras {
                request = request.add_extra_param(name, value);
            }
            request.request_async(&http).await
        }};
    }
    let outcome = match grant {
        Grant::Code { code, verifier, redirect_uri } => {
            secrets.extend([code, verifier]);
            extras.push(("redirect_uri", redirect_uri));
            let request = endpoint.exchange_code(AuthorizationCode::new(code.to_owned()));
            send!(request.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned())))
        }
        Grant::Refresh(token) => {
            secrets.push(token);
            let token = RefreshToken::new(token.to_owned());
            send!(endpoint.exchange_refresh_token(&token))
        }
        Grant::ClientCredentials(scopes) => {
            let scopes: Vec<_> = scopes.iter().cloned().map(Scope::new).collect();
            send!(endpoint.exchange_client_credentials().add_scopes(scopes))
        }
    };
    match (http.response.get(), outcome) {
        (Some(response), _) => token_response::read(response, &issuer.name, &secrets),
        (None, Err(RequestTokenError::Request(error))) => Err(error),
        (None, _) => Err(failed("the request for a token cannot be put together")),
    }
}

/// Quotes the start of an issuer's text, for an error message.
pub(super) fn quoted(words: &str) -> String {
    format!("{:?}", words.chars().take(300).collect::<String>())
}

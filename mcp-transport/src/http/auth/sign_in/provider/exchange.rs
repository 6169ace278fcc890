//! The authorization code flow at the provider, and the refresh of its tokens.

use http::StatusCode;
use mcp_core::{
    BoxFuture,
    serde_json::{Value, json},
};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardRevocableToken,
    StandardTokenResponse, TokenResponse, TokenUrl, basic::*,
};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{
    Kind, Provider,
    connection::{Connection, Remote, TIMEOUT},
    identity::Expected,
    refused,
};
use crate::{
    http::auth::sign_in::{
        User,
        failure::{Failure, Result, invalid_grant},
        form::Form,
        now,
        seal::random,
    },
    util::excerpt,
};

/// A token is refreshed this long before it expires, or a tenth of its lifetime if that is less.
const MAX_SECONDS_EARLY: u64 = 60;
/// The errors that are about the user's grant. Any other, such as `invalid_client`, is about this
/// server's settings, and must sign nobody out.
const GRANT_ERRORS: [&str; 7] = [
    "invalid_grant",
    "access_denied",
    "invalid_token",
    "interaction_required",
    "consent_required",
    "bad_refresh_token",
    "bad_verification_code",
];

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::http::auth::sign_in) struct ProviderTokens {
    pub access: String,
    pub refresh: Option<String>,
    /// When the access token is about to expire, if the provider has said.
    pub renew_at: Option<u64>,
}

impl ProviderTokens {
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }
}

/// What ties the provider's answers to one authorization request.
#[derive(Serialize, Deserialize)]
pub(in crate::http::auth::sign_in) struct Secrets {
    pub state: String,
    nonce: String,
    verifier: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct WithIdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for WithIdToken {}

type Tokens = StandardTokenResponse<WithIdToken, BasicTokenType>;
type Client<Authorization = EndpointSet, Token = EndpointSet> = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Authorization,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Token,
>;

impl Provider {
    fn client(&self, connection: &Connection) -> Result<Client> {
        let callback = RedirectUrl::new(self.callback.clone());
        let in_body = connection.endpoints.has_secret_in_body;
        let id = ClientId::new(self.settings.client_id.clone());
        Ok(Client::<EndpointNotSet, EndpointNotSet>::new(id)
            .set_client_secret(ClientSecret::new(self.settings.client_secret.clone()))
            .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_auth_uri(AuthUrl::from_url(connection.authorization.clone()))
            .set_token_uri(TokenUrl::from_url(connection.token.url.clone()))
            .set_redirect_uri(callback.map_err(|error| Failure::Unavailable(error.to_string()))?))
    }

    /// Returns the URL at which the user signs in. It always has PKCE, which Entra ID and others
    /// support without saying so.
    pub async fn authorization_url(&self) -> Result<(Url, Secrets)> {
        let connection = self.connection().await?;
        let client = self.client(&connection)?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = random::<16>()?;
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(connection.scopes.iter().cloned().map(Scope::new));
        let own = self.settings.parameters.iter().map(|(name, value)| (&**name, &**value));
        let usual = connection.parameters.iter().copied();
        let usual = usual.filter(|(name, _)| own.clone().all(|(other, _)| other != *name));
        let with_nonce = connection.id_tokens.is_some().then_some(("nonce", nonce.as_str()));
        for (name, value) in usual.chain(own.clone()).chain(with_nonce) {
            request = request.add_extra_param(name, value);
        }
        let (url, state) = request.url();
        Ok((url, Secrets { state: state.into_secret(), nonce, verifier: verifier.into_secret() }))
    }

    /// Checks the provider's authorization response, redeems its code, and identifies the user.
    pub async fn sign_in(
        &self,
        response: &Form,
        secrets: &Secrets,
    ) -> Result<(ProviderTokens, User)> {
        let connection = self.connection().await?;
        // Entra ID has an issuer for each tenant, which the ID token names.
        let issuer = connection.endpoints.id_tokens.as_ref();
        let issuer = issuer.filter(|_| !matches!(self.settings.kind, Kind::Entra(_)));
        let is_foreign = |(issuer, _): &(String, String)| {
            response.get("iss").map_or(connection.names_issuer, |named| named != issuer)
        };
        if issuer.is_some_and(is_foreign) {
            return Err(refused("the authorization response has a wrong `iss`, or none"));
        }
        let Some(code) = response.get("code").filter(|_| response.get("error").is_none()) else {
            let error = excerpt(response.get("error").unwrap_or("no code"));
            let description = excerpt(response.get("error_description").unwrap_or_default());
            tracing::info!(error, description, "a user did not sign in at the provider");
            return Err(invalid_grant("The user did not sign in at the provider."));
        };
        let Ok(Ok(_permit)) = timeout(TIMEOUT, self.code_exchanges.acquire()).await else {
            return Err(Failure::Unavailable("too many sign-ins wait for the provider".to_owned()));
        };
        let client = self.client(&connection)?;
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(secrets.verifier.clone()));
        let (tokens, id_token) = read(request.request_async(&connection.token).await, &connection)?;
        let user = self.identify(&tokens, id_token.as_deref(), Expected::Nonce(&secrets.nonce));
        let user = user.await?;
        Ok((tokens, user))
    }

    /// Returns new tokens, and an ID token that has not been verified yet, if there is one.
    pub async fn refresh(&self, token: &str) -> Result<(ProviderTokens, Option<String>)> {
        let connection = self.connection().await?;
        let (client, token) = (self.client(&connection)?, RefreshToken::new(token.to_owned()));
        let outcome = client.exchange_refresh_token(&token).request_async(&connection.token).await;
        let (mut tokens, id_token) = read(outcome, &connection)?;
        // A provider that does not rotate its refresh tokens sends none.
        tokens.refresh.get_or_insert(token.into_secret());
        Ok((tokens, id_token))
    }
}

fn read(
    outcome: Result<Tokens, BasicRequestTokenError<TransportError>>,
    connection: &Connection,
) -> Result<(ProviderTokens, Option<String>)> {
    // Only the error's code is logged, since some providers quote the request in the description.
    let response = outcome.map_err(|error| match error {
        RequestTokenError::Request(TransportError(failure)) => failure,
        RequestTokenError::ServerResponse(response) => match response.error().as_ref() {
            code if GRANT_ERRORS.contains(&code) => refused(format!("it answered `{code}`")),
            code => connection.token.failed(&format!("it answered {:?}", excerpt(code))),
        },
        _ => connection.token.failed("its answer is not that of OAuth"),
    })?;
    let life = response.expires_in().map(|life| life.as_secs());
    let tokens = ProviderTokens {
        access: response.access_token().secret().clone(),
        refresh: response.refresh_token().map(|token| token.secret().clone()),
        renew_at: life.map(|life| now().saturating_add(life - MAX_SECONDS_EARLY.min(life / 10))),
    };
    Ok((tokens, response.extra_fields().id_token.clone()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct TransportError(Failure);

impl<'c> AsyncHttpClient<'c> for Remote {
    type Error = TransportError;
    type Future = BoxFuture<'c, Result<HttpResponse, TransportError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let (head, body) = request.into_parts();
        let request = self.http.post(self.url.clone()).headers(head.headers).body(body);
        Box::pin(async move {
            let answer = self.send(request).await.map_err(TransportError)?;
            // Auth0 answers a wrong secret with `access_denied`, which is otherwise about the user.
            if answer.status == StatusCode::UNAUTHORIZED && answer.body["error"] != "invalid_grant"
            {
                return Err(TransportError(self.failed("it refuses the server's id or secret")));
            }
            Ok(standardize(&answer.body))
        })
    }
}

/// Brings a token response into the form of RFC 6749. GitHub sends errors with the status 200, and
/// others send `expires_in` as a string.
fn standardize(body: &Value) -> HttpResponse {
    let text = |member: &str| body[member].as_str().filter(|text| !text.is_empty());
    let life = body["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
    let standard = json!({
        "access_token": text("access_token"),
        "token_type": text("token_type").unwrap_or("Bearer"),
        "expires_in": life.map(|seconds| seconds as u64).filter(|seconds| *seconds > 0),
        "refresh_token": text("refresh_token"),
        "id_token": text("id_token"),
        "error": text("error"),
    });
    let mut response = HttpResponse::new(standard.to_string().into());
    if text("error").is_some() {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    response
}

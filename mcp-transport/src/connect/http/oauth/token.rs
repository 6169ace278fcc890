//! Sends requests to an issuer's token endpoint.
//!
//! The forms are written here, since `oauth2` has neither the JWT bearer grant nor token exchange.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use mcp_core::serde_json::{self, Value};
use oauth2::{HttpResponse, url::form_urlencoded};
use reqwest::{Request, RequestBuilder, Url};

use super::{
    OAuthClient, Result,
    account::Account,
    discovery::Issuer,
    dpop::{DpopKey, MAX_NONCE_RETRIES, nonce_in},
    failed,
    identity::Credential,
    record::{Scopes, Tokens},
    token_response::{self, Refusal},
    unavailable,
};
use crate::{
    connect::http::{redirect, retry_after::retry_after},
    issuer::{MAX_REDIRECTS, is_outage},
    outbound::{origin, read_limited, root_cause},
};

const MAX_BYTES: usize = 256 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
pub(super) const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
/// The parameters whose values no error may show.
const SECRETS: [&str; 6] =
    ["code", "code_verifier", "refresh_token", "assertion", "subject_token", "client_assertion"];

type Form = Vec<(&'static str, String)>;

#[derive(Clone, Copy)]
pub(super) enum Grant<'a> {
    Code {
        code: &'a str,
        verifier: &'a str,
        redirect_uri: &'a str,
    },
    Refresh(&'a str),
    ClientCredentials(&'a Scopes),
    /// RFC 7523, section 2.1.
    JwtBearer {
        assertion: &'a str,
        scopes: &'a Scopes,
    },
    /// RFC 8693, for an ID-JAG.
    TokenExchange {
        subject_token: &'a str,
        subject_token_type: &'a str,
        audience: &'a str,
        scopes: &'a Scopes,
    },
}

impl Grant<'_> {
    fn form(self, resource: &str) -> Form {
        let (grant_type, own, scopes) = match self {
            Self::Code { code, verifier, redirect_uri } => {
                let own = vec![
                    ("code", code),
                    ("code_verifier", verifier),
                    ("redirect_uri", redirect_uri),
                ];
                ("authorization_code", own, None)
            }
            Self::Refresh(token) => ("refresh_token", vec![("refresh_token", token)], None),
            Self::ClientCredentials(scopes) => ("client_credentials", Vec::new(), Some(scopes)),
            Self::JwtBearer { assertion, scopes } => {
                let own = vec![("assertion", assertion)];
                ("urn:ietf:params:oauth:grant-type:jwt-bearer", own, Some(scopes))
            }
            Self::TokenExchange { subject_token, subject_token_type, audience, scopes } => {
                let own = vec![
                    ("requested_token_type", ID_JAG),
                    ("audience", audience),
                    ("subject_token", subject_token),
                    ("subject_token_type", subject_token_type),
                ];
                ("urn:ietf:params:oauth:grant-type:token-exchange", own, Some(scopes))
            }
        };
        let all = [("grant_type", grant_type), ("resource", resource)].into_iter().chain(own);
        let mut form: Form = all.map(|(name, value)| (name, value.to_owned())).collect();
        if let Some(scopes) = scopes.filter(|scopes| !scopes.is_empty()) {
            form.push(("scope", Vec::from_iter(scopes.iter().cloned()).join(" ")));
        }
        form
    }
}

impl Account {
    /// Asks for an access token, which is to be bound to `key` if there is one.
    pub async fn request_tokens(
        &self,
        issuer: &Issuer,
        client: Option<&OAuthClient>,
        resource: &str,
        grant: Grant<'_>,
        key: Option<DpopKey>,
    ) -> Result<Result<Tokens, Refusal>> {
        let tokens = match self.post_grant(issuer, client, resource, grant, key.as_ref()).await? {
            Ok(answer) => token_response::tokens(&answer, key)?,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if self.settings.requires_dpop && tokens.proof_key().is_none() {
            let name = &issuer.name;
            return Err(failed(format!("the issuer {name:?} did not bind its token with DPoP")));
        }
        Ok(Ok(tokens))
    }

    /// Sends `grant`, and again if the issuer wants a DPoP nonce. Returns the successful response.
    pub async fn post_grant(
        &self,
        issuer: &Issuer,
        client: Option<&OAuthClient>,
        resource: &str,
        grant: Grant<'_>,
        key: Option<&DpopKey>,
    ) -> Result<Result<Value, Refusal>> {
        let (url, http) = self.guard.client_for_post(issuer.endpoint("token_endpoint")?).await?;
        let earlier = self.state().issuer_nonce.clone();
        let mut nonce = earlier.filter(|(name, _)| *name == issuer.name).map(|(_, nonce)| nonce);
        let mut retries = 0;
        loop {
            let mut form = grant.form(resource);
            // A token exchange goes to the identity provider, which the setting is not about.
            if self.settings.omits_resource && !matches!(grant, Grant::TokenExchange { .. }) {
                form.retain(|(name, _)| *name != "resource");
            }
            let mut request = http.post(url.clone());
            // Each attempt has its own client assertion, since an issuer takes one only once.
            if let Some(client) = client {
                request = authenticate(request, &mut form, client, issuer)?;
            }
            let sign = |request: &mut Request| {
                key.map_or(Ok(()), |key| key.sign(request, None, nonce.as_deref()))
            };
            let response = post(&url, with_form(request, &form), sign).await?;

            let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
            nonce = key.and(nonce_in(response.headers()));
            if let Some(nonce) = &nonce {
                self.state().issuer_nonce = Some((issuer.name.clone(), nonce.clone()));
                if answer["error"] == "use_dpop_nonce" && retries < MAX_NONCE_RETRIES {
                    retries += 1;
                    continue;
                }
            }
            let secrets = form.iter().filter(|(name, _)| SECRETS.contains(name));
            let mut secrets: Vec<_> = secrets.map(|(_, value)| value.as_str()).collect();
            if let Some(Credential::Secret(secret)) = client.map(|client| &client.credential) {
                secrets.push(secret);
            }
            return token_response::read(response.status(), answer, &issuer.name, &secrets);
        }
    }
}

pub(super) fn with_form(request: RequestBuilder, form: &Form) -> RequestBuilder {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
}

/// Adds the client's id and its credential, to the request's headers or to its form.
pub(super) fn authenticate(
    request: RequestBuilder,
    form: &mut Form,
    client: &OAuthClient,
    issuer: &Issuer,
) -> Result<RequestBuilder> {
    if let Credential::Secret(secret) = &client.credential {
        if !client.posts_secret(issuer) {
            // Both parts are form-encoded first (RFC 6749, section 2.3.1).
            let [id, secret] = [&client.id, secret]
                .map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
            return Ok(request.basic_auth(id, Some(secret)));
        }
        form.push(("client_secret", secret.clone()));
    }
    form.push(("client_id", client.id.clone()));
    if let Some(assertion) = client.assertion(issuer)? {
        form.push(("client_assertion_type", ASSERTION_TYPE.to_owned()));
        form.push(("client_assertion", assertion));
    }
    Ok(request)
}

/// Sends a request to an issuer's `url`, with limits on size and time.
pub(super) async fn post(
    url: &Url,
    request: RequestBuilder,
    sign: impl Fn(&mut Request) -> Result<()>,
) -> Result<HttpResponse> {
    let origin = origin(url);
    let broken = |error: reqwest::Error| {
        let cause = root_cause(&error.without_url());
        unavailable(format!("the request to {origin} failed: {cause}"))
    };
    let request = request.header(ACCEPT, "application/json").timeout(REQUEST_TIMEOUT);
    let response = redirect::follow(request, MAX_REDIRECTS, sign, broken).await?;
    let status = response.status();
    let fault = format!("the authorization server at {origin} answered HTTP {status}");
    if is_outage(status) {
        return Err(unavailable(fault).with_retry_after(retry_after(&response)));
    }
    if status.is_redirection() && redirect::location_within_origin(&response).is_none() {
        return Err(failed(fault + "; redirects are followed only within the origin"));
    }
    let headers = response.headers().clone();
    let mut answer = HttpResponse::new(read_limited(response, MAX_BYTES).await.map_err(broken)?);
    if answer.body().len() > MAX_BYTES {
        return Err(failed(format!("{fault} with more than {MAX_BYTES} bytes")));
    }
    *answer.status_mut() = status;
    *answer.headers_mut() = headers;
    Ok(answer)
}

/// Quotes the start of a peer's text, for an error message.
pub(super) fn quoted(words: &str) -> String {
    format!("{:?}", words.chars().take(300).collect::<String>())
}

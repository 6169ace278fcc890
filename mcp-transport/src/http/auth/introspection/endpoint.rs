//! Finds an issuer's introspection endpoint, and sends it a token.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use mcp_core::serde_json::{self, Value, json};
use reqwest::{Client, RequestBuilder, Url, redirect::Policy};
use tokio::{sync::OnceCell, time::timeout};

use super::Introspection;
use crate::{
    http::auth::claims::strings,
    issuer::{client, discover, secure_url},
    outbound::{client_for, is_loopback, origin, read_limited, root_cause},
};

const MAX_RESPONSE_BYTES: usize = 64 << 10;
/// For the metadata and the introspection together.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct IntrospectionClient {
    pub settings: Introspection,
    endpoint: OnceCell<IntrospectionEndpoint>,
}

struct IntrospectionEndpoint {
    url: Url,
    http: Client,
    posts_secret: bool,
}

impl IntrospectionClient {
    pub fn new(settings: Introspection) -> Result<Self, String> {
        match &settings.endpoint {
            Some(url) => secure_url(url)?,
            None => secure_url(&settings.issuer).map_err(|cause| format!("the issuer {cause}"))?,
        };
        Ok(Self { settings, endpoint: OnceCell::new() })
    }

    /// Returns the introspection response for `token`. An error says nothing about the token.
    pub async fn introspect(&self, token: &str) -> Result<Value, String> {
        let late = |_| format!("the issuer {:?} took over {TIMEOUT:?}", self.settings.issuer);
        timeout(TIMEOUT, self.ask(token)).await.map_err(late)?
    }

    async fn ask(&self, token: &str) -> Result<Value, String> {
        let endpoint = self.endpoint.get_or_try_init(|| self.find()).await?;
        let location = format!("{}{}", origin(&endpoint.url), endpoint.url.path());
        let failed = |error: reqwest::Error| {
            format!("the request to {location} failed: {}", root_cause(&error.without_url()))
        };
        let response = self.request(endpoint, token).send().await.map_err(failed)?;
        let status = response.status();
        let body = read_limited(response, MAX_RESPONSE_BYTES).await.map_err(failed)?;
        let fault = format!("{location} answered HTTP {status}");
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(format!("{fault} with more than {MAX_RESPONSE_BYTES} bytes"));
        }
        // No error quotes the body, which may repeat the token.
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (status.as_u16(), body["error"].as_str()) {
            (200, _) if body["active"].is_boolean() => Ok(body),
            (200, _) => Err(format!("{fault} without a boolean `active`")),
            // `oidc-provider` says this of any JWT.
            (400, Some("unsupported_token_type")) => Ok(json!({ "active": false })),
            (401 | 403, _) | (400, Some("invalid_client" | "unauthorized_client")) => {
                Err(format!("{fault}; check the id and the secret in `Introspection::client`"))
            }
            _ => Err(fault),
        }
    }

    fn request(&self, endpoint: &IntrospectionEndpoint, token: &str) -> RequestBuilder {
        let Introspection { client_id, secret, .. } = &self.settings;
        let mut request = endpoint.http.post(endpoint.url.clone());
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("token", token).append_pair("token_type_hint", "access_token");
        if endpoint.posts_secret {
            form.append_pair("client_id", client_id).append_pair("client_secret", secret);
        } else {
            // Both parts are form-encoded first (RFC 6749, section 2.3.1).
            let [id, secret] = [client_id, secret]
                .map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
            request = request.basic_auth(id, Some(secret));
        }
        request
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.finish())
    }

    async fn find(&self) -> Result<IntrospectionEndpoint, String> {
        let (url, posts_secret) = match &self.settings.endpoint {
            Some(url) => (secure_url(url)?, false),
            None => self.discover().await?,
        };
        // A redirect would take the token and the secret elsewhere.
        let http = client_for(&url).redirect(Policy::none()).build();
        let http = http.map_err(|error| root_cause(&error))?;
        Ok(IntrospectionEndpoint { url, http, posts_secret })
    }

    /// Returns the endpoint in the issuer's metadata, and whether it wants the secret in the form.
    async fn discover(&self) -> Result<(Url, bool), String> {
        let issuer = &self.settings.issuer;
        let issuer_url = secure_url(issuer)?;
        let metadata = discover(&client(&issuer_url)?, issuer, "introspection_endpoint").await;
        let metadata = Value::from(metadata.map_err(|miss| miss.to_string())?);
        let url = secure_url(metadata["introspection_endpoint"].as_str().unwrap_or_default())?;
        if is_loopback(&url) && !is_loopback(&issuer_url) {
            return Err(format!(
                "the issuer {issuer:?} has its `introspection_endpoint` on loopback"
            ));
        }
        let methods = metadata.get("introspection_endpoint_auth_methods_supported");
        let methods = methods.unwrap_or(&metadata["token_endpoint_auth_methods_supported"]);
        let takes = |method| strings(methods).any(|listed| listed == method);
        Ok((url, takes("client_secret_post") && !takes("client_secret_basic")))
    }
}

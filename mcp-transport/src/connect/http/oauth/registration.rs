//! Gets an id for a client that was not registered beforehand.

use http::header::CONTENT_TYPE;
use mcp_core::serde_json::{self, Value, json};

use super::{
    OAuth, OAuthClient, Result,
    discovery::{Issuer, offers_no_oauth, strings},
    failed,
    identity::{BASIC, METHODS, POST},
    reach::UrlGuard,
    record::{Registration, Scopes, now},
    token::{post, quoted},
    token_response::seconds,
};
use crate::{issuer::secure_url, outbound::is_loopback};

const PUBLIC: &str = "none";

impl Registration {
    /// Uses the metadata document, or else `earlier` if it still fits, or else registers (RFC
    /// 7591).
    pub async fn obtain(
        settings: &OAuth,
        guard: &UrlGuard,
        issuer: &Issuer,
        earlier: Option<Self>,
        redirect_uri: &str,
        scopes: &Scopes,
    ) -> Result<Self> {
        if let Some(id) = &settings.metadata_document {
            if !secure_url(id).is_ok_and(|url| url.scheme() == "https" && url.path() != "/") {
                return Err(failed("the metadata document needs an `https` URL with a path"));
            }
            if issuer.supports("client_id_metadata_document_supported") {
                let redirect_uri = redirect_uri.to_owned();
                return Ok(Self { id: id.clone(), redirect_uri, ..Self::default() });
            }
        }
        let fits = |earlier: &Self| {
            earlier.redirect_uri == redirect_uri
                && earlier.expires_at.is_none_or(|time| now() < time)
                && earlier.scopes.as_ref().is_none_or(|allowed| allowed.is_superset(scopes))
        };
        match earlier.filter(fits) {
            Some(earlier) => Ok(earlier),
            None => Self::register(settings, guard, issuer, redirect_uri, scopes).await,
        }
    }

    async fn register(
        settings: &OAuth,
        guard: &UrlGuard,
        issuer: &Issuer,
        redirect_uri: &str,
        scopes: &Scopes,
    ) -> Result<Self> {
        let endpoint = issuer.endpoint("registration_endpoint").map_err(|_| {
            failed(format!(
                "the issuer {:?} does not let clients register themselves; register one there, and name its id",
                issuer.name
            ))
        })?;
        let mut methods = [PUBLIC, BASIC, POST].into_iter();
        let method = methods.find(|it| issuer.lists(METHODS, it) == Some(true)).unwrap_or(BASIC);
        let mut grants = vec!["authorization_code"];
        if issuer.lists("grant_types_supported", "refresh_token") != Some(false) {
            grants.push("refresh_token");
        }
        let is_native = secure_url(redirect_uri).is_ok_and(|url| is_loopback(&url));
        let mut metadata = json!({
            "client_name": settings.name(),
            "application_type": if is_native { "native" } else { "web" },
            "redirect_uris": [redirect_uri],
            "grant_types": grants,
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        // Some issuers allow only the scopes registered here. Others refuse a resource's scopes.
        let is_known = |scope: &String| issuer.lists("scopes_supported", scope) != Some(false);
        if !scopes.is_empty() && scopes.iter().all(is_known) {
            metadata["scope"] = Vec::from_iter(scopes.iter().cloned()).join(" ").into();
        }

        let (url, http) = guard.client_for_post(endpoint).await?;
        let request = http.post(url.clone()).header(CONTENT_TYPE, "application/json");
        let response = post(&url, request.body(metadata.to_string()), |_| Ok(())).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let text = |member: &str| answer[member].as_str().map(String::from);
        let Some(id) = text("client_id").filter(|_| response.status().is_success()) else {
            let words: Vec<_> =
                ["error", "error_description"].into_iter().filter_map(text).collect();
            if issuer.is_assumed && text("error_description").is_none() {
                return Err(offers_no_oauth(&url));
            }
            return Err(failed(format!(
                "the issuer {:?} did not register the client (HTTP {}): {}",
                issuer.name,
                response.status(),
                quoted(&words.join(": "))
            )));
        };
        let method = text("token_endpoint_auth_method").unwrap_or_else(|| method.to_owned());
        Ok(Self {
            id,
            secret: text("client_secret").filter(|_| method != PUBLIC),
            method: Some(method),
            redirect_uri: redirect_uri.to_owned(),
            scopes: (!answer["scope"].is_null())
                .then(|| strings(&answer["scope"]).map(String::from).collect()),
            expires_at: seconds(&answer["client_secret_expires_at"]),
        })
    }

    pub fn client(&self) -> OAuthClient {
        let mut client = OAuthClient::with_secret(&self.id, self.secret.as_ref());
        client.method.clone_from(&self.method);
        client
    }
}

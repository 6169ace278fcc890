//! Registers clients (RFC 7591), and authenticates them. A registration is sealed into the client's
//! id, so any number of them takes no room.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, header::AUTHORIZATION, request::Parts};
use mcp_core::{
    Object,
    serde_json::{self, Value, json},
};
use oauth2::url::form_urlencoded;
use serde::{Deserialize, Serialize};

use super::{
    AuthorizationServer,
    documents::is_document_url,
    failure::{Failure, Result, invalid_client, invalid_request},
    form::Form,
    now,
    redirect::Destination,
    seal::{Purpose, digest, random},
};
use crate::http::{Response, respond};

pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
pub(super) const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
const MAX_NAME_CHARS: usize = 80;
/// It keeps an id short enough for the URL of an authorization request.
const MAX_REDIRECT_BYTES: usize = 1500;
const MAX_REDIRECT_URIS: usize = 20;

const UNKNOWN: Failure = invalid_client(
    "The client is unknown. Remove this server from your application, and add it again.",
);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    /// The name that the client gives itself, which proves nothing.
    pub name: String,
    pub redirect_uris: Vec<String>,
    /// The digest of a confidential client's secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// Shortens a client's name, and drops the characters that are invisible or reorder their neighbours.
pub(super) fn display_name(name: &str) -> String {
    let is_hidden = |letter: &char| {
        letter.is_control()
            || matches!(letter, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{feff}')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
    };
    let words = name.split_whitespace().collect::<Vec<_>>().join(" ");
    words.chars().filter(|letter| !is_hidden(letter)).take(MAX_NAME_CHARS).collect()
}

impl AuthorizationServer {
    pub(super) fn register(&self, body: &[u8]) -> Result<Response> {
        let invalid = |description| Failure::Refused("invalid_client_metadata", description);
        let metadata = serde_json::from_slice::<Object>(body);
        let metadata = Value::from(metadata.map_err(|_| invalid("The body is no JSON object."))?);
        let redirect_uris = redirect_uris(&metadata["redirect_uris"])?;
        for (member, needed) in [("grant_types", GRANT_TYPES[0]), ("response_types", "code")] {
            if metadata[member].as_array().is_some_and(|all| !all.iter().any(|it| it == needed)) {
                return Err(invalid("This server has only the authorization code flow."));
            }
        }
        let method = metadata["token_endpoint_auth_method"].as_str().unwrap_or("none");
        if !AUTH_METHODS.contains(&method) {
            return Err(invalid("This token_endpoint_auth_method is not supported."));
        }
        let secret = (method != "none").then(random::<32>).transpose()?;
        let client = Client {
            name: display_name(metadata["client_name"].as_str().unwrap_or_default()),
            redirect_uris,
            secret: secret.as_deref().map(digest),
        };
        let mut registered = json!({
            "client_id": self.keys.seal(Purpose::ClientId, &client)?,
            "client_id_issued_at": now(),
            "redirect_uris": client.redirect_uris,
            "token_endpoint_auth_method": method,
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        });
        if !client.name.is_empty() {
            registered["client_name"] = client.name.into();
        }
        if let Some(secret) = secret {
            registered["client_secret"] = secret.into();
            registered["client_secret_expires_at"] = 0.into();
        }
        Ok(respond::json(StatusCode::CREATED, registered.to_string()))
    }

    pub(super) async fn client(&self, id: &str) -> Result<Client> {
        if is_document_url(id) {
            return self.documents.client(id, &self.records).await;
        }
        self.keys.open(Purpose::ClientId, id).ok_or(UNKNOWN)
    }

    /// Authenticates the client of a token or revocation request, and returns the digest of its id.
    pub(super) fn authenticate(&self, head: &Parts, form: &Form) -> Result<String> {
        let basic = basic_credentials(head);
        let (id, secret) = match (&basic, form.get("client_id")) {
            (Some((id, _)), Some(other)) if id != other => {
                return Err(invalid_request("The request names two clients."));
            }
            (Some((id, secret)), _) => (id.as_str(), Some(secret.as_str())),
            (None, Some(id)) => (id, form.get("client_secret")),
            (None, None) => return Err(invalid_client("The request has no client_id.")),
        };
        // A document's client is public, and its document was checked when the user consented.
        if !is_document_url(id) {
            let client: Client = self.keys.open(Purpose::ClientId, id).ok_or(UNKNOWN)?;
            if client.secret.is_some() && client.secret != secret.map(digest) {
                return Err(invalid_client("The client's secret is wrong or missing."));
            }
        }
        Ok(digest(id))
    }
}

fn redirect_uris(list: &Value) -> Result<Vec<String>> {
    let invalid = |description| Failure::Refused("invalid_redirect_uri", description);
    let uris = Vec::<String>::deserialize(list).ok().filter(|uris| !uris.is_empty());
    let uris = uris.ok_or(invalid("redirect_uris must list at least one URI."))?;
    let bytes: usize = uris.iter().map(String::len).sum();
    if uris.len() > MAX_REDIRECT_URIS || bytes > MAX_REDIRECT_BYTES {
        return Err(invalid("A client has at most 20 redirect URIs, of 1500 bytes in all."));
    }
    if uris.iter().any(|uri| Destination::of(uri).is_none()) {
        return Err(invalid(
            "A redirect URI needs https, http on loopback, or an application's own scheme. It has no user, no fragment, and at most 512 bytes.",
        ));
    }
    Ok(uris)
}

/// Both parts are form-encoded (RFC 6749, section 2.3.1).
fn basic_credentials(head: &Parts) -> Option<(String, String)> {
    let (scheme, encoded) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let encoded = scheme.eq_ignore_ascii_case("Basic").then_some(encoded.trim())?;
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let decode = |part: &str| {
        form_urlencoded::parse(part.as_bytes()).next().unwrap_or_default().0.into_owned()
    };
    text.split_once(':').map(|(id, secret)| (decode(id), decode(secret)))
}

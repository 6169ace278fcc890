//! An OAuth client's id, and how it authenticates at a token endpoint.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{EncodingKey, crypto::aws_lc::DEFAULT_PROVIDER};
use mcp_core::serde_json::json;
use oauth2::CsrfToken;

use super::{Result, discovery::Issuer, failed, record::now};

const ASSERTION_SECONDS: u64 = 60;
pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";

/// A client that is registered at an authorization server.
///
/// ```
/// use mcp_transport::connect::{OAuth, OAuthClient};
///
/// # fn example(secret: String) {
/// let client = OAuthClient::new("nightly-report").secret(secret);
/// let oauth = OAuth::machine(client).issuer("https://login.example.com");
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuthClient {
    pub(super) id: String,
    pub(super) credential: Credential,
    /// The `token_endpoint_auth_method`, if a dynamic registration has settled it.
    pub(super) method: Option<String>,
    key_id: Option<String>,
}

#[derive(Clone)]
pub(super) enum Credential {
    None,
    Secret(String),
    Key(String),
}

impl OAuthClient {
    /// Creates a public client, which has only an id.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), credential: Credential::None, method: None, key_id: None }
    }

    /// Authenticates with a secret: by HTTP Basic, or in the form if the issuer accepts only that.
    pub fn secret(self, secret: impl AsRef<str>) -> Self {
        // A secret that is read from a file ends in a line break.
        Self { credential: Credential::Secret(secret.as_ref().trim().to_owned()), ..self }
    }

    /// Authenticates with a signed JWT (`private_key_jwt`). `pem` is an RSA, P-256, P-384 or
    /// Ed25519 key in PKCS #8. The algorithm follows from the key and the issuer's metadata.
    pub fn private_key(self, pem: impl Into<String>) -> Self {
        Self { credential: Credential::Key(pem.into()), ..self }
    }

    /// Sets the JWT's `kid`, for an issuer that knows several keys of this client.
    pub fn key_id(self, id: impl Into<String>) -> Self {
        Self { key_id: Some(id.into()), ..self }
    }

    pub(super) fn with_secret(id: &str, secret: Option<&String>) -> Self {
        if let Some(secret) = secret { Self::new(id).secret(secret) } else { Self::new(id) }
    }

    pub(super) fn posts_secret(&self, issuer: &Issuer) -> bool {
        let takes = |method| issuer.lists(METHODS, method) == Some(true);
        self.method.as_ref().map_or(takes(POST) && !takes(BASIC), |method| method == POST)
    }

    /// Signs a client assertion (RFC 7523). Returns `None` if the client has no private key.
    pub(super) fn assertion(&self, issuer: &Issuer) -> Result<Option<String>> {
        let Credential::Key(pem) = &self.credential else { return Ok(None) };
        let key = [EncodingKey::from_ec_pem, EncodingKey::from_rsa_pem, EncodingKey::from_ed_pem]
            .into_iter()
            .find_map(|read| read(pem.as_bytes()).ok())
            .ok_or_else(|| {
                failed("the client's private key is no RSA, ECDSA or Ed25519 key in PKCS #8 PEM")
            })?;
        // The audience is the issuer. A malicious issuer could name another's token endpoint.
        let now = now();
        let jwt_id = CsrfToken::new_random().into_secret();
        let claims = json!({
            "iss": self.id, "sub": self.id, "aud": issuer.name,
            "jti": jwt_id, "iat": now, "exp": now + ASSERTION_SECONDS,
        });
        let sign = |algorithm| {
            let mut header = json!({ "alg": algorithm });
            let name = header["alg"].as_str()?;
            if issuer.lists("token_endpoint_auth_signing_alg_values_supported", name) == Some(false)
            {
                return None;
            }
            if let Some(id) = &self.key_id {
                header["kid"] = json!(id);
            }
            let parts =
                [&header, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
            let message = parts.join(".");
            // `jsonwebtoken::encode` panics if another crate has turned on its second backend.
            let signer = (DEFAULT_PROVIDER.signer_factory)(algorithm, &key).ok()?;
            let signature = signer.try_sign(message.as_bytes()).ok()?;
            Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
        };
        key.family().algorithms().iter().find_map(sign).map(Some).ok_or_else(|| {
            failed(format!("the client's key signs with no algorithm that {:?} takes", issuer.name))
        })
    }
}

impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthClient").field("id", &self.id).finish_non_exhaustive()
    }
}

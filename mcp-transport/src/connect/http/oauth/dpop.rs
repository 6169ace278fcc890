//! Proves that the client holds the key to which its tokens are bound (DPoP, RFC 9449).

use std::sync::Arc;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use mcp_core::{
    serde::{Deserialize, Deserializer, Serialize, Serializer, de},
    serde_json::{Value, json},
};
use oauth2::CsrfToken;
use reqwest::{Request, RequestBuilder, Response};
use sha2::{Digest, Sha256};

use super::{
    Result, account::Account, challenge::proof_error, discovery::Issuer, failed, record::now,
    token::quoted,
};
use crate::{connect::http::requester::Requester, outbound::origin};

const ALGORITHM: &str = "ES256";
const MAX_NONCE_BYTES: usize = 4096;
/// A first retry brings the nonce. A second is for a nonce that has expired in between.
pub(super) const MAX_NONCE_RETRIES: usize = 2;

/// The P-256 key of one login. It is stored as PKCS #8 in base64url.
#[derive(Clone)]
pub(super) struct DpopKey(Arc<KeyForms>);

struct KeyForms {
    pair: EcdsaKeyPair,
    stored: String,
    /// The header of every proof, in base64url. It holds the public key.
    header: String,
}

impl DpopKey {
    fn generate() -> Option<Self> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).ok()?;
        Self::read(BASE64.encode(pair.to_pkcs8v1().ok()?))
    }

    fn read(stored: String) -> Option<Self> {
        let pkcs8 = BASE64.decode(&stored).ok()?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pkcs8).ok()?;
        // An uncompressed point is the byte 4 and the two coordinates.
        let (x, y) = pair.public_key().as_ref().get(1..)?.split_at_checked(32)?;
        let jwk =
            json!({ "kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y) });
        let header = json!({ "typ": "dpop+jwt", "alg": ALGORITHM, "jwk": jwk });
        Some(Self(Arc::new(KeyForms { pair, stored, header: BASE64.encode(header.to_string()) })))
    }

    /// Adds a new proof for this request's method and URL (section 4.2), and `token` if there is one.
    pub fn sign(
        &self,
        request: &mut Request,
        token: Option<&str>,
        nonce: Option<&str>,
    ) -> Result<()> {
        let mut claims = json!({
            "jti": CsrfToken::new_random().into_secret(),
            "htm": request.method().as_str(),
            "htu": origin(request.url()) + request.url().path(),
            "iat": now(),
        });
        if let Some(nonce) = nonce {
            claims["nonce"] = Value::from(nonce);
        }
        if let Some(token) = token {
            claims["ath"] = BASE64.encode(Sha256::digest(token)).into();
            request.headers_mut().insert(AUTHORIZATION, sensitive(format!("DPoP {token}"))?);
        }
        let message = format!("{}.{}", self.0.header, BASE64.encode(claims.to_string()));
        let signature = self.0.pair.sign(&SystemRandom::new(), message.as_bytes());
        let signature = signature.map_err(|_| failed("a DPoP proof cannot be signed"))?;
        let proof = format!("{message}.{}", BASE64.encode(signature));
        request.headers_mut().insert("dpop", sensitive(proof)?);
        Ok(())
    }
}

impl Serialize for DpopKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.stored)
    }
}

impl<'de> Deserialize<'de> for DpopKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("not a P-256 key"))
    }
}

fn sensitive(text: String) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| failed("the token has a character that HTTP does not allow"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// Returns the nonce for the next proof. Any response can have one (sections 8.2 and 9).
pub(super) fn nonce_in(headers: &HeaderMap) -> Option<String> {
    let nonce = headers.get("dpop-nonce")?.to_str().ok()?;
    (1..=MAX_NONCE_BYTES).contains(&nonce.len()).then(|| nonce.to_owned())
}

impl Account {
    /// Returns a key for new tokens, if the program or the server requires DPoP.
    ///
    /// That the issuer offers DPoP is no reason: many do so for servers that take only `Bearer`.
    pub fn new_key(&self, issuer: &Issuer, server_requires: bool) -> Result<Option<DpopKey>> {
        if !self.settings.requires_dpop && !server_requires {
            return Ok(None);
        }
        if issuer.lists("dpop_signing_alg_values_supported", ALGORITHM) == Some(false) {
            let name = &issuer.name;
            return Err(failed(format!(
                "the issuer {name:?} does not offer DPoP with {ALGORITHM}"
            )));
        }
        DpopKey::generate().map(Some).ok_or_else(|| failed("a DPoP key cannot be generated"))
    }

    /// Sends `request` to the server with a bound token, and again if the server wants a nonce.
    ///
    /// A refused proof is an error, since a new login would not help.
    pub async fn send_with_proof(
        &self,
        requester: &Requester,
        request: RequestBuilder,
        token: &str,
        key: &DpopKey,
    ) -> Result<Response> {
        let mut nonce = self.state().server_nonce.clone();
        let mut retries = 0;
        loop {
            let Some(copy) = request.try_clone() else { return requester.send_once(request).await };
            let sign = |request: &mut Request| key.sign(request, Some(token), nonce.as_deref());
            let response = requester.send_signed(copy, sign).await?;
            // A retry uses its own response's nonce, which a concurrent call cannot replace.
            nonce = nonce_in(response.headers());
            if nonce.is_some() {
                self.state().server_nonce.clone_from(&nonce);
            }
            let Some(error) = proof_error(&response) else { return Ok(response) };
            if nonce.is_none() || retries == MAX_NONCE_RETRIES {
                let words = quoted(&error.replace(token, "…"));
                let server = origin(&self.server);
                return Err(failed(format!("{server} refuses the DPoP proof: {words}")));
            }
            retries += 1;
        }
    }
}

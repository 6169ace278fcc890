//! Verifies the ID tokens of a sign-in provider (OpenID Connect Core, section 3.1.3.7).

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcp_core::{
    Object, Runtime,
    serde_json::{self, Value},
};

use super::{
    Jwt, JwtVerifier,
    keys::algorithm,
    token::{Token, invalid},
};
use crate::{TokioRuntime, http::Rejection};

/// The token comes straight from the provider, so a generous leeway gives nothing away.
const LEEWAY: Duration = Duration::from_secs(60);

pub(in crate::http::auth) struct IdTokens {
    client_id: String,
    /// Only its keys are used. Its other checks are those of access tokens.
    verifier: JwtVerifier,
}

impl IdTokens {
    pub fn new(issuer: &str, client_id: &str, keys_url: &str) -> Result<Self, String> {
        let verifier = Jwt::new(issuer, client_id).keys_url(keys_url).into_verifier()?;
        Ok(Self { client_id: client_id.to_owned(), verifier })
    }

    /// Checks the signature, the audience and the times, and returns the claims. The caller checks
    /// `iss`, whose form depends on the provider, and `nonce`.
    pub async fn verify(&self, text: &str) -> Result<Value, Rejection> {
        let token = read(text).ok_or_else(|| {
            invalid("The token is not a JWT that is signed with RSA, ECDSA or Ed25519.")
        })?;
        let (audience, party) = (&token.claims["aud"], &token.claims["azp"]);
        let audiences = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
        let is_us = |value: &Value| *value == *self.client_id;
        let needs_party = audiences.len() > 1 || !party.is_null();
        if !audiences.iter().any(is_us) || (needs_party && !is_us(party)) {
            return Err(invalid("The token is for another client (`aud`, `azp`)."));
        }
        token.expiry(TokioRuntime::current().now(), LEEWAY)?;
        self.verifier.verify_signature(&token, None).await?;
        Ok(token.claims)
    }
}

fn read(text: &str) -> Option<Token<'_>> {
    let object = |part| serde_json::from_slice::<Object>(&BASE64.decode(part).ok()?).ok();
    let (signed, signature) = text.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let header = Value::from(object(header).filter(|header| !header.contains_key("crit"))?);
    Some(Token {
        algorithm: algorithm(header["alg"].as_str()?)?,
        key_id: header["kid"].as_str().map(String::from),
        signed,
        signature: BASE64.decode(signature).ok()?,
        claims: object(claims)?.into(),
    })
}

//! Parses a JWT, and reads its claims. Nothing here checks the signature.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jsonwebtoken::Algorithm;
use mcp_core::{
    Object,
    serde_json::{self, Value},
};

use super::{keys::algorithm, kind::non_access_marker};
use crate::http::{Rejection, auth::claims::ClaimSet};

pub(super) struct Token<'a> {
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    pub signed: &'a str,
    pub signature: Vec<u8>,
    pub claims: Value,
}

pub(in crate::http::auth) fn invalid(cause: impl Into<String>) -> Rejection {
    Rejection::Invalid(cause.into())
}

impl<'a> Token<'a> {
    /// Parses a token, and refuses it unless it claims to be a bearer access token from `issuer`.
    pub fn read(text: &'a str, issuer: &str) -> Result<Self, Rejection> {
        let object = |part| serde_json::from_slice::<Object>(&BASE64.decode(part).ok()?).ok();
        let parts = text.rsplit_once('.').and_then(|(signed, signature)| {
            let (header, claims) = signed.split_once('.')?;
            Some((signed, object(header)?, object(claims)?, BASE64.decode(signature).ok()?))
        });
        let foreign = |cause: &str| Rejection::Foreign(cause.to_owned());
        let (signed, header, claims, signature) =
            parts.ok_or_else(|| foreign("The token is not a JWT."))?;
        let (header, claims) = (Value::from(header), Value::from(claims));
        if claims["iss"] != issuer {
            return Err(foreign("The token is from another issuer (`iss`)."));
        }
        let algorithm = header["alg"].as_str().and_then(algorithm).ok_or_else(|| {
            invalid("The token is not signed with RSA, ECDSA or Ed25519 (`alg`).")
        })?;
        if !header["crit"].is_null() {
            return Err(invalid("The token needs an extension that this server lacks (`crit`)."));
        }
        ClaimSet(&claims).check_bearer()?;
        if let Some(marker) = non_access_marker(&header, &claims) {
            return Err(invalid(format!("The token is not an access token (`{marker}`).")));
        }
        let key_id = header["kid"].as_str().map(String::from);
        Ok(Self { algorithm, key_id, signed, signature, claims })
    }

    pub fn is_for(&self, audience: &str) -> bool {
        ClaimSet(&self.claims).is_for(audience)
    }

    pub fn expiry(&self, now: SystemTime, leeway: Duration) -> Result<SystemTime, Rejection> {
        ClaimSet(&self.claims).expiry(now, leeway)
    }

    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        ClaimSet(&self.claims).scopes()
    }

    pub fn caller_key(&self, issuer: &str, chosen: Option<&[String]>) -> Result<String, Rejection> {
        ClaimSet(&self.claims).caller_key(issuer, chosen)
    }
}

/// Returns the `iss` of `text`, if that is a signed JWT which has one.
pub(in crate::http::auth) fn claimed_issuer(text: &str) -> Option<String> {
    let claims: Value =
        serde_json::from_slice(&BASE64.decode(text.split('.').nth(1)?).ok()?).ok()?;
    claims["iss"].as_str().map(String::from)
}

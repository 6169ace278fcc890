//! Parses a JWT, and reads its claims. Nothing here checks the signature.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jsonwebtoken::Algorithm;
use mcp_core::{
    Object,
    serde_json::{self, Value},
};
use reqwest::Url;

use super::{keys::algorithm, kind::non_access_marker};
use crate::http::Rejection;

/// The claims in which well-known issuers name a tenant.
const TENANT_CLAIMS: [&str; 4] = ["tid", "tenant", "tenant_id", "org_id"];

pub(super) struct Token<'a> {
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    pub signed: &'a str,
    pub signature: Vec<u8>,
    pub claims: Value,
}

pub(super) fn invalid(cause: impl Into<String>) -> Rejection {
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
        if !claims["cnf"].is_null() {
            return Err(invalid("The token is bound to a key (`cnf`), so it is no bearer token."));
        }
        if let Some(marker) = non_access_marker(&header, &claims) {
            return Err(invalid(format!("The token is not an access token (`{marker}`).")));
        }
        let key_id = header["kid"].as_str().map(String::from);
        Ok(Self { algorithm, key_id, signed, signature, claims })
    }

    /// Returns true if `aud` names `audience`. In a URL, the case of the scheme and the host does
    /// not matter, and an empty path equals `/`.
    pub fn is_for(&self, audience: &str) -> bool {
        let url = |text| Url::parse(text).ok().filter(Url::is_special);
        strings(&self.claims["aud"]).any(|named| {
            named == audience || url(named).is_some_and(|named| Some(named) == url(audience))
        })
    }

    /// Returns when the token expires, or an error if it is not valid at `now`.
    pub fn expiry(&self, now: SystemTime, leeway: Duration) -> Result<SystemTime, Rejection> {
        let time = |name: &str, shift: f64| {
            self.claims[name]
                .as_f64()
                .and_then(|seconds| Duration::try_from_secs_f64((seconds + shift).max(0.0)).ok())
                .and_then(|since_epoch| UNIX_EPOCH.checked_add(since_epoch))
                .ok_or_else(|| invalid(format!("The token has no time in `{name}`.")))
        };
        if !self.claims["nbf"].is_null() && now < time("nbf", -leeway.as_secs_f64())? {
            return Err(invalid("The token is not valid yet (`nbf`)."));
        }
        let expiry = time("exp", leeway.as_secs_f64())?;
        if now < expiry { Ok(expiry) } else { Err(invalid("The token has expired (`exp`).")) }
    }

    /// Returns the scopes in `scope` and `scp`. A string is split at spaces, but list items are
    /// not.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        let scopes = ["scope", "scp"].into_iter().flat_map(|name| {
            let claim = &self.claims[name];
            strings(claim).flat_map(|text| text.split(|letter| letter == ' ' && claim.is_string()))
        });
        scopes.filter(|scope| !scope.is_empty())
    }

    /// Returns `ISSUER#NAME=VALUE&NAME=VALUE`. Servers store data under it, so it must never
    /// change.
    pub fn caller_key(&self, issuer: &str, chosen: Option<&[String]>) -> Result<String, Rejection> {
        let has = |name: &&str| !self.claims[*name].is_null();
        let subject = ["sub", "client_id"].into_iter().find(has).unwrap_or("sub");
        let names: Vec<&str> = match chosen {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => TENANT_CLAIMS.into_iter().filter(has).chain([subject]).collect(),
        };
        let pair = |name: &str| {
            let value = match &self.claims[name] {
                Value::String(text) if !text.is_empty() => escape(text),
                Value::Number(number) => number.to_string(),
                _ => return Err(invalid(format!("The token names nobody in `{name}`."))),
            };
            Ok(format!("{}={value}", escape(name)))
        };
        let pairs = names.into_iter().map(pair).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{}#{}", escape(issuer), pairs.join("&")))
    }
}

/// Returns `value` if it is a string, or its strings if it is a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('#', "%23").replace('&', "%26").replace('=', "%3D")
}

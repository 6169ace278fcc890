//! Reads a token's claims, whether they come from a JWT or from introspection.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcp_core::serde_json::Value;
use reqwest::Url;

use super::{Auth, Rejection, Verifier, check::is_url, jwt::invalid};

/// How far an issuer's clock may differ from ours by default.
pub(super) const LEEWAY: Duration = Duration::from_secs(5);
/// The claims in which well-known issuers name a tenant.
const TENANT_CLAIMS: [&str; 4] = ["tid", "tenant", "tenant_id", "org_id"];

#[derive(Clone, Copy)]
pub(super) struct ClaimSet<'a>(pub &'a Value);

impl<'a> ClaimSet<'a> {
    /// Refuses a token that is bound to a key, since the server checks no proof of that key.
    pub fn check_bearer(self) -> Result<(), Rejection> {
        if self.0["cnf"].is_null() {
            return Ok(());
        }
        Err(invalid("The token is bound to a key (`cnf`), so it is no bearer token."))
    }

    /// Returns true if `aud` names `audience`. In a URL, the case of the scheme and the host does
    /// not matter, and an empty path equals `/`.
    pub fn is_for(self, audience: &str) -> bool {
        let url = |text| Url::parse(text).ok().filter(Url::is_special);
        strings(&self.0["aud"]).any(|named| {
            named == audience || url(named).is_some_and(|named| Some(named) == url(audience))
        })
    }

    /// Returns when the token expires, or an error if it is not valid at `now`.
    pub fn expiry(self, now: SystemTime, leeway: Duration) -> Result<SystemTime, Rejection> {
        let time = |name: &str, shift: f64| {
            self.0[name]
                .as_f64()
                .and_then(|seconds| Duration::try_from_secs_f64((seconds + shift).max(0.0)).ok())
                .and_then(|since_epoch| UNIX_EPOCH.checked_add(since_epoch))
                .ok_or_else(|| invalid(format!("The token has no time in `{name}`.")))
        };
        if !self.0["nbf"].is_null() && now < time("nbf", -leeway.as_secs_f64())? {
            return Err(invalid("The token is not valid yet (`nbf`)."));
        }
        let expiry = time("exp", leeway.as_secs_f64())?;
        if now < expiry { Ok(expiry) } else { Err(invalid("The token has expired (`exp`).")) }
    }

    /// Returns the scopes in `scope` and `scp`. A string is split at spaces, but list items are
    /// not.
    pub fn scopes(self) -> impl Iterator<Item = &'a str> {
        let scopes = ["scope", "scp"].into_iter().flat_map(move |name| {
            let claim = &self.0[name];
            strings(claim).flat_map(|text| text.split(|letter| letter == ' ' && claim.is_string()))
        });
        scopes.filter(|scope| !scope.is_empty())
    }

    /// Returns `ISSUER#NAME=VALUE&NAME=VALUE`. Servers store data under it, so it must never
    /// change.
    pub fn caller_key(self, issuer: &str, chosen: Option<&[String]>) -> Result<String, Rejection> {
        let has = |name: &&str| !self.0[*name].is_null();
        let subject = ["sub", "client_id"].into_iter().find(has).unwrap_or("sub");
        let names: Vec<&str> = match chosen {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => TENANT_CLAIMS.into_iter().filter(has).chain([subject]).collect(),
        };
        let pair = |name: &str| {
            let value = match &self.0[name] {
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
pub(super) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('#', "%23").replace('&', "%26").replace('=', "%3D")
}

impl Auth {
    /// Adds the verifier of an issuer's tokens for `audience`, and names both in the metadata.
    pub(super) fn issuer_verifier(
        mut self,
        issuer: &str,
        audience: &str,
        verifier: Result<impl Verifier, String>,
    ) -> Self {
        if self.resource.is_none() && is_url(audience) {
            self = self.resource(audience);
        }
        if issuer.contains("://") {
            self = self.authorization_server(issuer);
        }
        match verifier {
            Ok(verifier) => self.verifier(verifier),
            Err(error) => Self { settings_error: self.settings_error.or(Some(error)), ..self },
        }
    }
}

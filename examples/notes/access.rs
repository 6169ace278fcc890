//! Who may call over HTTP.

use std::env::{self, VarError};

use mcp_core::Result;
use mcp_transport::http::{Auth, Jwt};

/// What the environment asks for, if anything.
pub fn from_env() -> Result<Option<Auth>> {
    let auth = variable("API_KEY")?.map(|key| Auth::new().api_key(key));
    match (variable("OAUTH_ISSUER")?, variable("OAUTH_AUDIENCE")?) {
        (Some(issuer), Some(audience)) => {
            Ok(Some(auth.unwrap_or_default().jwt(Jwt::new(issuer, audience))))
        }
        (Some(_), None) => Err("OAUTH_ISSUER needs OAUTH_AUDIENCE too: this server's URL".into()),
        (None, Some(_)) => Err("OAUTH_AUDIENCE needs OAUTH_ISSUER too: the issuer's URL".into()),
        (None, None) => Ok(auth),
    }
}

/// An empty one is most often a secret that failed to load, and must not leave the server open.
fn variable(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Ok(value) if value.trim().is_empty() => Err(format!("{name} is set, but empty").into()),
        Ok(value) => Ok(Some(value)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(format!("{name} is not UTF-8").into()),
    }
}

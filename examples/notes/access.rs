//! Who may call over HTTP.

use std::{
    env::{self, VarError},
    path::Path,
};

use mcp_core::Result;
use mcp_transport::http::{Auth, Jwt, SignIn};

const SIGN_IN: [&str; 5] =
    ["PUBLIC_URL", "SIGN_IN_ISSUER", "SIGN_IN_CLIENT_ID", "SIGN_IN_CLIENT_SECRET", "SIGN_IN_ALLOW"];

/// What the environment asks for, if anything.
pub fn from_env(database: &Path) -> Result<Option<Auth>> {
    let mut auth = sign_in(database)?;
    if let Some(key) = variable("API_KEY")? {
        auth = Some(auth.unwrap_or_default().api_key(key));
    }
    match (variable("OAUTH_ISSUER")?, variable("OAUTH_AUDIENCE")?) {
        (Some(issuer), Some(audience)) => {
            Ok(Some(auth.unwrap_or_default().jwt(Jwt::new(issuer, audience))))
        }
        (Some(_), None) => Err("OAUTH_ISSUER needs OAUTH_AUDIENCE too: this server's URL".into()),
        (None, Some(_)) => Err("OAUTH_AUDIENCE needs OAUTH_ISSUER too: the issuer's URL".into()),
        (None, None) => Ok(auth),
    }
}

fn sign_in(database: &Path) -> Result<Option<Auth>> {
    // Hosting platforms set `PUBLIC_URL` for every program, so that alone asks for nothing.
    let Some(given) = SIGN_IN[1..].iter().find(|name| env::var_os(name).is_some()) else {
        return Ok(None);
    };
    let [url, issuer, id, secret, allowed] = SIGN_IN.map(|name| -> Result<String> {
        variable(name)?.ok_or_else(|| format!("{given} needs {name} too").into())
    });
    let folder = database.with_added_extension("sign-in");
    let mut sign_in = SignIn::openid(issuer?, id?, secret?).folder(folder);
    let allowed = allowed?;
    for entry in allowed.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        sign_in = match entry.strip_prefix('@') {
            Some(domain) => sign_in.allow_domain(domain),
            None if allowed.trim() == "*" => sign_in.allow_anyone(),
            None => sign_in.allow_address(entry),
        };
    }
    Ok(Some(sign_in.at(url?)))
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

//! Who may call over HTTP, and what they may do.

#[cfg(feature = "jwt")]
mod callers;
#[cfg(feature = "jwt")]
mod introspection;
#[cfg(feature = "jwt")]
pub mod issuer;
mod keys;
mod metadata;
#[cfg(all(feature = "jwt", feature = "oauth"))]
mod provider_logins;
#[cfg(all(feature = "jwt", feature = "oauth"))]
mod provider_mock;
#[cfg(feature = "jwt")]
mod provider_tokens;
#[cfg(feature = "jwt")]
mod rotation;
mod scopes;
#[cfg(feature = "jwt")]
mod tokens;

use mcp_core::{IntoService, prelude::*};
use mcp_transport::http::{Auth, Config, Endpoint};
use serde_json::{Value, json};

use super::{client::*, fixture::*};

const CHALLENGE: &str = "www-authenticate";

#[tool]
async fn whoami(caller: &Caller) -> String {
    caller.key().unwrap_or("nobody").to_owned()
}

/// The usual server with `whoami`, as a tower service.
fn guarded(auth: Auth) -> Site {
    Site::mounted(server().tool::<whoami>(), Config::new().auth(auth))
}

impl Site {
    fn bearer(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    /// The status, and the caller's key or the refusal.
    async fn who(&self) -> String {
        self.post(&call("whoami", json!({}))).summary().await
    }
}

/// Why a server does not start.
fn start_up_error(server: impl IntoService, config: Config) -> String {
    Endpoint::new(server, config).unwrap_err().to_string()
}

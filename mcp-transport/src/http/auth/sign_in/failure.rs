//! Why a step of a sign-in failed, and the JSON that tells a client (RFC 6749, section 5.2).

use http::{StatusCode, header::WWW_AUTHENTICATE};
use mcp_core::serde_json::json;

use crate::http::{Response, respond};

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(super) enum Failure {
    /// An OAuth error code and its description. Both are fixed, so they repeat nothing that a
    /// client or a provider has sent.
    #[error("{0}: {1}")]
    Refused(&'static str, &'static str),
    /// The store or the provider has failed, which signs nobody out. The cause is for the log.
    #[error("{0}")]
    Unavailable(String),
}

pub(super) const fn invalid_request(description: &'static str) -> Failure {
    Failure::Refused("invalid_request", description)
}

pub(super) const fn invalid_client(description: &'static str) -> Failure {
    Failure::Refused("invalid_client", description)
}

pub(super) const fn invalid_grant(description: &'static str) -> Failure {
    Failure::Refused("invalid_grant", description)
}

impl Failure {
    /// Logs the failure, and returns the status, the error code and the description for the client.
    pub fn report(&self) -> (StatusCode, &'static str, &'static str) {
        match self {
            Self::Refused(code, description) => {
                tracing::debug!(code, description, "refused a step of a sign-in");
                (StatusCode::BAD_REQUEST, code, description)
            }
            Self::Unavailable(error) => {
                tracing::warn!(error, "signing in is unavailable");
                let description = "Signing in does not work right now. Try again later.";
                (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", description)
            }
        }
    }

    pub fn into_json(self) -> Response {
        let (status, code, description) = self.report();
        let body = json!({ "error": code, "error_description": description });
        let mut response = respond::json(status, body.to_string());
        if code == "invalid_client" {
            *response.status_mut() = StatusCode::UNAUTHORIZED;
            respond::add_header(&mut response, WWW_AUTHENTICATE, "Basic realm=\"mcp\"");
        }
        response
    }
}

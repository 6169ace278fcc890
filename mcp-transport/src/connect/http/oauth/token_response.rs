//! Parses a token response (RFC 6749, sections 5.1 and 5.2), allowing for issuers' deviations.

use http::{HeaderValue, StatusCode};
use mcp_core::serde_json::Value;

use super::{
    Result,
    dpop::DpopKey,
    failed,
    record::{Binding, Tokens, now},
    token::quoted,
    unavailable,
};

/// A token is renewed this long before it expires, or a tenth of its lifetime if that is less.
const MAX_SECONDS_EARLY: u64 = 30;

/// A response without a token.
pub(super) struct Refusal {
    pub message: String,
    pub refused: Refused,
}

/// What the issuer has refused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refused {
    Grant,
    Client,
    /// Something else about this request.
    Request,
    /// The response is not an OAuth error, so it may come from a firewall or a proxy.
    Unknown,
}

/// Returns `body` if it has a token. The request's `secrets` are redacted, since some issuers quote
/// them in errors.
pub(super) fn read(
    status: StatusCode,
    body: Value,
    issuer: &str,
    secrets: &[&str],
) -> Result<Result<Value, Refusal>> {
    if status.is_success() && body["access_token"].is_string() {
        return Ok(Ok(body));
    }
    let explain = |cause: &str| format!("the issuer {issuer:?} gave no token: {cause}");
    // GitHub and Slack send their errors with the status 200.
    let Some(code) = body["error"].as_str() else {
        let cause = format!(
            "its answer (HTTP {status}) is not that of OAuth: it has no `access_token` and no `error`"
        );
        return Ok(Err(Refusal { message: explain(&cause), refused: Refused::Unknown }));
    };
    let words = [code].into_iter().chain(body["error_description"].as_str());
    let words = words.collect::<Vec<_>>().join(": ");
    let secrets = secrets.iter().filter(|secret| !secret.is_empty());
    let message =
        explain(&quoted(&secrets.fold(words, |words, secret| words.replace(secret, "…"))));
    let refused = match code {
        "temporarily_unavailable" | "server_error" | "slow_down" => {
            return Err(unavailable(message));
        }
        "invalid_client" => Refused::Client,
        "invalid_grant" | "invalid_scope" | "unauthorized_client" | "unsupported_grant_type" => {
            Refused::Grant
        }
        // What some issuers say in place of `invalid_grant`.
        "access_denied"
        | "invalid_token"
        | "expired_token"
        | "bad_refresh_token"
        | "invalid_refresh_token" => Refused::Grant,
        _ => Refused::Request,
    };
    Ok(Err(Refusal { message, refused }))
}

/// Reads the tokens. Only the access token must be valid, so as not to waste the user's consent.
/// `key` is the one that signed the request's DPoP proof.
pub(super) fn tokens(body: &Value, key: Option<DpopKey>) -> Result<Tokens> {
    let text = |member: &str| body[member].as_str().filter(|text| !text.is_empty());
    let kind = text("token_type").unwrap_or("Bearer").trim();
    let is_bound = key.is_some() && kind.eq_ignore_ascii_case("DPoP");
    let is_known = is_bound || kind.eq_ignore_ascii_case("Bearer");
    let access = text("access_token").filter(|it| is_known && HeaderValue::from_str(it).is_ok());
    let access = access.ok_or_else(|| {
        let scheme = if key.is_some() { "DPoP" } else { "Bearer" };
        failed(format!("the issuer's token is not one that can be sent as `{scheme}`"))
    })?;
    let renew_at = |life: u64| now().saturating_add(life - MAX_SECONDS_EARLY.min(life / 10));
    Ok(Tokens {
        access: access.to_owned(),
        refresh: text("refresh_token").map(String::from),
        renew_at: seconds(&body["expires_in"]).map(renew_at),
        dpop: key.map(|key| Binding { key, binds_access_token: is_bound }),
    })
}

/// Reads a positive number of seconds, which may have a fraction or be in a string.
pub(super) fn seconds(value: &Value) -> Option<u64> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    Some(seconds as u64).filter(|seconds| *seconds > 0)
}

//! Tells an access token from the other JWTs that an issuer signs with the same keys.

use mcp_core::serde_json::Value;

/// The claims in which Keycloak, Cognito and others name a token's kind.
const KIND_CLAIMS: [&str; 6] =
    ["typ", "token_use", "token_usage", "token_type", "tokenName", "type"];
const ACCESS_KINDS: [&str; 4] = ["at+jwt", "bearer", "access", "access_token"];
const OTHER_KINDS: [&str; 7] =
    ["id", "id_token", "refresh", "refresh_token", "offline", "logout", "logout_token"];
/// Only an ID token has the first three claims (OpenID Connect Core, section 3.3.2.11, and FAPI).
/// Only a logout token or another security event has `events` (RFC 8417).
const NON_ACCESS_CLAIMS: [&str; 4] = ["at_hash", "c_hash", "s_hash", "events"];

/// Returns the header parameter or claim, if any, which shows that this is not an access token.
pub(in crate::http::auth) fn non_access_marker(
    header: &Value,
    claims: &Value,
) -> Option<&'static str> {
    // RFC 7515 lets a `typ` leave out `application/`, and RFC 9068 defines `at+jwt`.
    let media_type = kind(&header["typ"]).unwrap_or_default();
    let media_type = media_type.strip_prefix("application/").unwrap_or(&media_type);
    let says_access = ACCESS_KINDS.contains(&media_type) || claims_access(claims);
    if !["", "jwt", "jose"].contains(&media_type) && !ACCESS_KINDS.contains(&media_type) {
        return Some("typ");
    }
    // An ID token repeats its request's nonce. Some access tokens do too, but they have scopes.
    let has_scopes = !claims["scope"].is_null() || !claims["scp"].is_null();
    let nonce = (!says_access && !has_scopes).then_some("nonce");
    let named = KIND_CLAIMS.into_iter().find(|name| is_among(&claims[*name], &OTHER_KINDS));
    named.or(NON_ACCESS_CLAIMS.into_iter().chain(nonce).find(|name| !claims[*name].is_null()))
}

/// Returns true if a claim calls the token an access token or a bearer token.
pub(in crate::http::auth) fn claims_access(claims: &Value) -> bool {
    KIND_CLAIMS.iter().any(|name| is_among(&claims[*name], &ACCESS_KINDS))
}

fn kind(value: &Value) -> Option<String> {
    value.as_str().map(str::to_ascii_lowercase)
}

fn is_among(value: &Value, kinds: &[&str]) -> bool {
    kind(value).is_some_and(|kind| kinds.contains(&&*kind))
}

//! Finds out who a user is, from an ID token and the provider's UserInfo endpoint.

use http::StatusCode;
use mcp_core::{Object, serde_json::Value};

use super::{
    Kind, Provider, ProviderTokens, connection::Connection, github, is_tenant_id, refused,
};
use crate::http::{
    Rejection,
    auth::sign_in::{
        User,
        failure::{Failure, Result},
    },
};

/// The claims that are about an ID token itself, and not about the user.
const TOKEN_CLAIMS: [&str; 9] =
    ["aud", "azp", "exp", "iat", "nbf", "jti", "nonce", "at_hash", "c_hash"];

#[derive(Clone, Copy)]
pub(super) enum Expected<'a> {
    /// A new sign-in, whose request had this nonce.
    Nonce(&'a str),
    /// A refresh, which must be about the same user (OpenID Connect Core, section 12.2).
    User(&'a User),
}

impl Provider {
    /// Returns true if a later [`confirm`](Self::confirm) can notice that the user was removed.
    pub async fn can_confirm(&self, tokens: &ProviderTokens) -> Result<bool> {
        Ok(tokens.refresh.is_some()
            || (tokens.renew_at.is_none() && self.connection().await?.user_info.is_some()))
    }

    /// Returns what the provider now says about `user`, as far as it can be asked.
    pub async fn confirm(
        &self,
        tokens: &ProviderTokens,
        id_token: Option<&str>,
        user: &User,
    ) -> Result<User> {
        let can_ask = self.connection().await?.user_info.is_some() && !tokens.is_due();
        if id_token.is_none() && !can_ask {
            return Ok(user.clone());
        }
        let current = self.identify(tokens, id_token, Expected::User(user)).await?;
        if current.key != user.key {
            return Err(refused("a refresh names another user"));
        }
        Ok(current)
    }

    pub(super) async fn identify(
        &self,
        tokens: &ProviderTokens,
        id_token: Option<&str>,
        expected: Expected<'_>,
    ) -> Result<User> {
        let connection = self.connection().await?;
        if let (Kind::GitHub, Some(api)) = (&self.settings.kind, &connection.user_info) {
            return github::user(api, &tokens.access, &self.issuer, &self.organizations).await;
        }
        let verified = self.id_claims(&connection, id_token, expected).await?;
        let is_identified = verified.is_some();
        let id_claims = match (verified, expected) {
            (Some(claims), _) => claims,
            (None, Expected::User(user)) => user.id_claims.clone(),
            (None, Expected::Nonce(_)) => Object::new(),
        };
        let subject_claim = &connection.endpoints.subject_claim;
        let mut claims = id_claims.clone();
        // Many providers put the address only into UserInfo.
        let is_complete = is_identified && claims.contains_key("email_verified");
        if let Some(remote) = connection.user_info.as_ref().filter(|_| !is_complete) {
            let answer = remote.get("", &tokens.access).await?;
            let is_refusal =
                [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&answer.status);
            match answer.body {
                Value::Object(info) if answer.status.is_success() => {
                    let known = subject(&claims, "sub");
                    if known.is_some() && known != subject(&info, "sub") {
                        return Err(refused("UserInfo is about another user than the ID token"));
                    }
                    // An address and its verification must come from the same source.
                    if info.contains_key("email") || info.contains_key("email_verified") {
                        claims.retain(|name, _| name != "email" && name != "email_verified");
                    }
                    claims.extend(info);
                }
                // An access token for another API does not open UserInfo.
                _ if is_refusal && is_identified => {}
                _ if is_refusal => return Err(refused("UserInfo does not take the token")),
                _ => return Err(remote.failed(&format!("HTTP {} with no user", answer.status))),
            }
        }
        let subject = subject(&claims, subject_claim)
            .ok_or_else(|| refused(format!("the user has no `{subject_claim}`")))?;
        let issuer = id_claims.get("iss").and_then(Value::as_str).unwrap_or(&self.issuer);
        let emails = Vec::from_iter(self.verified_email(&claims));
        let user = User::new(issuer, &subject, claims, emails);
        Ok(User { id_claims, ..user })
    }

    /// Verifies the ID token, and returns its claims. Only a refresh may lack one.
    async fn id_claims(
        &self,
        connection: &Connection,
        id_token: Option<&str>,
        expected: Expected<'_>,
    ) -> Result<Option<Object>> {
        let (Some(verifier), Some((issuer, _))) =
            (&connection.id_tokens, &connection.endpoints.id_tokens)
        else {
            return Ok(None);
        };
        let token = match (id_token, expected) {
            (Some(token), _) => token,
            (None, Expected::User(_)) => return Ok(None),
            (None, Expected::Nonce(_)) => return Err(refused("there is no ID token")),
        };
        let claims = verifier.verify(token).await.map_err(|rejection| match rejection {
            Rejection::Unavailable(cause) => Failure::Unavailable(cause),
            other => refused(format!("the ID token is invalid: {other}")),
        })?;
        if matches!(expected, Expected::Nonce(nonce) if claims["nonce"] != nonce) {
            return Err(refused("the ID token is for another sign-in (`nonce`)"));
        }
        // Without it, nothing would tie UserInfo to this token.
        if !claims["sub"].is_string() {
            return Err(refused("the ID token has no `sub`"));
        }
        let issuer = self.issuer_of(&claims, issuer);
        let issuer =
            issuer.ok_or_else(|| refused("the ID token is from another issuer (`iss`)"))?;
        let mut claims = claims.as_object().cloned().unwrap_or_default();
        claims.retain(|name, _| !TOKEN_CLAIMS.contains(&name.as_str()));
        claims.insert("iss".to_owned(), issuer.into());
        Ok(Some(claims))
    }

    /// Returns the issuer of an ID token in its usual spelling, if that is the provider.
    fn issuer_of(&self, claims: &Value, configured: &str) -> Option<String> {
        let named = claims["iss"].as_str()?;
        let issuer = match &self.settings.kind {
            // All tenants share their keys, so the issuer must be that of the token's own tenant.
            Kind::Entra(tenant) => {
                let id = claims["tid"].as_str().filter(|id| is_tenant_id(id))?;
                let is_ours = id == tenant || !is_tenant_id(tenant);
                is_ours.then(|| format!("{}/{id}/v2.0", self.settings.url))?
            }
            // Google sometimes leaves out the scheme.
            Kind::Google if configured.split_once("://")?.1 == named => {
                return Some(configured.into());
            }
            _ => configured.to_owned(),
        };
        (issuer == named).then_some(issuer)
    }

    fn verified_email(&self, claims: &Object) -> Option<String> {
        // Cognito writes the boolean as a string. At Entra ID, a tenant can claim any address.
        let is_verified =
            claims.get("email_verified").is_some_and(|it| *it == true || *it == "true")
                && !matches!(self.settings.kind, Kind::Entra(_));
        claims.get("email")?.as_str().filter(|_| is_verified).map(String::from)
    }
}

pub(super) fn subject(claims: &Object, name: &str) -> Option<String> {
    match claims.get(name)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

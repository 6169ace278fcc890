//! The token endpoint, and revocation (RFC 7009).

use std::sync::Arc;

use http::{StatusCode, request::Parts};
use mcp_core::serde_json::json;

use super::{
    AuthorizationServer, User,
    failure::{Failure, Result, invalid_grant, invalid_request},
    form::Form,
    grant::{AccessToken, ENDED, Grant},
    now,
    seal::{Purpose, digest},
};
use crate::http::{Response, respond};

/// A refresh leaves the last access tokens valid, since requests with them may be under way.
const MAX_ACCESS_TOKENS: usize = 4;

const OTHER_CLIENT: Failure = invalid_grant("This was issued to another client.");
const REUSED: Failure =
    invalid_grant("This has been used before, so the sign-in has ended. Sign in again.");

impl AuthorizationServer {
    pub(super) async fn token(self: &Arc<Self>, head: &Parts, form: &Form) -> Result<Response> {
        let is_code = match form.get("grant_type") {
            Some("authorization_code") => true,
            Some("refresh_token") => false,
            Some(_) => {
                let description = "The grant_type must be authorization_code or refresh_token.";
                return Err(Failure::Refused("unsupported_grant_type", description));
            }
            None => return Err(invalid_request("The request has no grant_type.")),
        };
        let client = self.authenticate(head, form)?;
        self.check_resources(form)?;
        let (parameter, purpose) = if is_code {
            ("code", Purpose::Code)
        } else {
            ("refresh_token", Purpose::RefreshToken)
        };
        let presented = form.get(parameter);
        let presented =
            presented.ok_or(invalid_request("The code or refresh_token is missing."))?;
        let id: Option<String> = self.keys.open(purpose, presented);
        let id = id.ok_or(invalid_grant("This server did not issue this."))?;
        let grant = self.records.grant(&id).await?;
        if grant.client != client {
            return Err(OTHER_CLIENT);
        }
        let user = grant.user.key().to_owned();
        let outcome = if is_code {
            self.redeem(&id, grant, presented, form).await
        } else {
            self.refresh(&id, grant, presented, form).await
        };
        // One of the two who used it is a thief, and nothing says which (RFC 9700, section 4.14.2).
        if outcome.as_ref().err() == Some(&REUSED) {
            tracing::warn!(user, parameter, "a sign-in ends, because a secret was used twice");
            self.records.end_grant(&id).await?;
        }
        outcome
    }

    async fn redeem(&self, id: &str, grant: Grant, code: &str, form: &Form) -> Result<Response> {
        let verifier = form.get("code_verifier").filter(|it| (43..=128).contains(&it.len()));
        if digest(code) != grant.code.digest
            || verifier.is_none_or(|verifier| digest(verifier) != grant.code.challenge)
        {
            return Err(invalid_grant("The code_verifier is wrong or missing."));
        }
        // OAuth 2.1 has dropped this parameter, but it must match where a client sends it.
        if form.get("redirect_uri").is_some_and(|uri| uri != grant.code.redirect_uri) {
            return Err(invalid_grant("The redirect_uri is not that of the authorization."));
        }
        if grant.refresh_token.is_none() && grant.code.expires_at <= now() {
            return Err(invalid_grant("The code has expired."));
        }
        self.issue(id, None, &grant.user, grant.scopes, grant.ends_at).await
    }

    /// The provider and the rules are asked first, and the token is spent last. So after an outage
    /// or a crash on the way, the client's token still works.
    async fn refresh(
        self: &Arc<Self>,
        id: &str,
        grant: Grant,
        token: &str,
        form: &Form,
    ) -> Result<Response> {
        let spent = Some(digest(token));
        if grant.refresh_token != spent {
            return Err(REUSED);
        }
        let mut scopes = grant.scopes.clone();
        if let Some(requested) = form.get("scope") {
            let is_new = |it| self.scopes.is_offered(it) && !scopes.iter().any(|has| has == it);
            if requested.split(' ').any(is_new) {
                let description = "A refresh cannot add a scope. Ask the user for it.";
                return Err(Failure::Refused("invalid_scope", description));
            }
            let wanted = self.scopes.for_consent(Some(requested));
            scopes.retain(|scope| wanted.contains(scope));
        }
        let user = match self.confirm_user(id, &grant).await {
            Err(refused @ Failure::Refused(..)) => {
                self.records.end_grant(id).await?;
                return Err(refused);
            }
            user => user?,
        };
        self.issue(id, spent, &user, scopes, grant.ends_at).await
    }

    async fn confirm_user(self: &Arc<Self>, id: &str, grant: &Grant) -> Result<User> {
        let (tokens, id_token) = match grant.provider.refresh {
            Some(_) => self.renew(id, grant.renewals).await?,
            None => (grant.provider.clone(), None),
        };
        let user = self.provider.confirm(&tokens, id_token.as_deref(), &grant.user).await?;
        self.rules.admit(&user).await?;
        Ok(user)
    }

    /// Issues a pair of tokens in one write, if the grant's refresh token is still `spent`.
    async fn issue(
        &self,
        id: &str,
        spent: Option<String>,
        user: &User,
        scopes: Vec<String>,
        ends_at: u64,
    ) -> Result<Response> {
        let scopes = self.scopes.permitted(user, scopes);
        let access = self.keys.seal(Purpose::AccessToken, &id)?;
        let refresh = self.keys.seal(Purpose::RefreshToken, &id)?;
        let issued_at = now();
        let expires_at = issued_at.saturating_add(self.token_time.as_secs()).min(ends_at);
        let rotate = |grant: &mut Grant| {
            if grant.refresh_token != spent {
                // The official TypeScript client refreshes once for each of its parallel calls.
                let overtaken = "another refresh with this token was under way";
                return Err(if spent.is_some() {
                    Failure::Unavailable(overtaken.into())
                } else {
                    REUSED
                });
            }
            grant.refresh_token = Some(digest(&refresh));
            grant.user = user.clone();
            let tokens = &mut grant.access_tokens;
            tokens.insert(
                0,
                AccessToken { digest: digest(&access), scopes: scopes.clone(), expires_at },
            );
            tokens.truncate(MAX_ACCESS_TOKENS);
            Ok(())
        };
        self.records.change_grant(id, rotate).await?;
        let tokens = json!({
            "access_token": access,
            "token_type": "Bearer",
            "expires_in": expires_at.saturating_sub(issued_at),
            "refresh_token": refresh,
            // It is there even if it is empty, or the client would assume that it got all it asked for.
            "scope": scopes.join(" "),
        });
        Ok(respond::json(StatusCode::OK, tokens.to_string()))
    }

    /// A refresh token takes its whole family with it. An unknown token is no error.
    pub(super) async fn revoke(&self, head: &Parts, form: &Form) -> Result<Response> {
        let client = self.authenticate(head, form)?;
        let token = form.get("token").ok_or(invalid_request("The request has no token."))?;
        let revoke = async {
            let family: Option<String> = self.keys.open(Purpose::RefreshToken, token);
            let id = family.clone().or_else(|| self.keys.open(Purpose::AccessToken, token));
            let id = id.ok_or(ENDED)?;
            if self.records.grant(&id).await?.client != client {
                return Err(OTHER_CLIENT);
            }
            if family.is_some() {
                return self.records.end_grant(&id).await;
            }
            let revoked = digest(token);
            let remove = |grant: &mut Grant| {
                grant.access_tokens.retain(|token| token.digest != revoked);
                Ok(())
            };
            self.records.change_grant(&id, remove).await
        };
        match revoke.await {
            Err(failure) if failure != ENDED => Err(failure),
            _ => Ok(respond::json(StatusCode::OK, "{}")),
        }
    }
}

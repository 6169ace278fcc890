//! Finds out whose credentials a request has.

use ctutils::CtEq;
use http::{HeaderName, StatusCode, Uri, header::AUTHORIZATION, request::Parts};
use mcp_core::{Caller, Runtime, engine::check_scope};
use sha2::{Digest, Sha256};

use super::{Auth, Challenger, Credentials, Rejection};
use crate::{
    TokioRuntime,
    http::{access::is_loopback_name, respond::Refusal},
};

pub(super) fn digest(key: &[u8]) -> [u8; 32] {
    Sha256::digest(key).into()
}

/// Whether it is one that can name a resource or an issuer, and stand in a challenge.
pub(super) fn is_url(text: &str) -> bool {
    !text.contains(['#', '?', '"', '\\'])
        && text.parse().is_ok_and(|url: Uri| matches!(url.scheme_str(), Some("http" | "https")))
}

impl Auth {
    pub(in crate::http) fn check_settings(&self) -> Result<(), String> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        if self.keys.is_empty() && self.verifiers.is_empty() && !self.trusts_layers {
            return Err("`Auth` has neither a key nor a verifier, so nobody could call".to_owned());
        }
        if let Some(name) =
            self.key_header.as_ref().filter(|name| HeaderName::try_from(*name).is_err())
        {
            return Err(format!("{name:?} is not the name of a header, such as \"X-API-Key\""));
        }
        if let Some(url) = self.resource.iter().chain(&self.issuers).find(|url| !is_url(url)) {
            return Err(format!("{url:?} is not a URL such as \"https://example.com/path\""));
        }
        let is_secure = |url: Uri| {
            url.scheme_str() == Some("https") || url.host().is_some_and(is_loopback_name)
        };
        if let Some(url) = self.issuers.iter().find(|url| !url.parse().is_ok_and(is_secure)) {
            return Err(format!("the issuer {url} needs https, since it is not on loopback"));
        }
        let implied = self.implied.iter().flat_map(|(broad, narrow)| narrow.iter().chain([broad]));
        self.scopes.iter().chain(implied).try_for_each(|scope| check_scope(scope))
    }

    pub(in crate::http) async fn authorize(
        &self,
        head: &Parts,
        challenger: &Challenger<'_>,
    ) -> Result<Caller, Refusal> {
        let refuse = |status, error, message: &str| {
            Refusal::new(status, message).with_challenge(challenger.challenge(error, &[]))
        };
        if head.headers.get_all(AUTHORIZATION).iter().nth(1).is_some() {
            return Err(refuse(
                StatusCode::BAD_REQUEST,
                Some("invalid_request"),
                "`Authorization` is given twice.",
            ));
        }
        let caller = match self.identify(head).await {
            Some(Ok(caller))
                if caller.expiry().is_none_or(|time| TokioRuntime::current().now() < time) =>
            {
                self.widen(caller)
            }
            Some(Ok(_)) => {
                return Err(refuse(
                    StatusCode::UNAUTHORIZED,
                    Some("invalid_token"),
                    "The credentials have expired.",
                ));
            }
            Some(Err(Rejection::Invalid(cause) | Rejection::Foreign(cause))) => {
                return Err(refuse(StatusCode::UNAUTHORIZED, Some("invalid_token"), &cause));
            }
            Some(Err(Rejection::Unavailable(error))) => {
                tracing::warn!(error, "cannot check a token");
                return Err(Refusal::busy(
                    "Credentials cannot be checked right now. Try again later.",
                ));
            }
            None => {
                let other = self
                    .key_header
                    .as_ref()
                    .map(|name| format!(", or a key in `{name}`"))
                    .unwrap_or_default();
                return Err(refuse(
                    StatusCode::UNAUTHORIZED,
                    None,
                    &format!(
                        "This server needs credentials. Send `Authorization: Bearer TOKEN`{other}."
                    ),
                ));
            }
        };
        if self.scopes.iter().all(|scope| caller.was_granted(scope)) {
            return Ok(caller);
        }
        Err(challenger.lacking(&self.scopes.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// `None` if the request has no credentials.
    async fn identify(&self, head: &Parts) -> Option<Result<Caller, Rejection>> {
        if let Some(caller) = head
            .extensions
            .get::<Caller>()
            .filter(|caller| self.trusts_layers && caller.key().is_some())
        {
            return Some(Ok(caller.clone()));
        }
        let bearer = head
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.as_bytes().split_at_checked(7))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        let named = self.key_header.as_ref().and_then(|name| head.headers.get(name));
        let [bearer, named] = [bearer.map(|(_, token)| token), named.map(|key| key.as_bytes())]
            .map(|given| given.map(<[u8]>::trim_ascii).filter(|given| !given.is_empty()));
        bearer.or(named)?;
        if let Some(caller) =
            [bearer, named].into_iter().flatten().find_map(|key| self.owner_of(key))
        {
            return Some(Ok(caller.clone()));
        }
        let mut rejection = Rejection::Foreign("The credentials are not valid.".to_owned());
        if let Some(token) = bearer.and_then(|token| str::from_utf8(token).ok()) {
            let credentials = Credentials::new(token, head);
            for verifier in &self.verifiers {
                match (verifier.verify(&credentials).await, &rejection) {
                    (Ok(caller), _) => return Some(Ok(caller)),
                    (Err(_), Rejection::Unavailable(_))
                    | (Err(Rejection::Foreign(_)), Rejection::Invalid(_)) => {}
                    (Err(latest), _) => rejection = latest,
                }
            }
        }
        Some(Err(rejection))
    }

    /// It compares with all keys, and in constant time.
    fn owner_of(&self, key: &[u8]) -> Option<&Caller> {
        let given = (!self.keys.is_empty()).then(|| digest(key))?;
        self.keys.iter().fold(None, |found, (known, caller)| {
            if known.ct_eq(&given).to_bool() { Some(caller) } else { found }
        })
    }

    /// Adds the scopes that the caller's own imply, and those that these imply.
    fn widen(&self, mut caller: Caller) -> Caller {
        while let Some((_, narrow)) = self.implied.iter().find(|(broad, narrow)| {
            caller.was_granted(broad) && !narrow.iter().all(|scope| caller.was_granted(scope))
        }) {
            caller = caller.with_scopes(narrow);
        }
        caller
    }
}

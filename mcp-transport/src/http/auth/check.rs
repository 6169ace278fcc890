//! Validates the settings of [`Auth`], and identifies the caller of each request.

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

/// Returns true if `text` is a URL that can name a resource or an issuer inside a challenge.
pub(super) fn is_url(text: &str) -> bool {
    !text.contains(['#', '?', '"', '\\'])
        && text.parse().is_ok_and(|url: Uri| matches!(url.scheme_str(), Some("http" | "https")))
}

fn non_blank(value: &[u8]) -> Option<&[u8]> {
    Some(value.trim_ascii()).filter(|value| !value.is_empty())
}

impl Auth {
    pub(in crate::http) fn check_settings(&self) -> Result<(), String> {
        if let Some(error) = &self.settings_error {
            return Err(error.clone());
        }
        if self.keys.is_empty() && self.verifiers.is_empty() && !self.trusts_layers {
            return Err("`Auth` has neither a key nor a verifier, so nobody could call".to_owned());
        }
        if let Some(name) = &self.key_header
            && HeaderName::try_from(name).is_err()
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
        let invalid_token =
            |message: &str| refuse(StatusCode::UNAUTHORIZED, Some("invalid_token"), message);
        if head.headers.get_all(AUTHORIZATION).iter().nth(1).is_some() {
            let message = "`Authorization` is given twice.";
            return Err(refuse(StatusCode::BAD_REQUEST, Some("invalid_request"), message));
        }
        let Some(identified) = self.identify(head).await else {
            let other = self.key_header.as_ref().map(|name| format!(", or a key in `{name}`"));
            let other = other.unwrap_or_default();
            let message = format!(
                "This server needs credentials. Send `Authorization: Bearer TOKEN`{other}."
            );
            return Err(refuse(StatusCode::UNAUTHORIZED, None, &message));
        };
        let caller = identified.map_err(|rejection| match rejection {
            Rejection::Invalid(cause) | Rejection::Foreign(cause) => invalid_token(&cause),
            Rejection::Unavailable(error) => {
                tracing::warn!(error, "cannot check a token");
                Refusal::busy("Credentials cannot be checked right now. Try again later.")
            }
        })?;
        if caller.expiry().is_some_and(|expiry| expiry <= TokioRuntime::current().now()) {
            return Err(invalid_token("The credentials have expired."));
        }
        let caller = self.with_implied_scopes(caller);
        if self.scopes.iter().all(|scope| caller.was_granted(scope)) {
            return Ok(caller);
        }
        Err(challenger
            .insufficient_scope(&self.scopes.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Returns the caller that the credentials belong to, or `None` if the request has none.
    async fn identify(&self, head: &Parts) -> Option<Result<Caller, Rejection>> {
        if self.trusts_layers
            && let Some(caller) = head.extensions.get::<Caller>()
            && caller.key().is_some()
        {
            return Some(Ok(caller.clone()));
        }
        let bearer = head.headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.as_bytes().split_at_checked("Bearer ".len())?;
            non_blank(token).filter(|_| scheme.eq_ignore_ascii_case(b"Bearer "))
        });
        let header_key =
            self.key_header.as_ref().and_then(|name| non_blank(head.headers.get(name)?.as_bytes()));
        if bearer.is_none() && header_key.is_none() {
            return None;
        }
        if let Some(caller) = bearer.iter().chain(&header_key).find_map(|key| self.owner_of(key)) {
            return Some(Ok(caller.clone()));
        }
        // Among several rejections, `Unavailable` outranks `Invalid`, which outranks `Foreign`.
        let mut rejection = Rejection::Foreign("The credentials are not valid.".to_owned());
        if let Some(token) = bearer.and_then(|token| str::from_utf8(token).ok()) {
            let credentials = Credentials::new(token, head);
            // Another verifier might send the server's own token to an issuer.
            #[cfg(feature = "sign-in")]
            if let Some(own) = self.authorization_server.as_ref().filter(|it| it.has_issued(token))
            {
                return Some(super::Verifier::verify(&**own, &credentials).await);
            }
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

    /// Returns the caller that has this API key. It compares all keys, in constant time.
    fn owner_of(&self, key: &[u8]) -> Option<&Caller> {
        let given = (!self.keys.is_empty()).then(|| digest(key))?;
        self.keys.iter().fold(None, |found, (known, caller)| {
            if known.ct_eq(&given).to_bool() { Some(caller) } else { found }
        })
    }

    /// Adds every scope that the caller's scopes imply, directly or indirectly.
    fn with_implied_scopes(&self, mut caller: Caller) -> Caller {
        while let Some((_, narrow)) = self.implied.iter().find(|(broad, narrow)| {
            caller.was_granted(broad) && !narrow.iter().all(|scope| caller.was_granted(scope))
        }) {
            caller = caller.with_scopes(narrow);
        }
        caller
    }
}

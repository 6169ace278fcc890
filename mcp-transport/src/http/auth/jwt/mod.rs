//! Checks JSON Web Tokens.

#[cfg(feature = "sign-in")]
pub(super) mod id_token;
mod key_encoding;
mod keys;
mod kind;
mod provider;
mod rotation;
mod token;

use std::{fmt, sync::Arc, time::Duration};

use mcp_core::{Caller, Runtime, async_trait, serde_json};

use self::{
    keys::KeySet,
    provider::Provider,
    rotation::{KeyFetcher, Location},
    token::Token,
};
pub(super) use self::{
    kind::{claims_access, non_access_marker},
    token::{claimed_issuer, invalid},
};
use super::{Auth, Credentials, Rejection, Verifier, claims::LEEWAY};
use crate::{TokioRuntime, issuer::secure_url};

/// Describes the JWTs that one issuer makes for this server. It needs the feature `jwt`.
///
/// ```
/// use mcp_transport::http::{Auth, Jwt};
///
/// let auth = Auth::new().jwt(Jwt::new("https://login.example.com", "https://mcp.example.com/mcp"));
/// ```
///
/// A token needs the issuer in `iss`, the audience in `aud`, an `exp`, and a signature by one of
/// the issuer's RSA, ECDSA or Ed25519 keys. Its `scope` or `scp` gives the caller's scopes, and
/// handlers read the rest as [`Claims`](mcp_core::Claims). An ID, refresh or logout token is refused.
/// [`entra_id`](Self::entra_id) and [`cognito`](Self::cognito) have those providers' rules.
///
/// By default the keys are found through the issuer's metadata when the first token arrives. They
/// are fetched again after five minutes, and for an unknown key at most every ten seconds.
#[derive(Clone)]
#[must_use]
pub struct Jwt {
    issuer: String,
    audience: String,
    keys: KeySource,
    leeway: Duration,
    identity: Option<Vec<String>>,
    provider: Provider,
    api_identifier: Option<String>,
}

#[derive(Clone)]
enum KeySource {
    Metadata,
    Url(String),
    Inline(String),
}

impl Jwt {
    /// Accepts tokens from `issuer`, written exactly as in their `iss`. The `audience` is usually
    /// the URL at which clients reach this server.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            audience: audience.into(),
            keys: KeySource::Metadata,
            leeway: LEEWAY,
            identity: None,
            provider: Provider::Standard,
            api_identifier: None,
        }
    }

    /// Fetches the keys from this URL, for an issuer that has no metadata.
    pub fn keys_url(self, url: impl Into<String>) -> Self {
        Self { keys: KeySource::Url(url.into()), ..self }
    }

    /// Uses the keys of this JWK Set, `{"keys":[…]}`, and fetches none.
    pub fn keys(self, json: impl Into<String>) -> Self {
        Self { keys: KeySource::Inline(json.into()), ..self }
    }

    /// Sets how far the issuer's clock may differ from ours. Default: 5 s.
    pub fn leeway(self, leeway: Duration) -> Self {
        Self { leeway, ..self }
    }

    /// Sets the claims that identify a caller, such as `["workspace", "sub"]`. Each is required.
    ///
    /// By default these are whichever of `tid`, `tenant`, `tenant_id` and `org_id` a token has, and
    /// then `sub`, or else `client_id`. The caller's key consists of the issuer and these claims:
    /// `https://login.example.com#tid=acme&sub=ada`.
    pub fn identity_claims(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { identity: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    fn into_verifier(self) -> Result<JwtVerifier, String> {
        if self.issuer.trim().is_empty() || self.audience.trim().is_empty() {
            return Err("a `Jwt` needs an issuer and an audience, and one is empty".to_owned());
        }
        if self.identity.as_ref().is_some_and(Vec::is_empty) {
            return Err("`identity_claims` is empty, so all callers would be one".to_owned());
        }
        self.check_provider()?;
        let keys = match &self.keys {
            KeySource::Metadata => {
                secure_url(&self.issuer).map_err(|cause| format!("the issuer {cause}"))?;
                Keys::Fetched(KeyFetcher::new(Location::Issuer(self.issuer.clone())))
            }
            KeySource::Url(url) => Keys::Fetched(KeyFetcher::new(Location::Keys(secure_url(url)?))),
            KeySource::Inline(json) => {
                let set =
                    serde_json::from_str(json).map_err(|_| "the key set is not a JSON object")?;
                let set = KeySet::read(&set)?;
                if set.is_empty() {
                    let cause = "the key set has no RSA, ECDSA or Ed25519 key for signatures";
                    return Err([cause.to_owned()]
                        .into_iter()
                        .chain(set.faults())
                        .collect::<Vec<_>>()
                        .join("; "));
                }
                Keys::Fixed(Arc::new(set))
            }
        };
        Ok(JwtVerifier { settings: self, keys })
    }
}

impl fmt::Debug for Jwt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jwt")
            .field("issuer", &self.issuer)
            .field("audience", &self.audience)
            .finish_non_exhaustive()
    }
}

impl Auth {
    /// Accepts the tokens that `jwt` describes. Call it again for another issuer.
    ///
    /// If the issuer is a URL, it becomes an [`authorization_server`](Self::authorization_server).
    /// If the audience is a URL, it becomes the [`resource`](Self::resource), unless that is set.
    pub fn jwt(mut self, jwt: Jwt) -> Self {
        if self.scope_prefix.is_none() {
            self.scope_prefix = jwt.scope_prefix().map(|prefix| (jwt.issuer.clone(), prefix));
        }
        self.issuer_verifier(&jwt.issuer, &jwt.audience, jwt.clone().into_verifier())
    }
}

struct JwtVerifier {
    settings: Jwt,
    keys: Keys,
}

enum Keys {
    Fixed(Arc<KeySet>),
    Fetched(Arc<KeyFetcher>),
}

#[async_trait]
impl Verifier for JwtVerifier {
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let text = credentials.token();
        let Jwt { issuer, leeway, identity, .. } = &self.settings;
        let now = TokioRuntime::current().now();
        let fresh = match &self.keys {
            Keys::Fixed(keys) => Some(keys.clone()),
            Keys::Fetched(fetcher) => fetcher.fresh(),
        };
        let cached = fresh.as_ref().and_then(|keys| keys.cached_caller(text));
        if let Some(caller) = cached.filter(|caller| Some(now) < caller.expiry()) {
            return Ok(caller);
        }

        // The claims are checked first, so that a token with wrong claims causes no fetch.
        let token = self.settings.read(text)?;
        let caller = Caller::new(token.caller_key(issuer, identity.as_deref())?)
            .with_expiry(token.expiry(now, *leeway)?)
            .with_scopes(self.settings.scopes(&token));
        let keys = self.verify_signature(&token, fresh).await?;
        let caller = caller.with_claims(token.claims);
        keys.cache_caller(text, &caller);
        Ok(caller)
    }
}

impl JwtVerifier {
    /// Verifies the signature of `token`, and returns the set that holds its key.
    async fn verify_signature(
        &self,
        token: &Token<'_>,
        fresh: Option<Arc<KeySet>>,
    ) -> Result<Arc<KeySet>, Rejection> {
        let mut keys = match (&self.keys, fresh) {
            (_, Some(keys)) => keys,
            (Keys::Fixed(keys), None) => keys.clone(),
            (Keys::Fetched(fetcher), None) => {
                fetcher.refresh().await.map_err(Rejection::Unavailable)?
            }
        };
        let mut verdict = keys.has_signed(token);
        if let (None, Keys::Fetched(fetcher)) = (verdict, &self.keys) {
            let newest = fetcher.newer_than(&keys).await.map_err(Rejection::Unavailable)?;
            if !Arc::ptr_eq(&newest, &keys) {
                verdict = newest.has_signed(token);
                keys = newest;
            }
        }
        match verdict {
            Some(true) => Ok(keys),
            Some(false) => Err(invalid("The token's signature or algorithm does not fit its key.")),
            None => Err(invalid("The token is signed with no key of its issuer (`kid`).")),
        }
    }
}

//! Checks JSON Web Tokens.

mod keys;
mod kind;
mod rotation;
mod token;

use std::{fmt, sync::Arc, time::Duration};

use mcp_core::{Caller, Runtime, async_trait, serde_json};

use self::{
    keys::KeySet,
    rotation::{Location, Rotation},
    token::{Token, invalid},
};
use super::{Auth, Credentials, Rejection, Verifier, check::is_url};
use crate::{TokioRuntime, issuer::secure_url};

/// The JWTs that one issuer makes for this server. It needs the feature `jwt`.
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
///
/// The keys are found through the issuer's metadata when the first token comes. They are fetched
/// again after five minutes, and for a key that is not among them, at most every ten seconds.
#[derive(Clone)]
#[must_use]
pub struct Jwt {
    issuer: String,
    audience: String,
    keys: Source,
    leeway: Duration,
    identity: Option<Vec<String>>,
}

#[derive(Clone)]
enum Source {
    Metadata,
    Url(String),
    Inline(String),
}

impl Jwt {
    /// Takes tokens of `issuer`, written exactly as in their `iss`. The `audience` is most often
    /// the URL under which clients reach this server.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            audience: audience.into(),
            keys: Source::Metadata,
            leeway: Duration::from_secs(5),
            identity: None,
        }
    }

    /// Fetches the keys from this URL, for an issuer that has no metadata.
    pub fn keys_url(self, url: impl Into<String>) -> Self {
        Self { keys: Source::Url(url.into()), ..self }
    }

    /// Uses the keys of this JWK Set, `{"keys":[…]}`, and fetches none.
    pub fn keys(self, json: impl Into<String>) -> Self {
        Self { keys: Source::Inline(json.into()), ..self }
    }

    /// Sets how far the issuer's clock may differ from ours. Default: 5 s.
    pub fn leeway(self, leeway: Duration) -> Self {
        Self { leeway, ..self }
    }

    /// Names the claims that tell callers apart, such as `["workspace", "sub"]`. A token needs all.
    ///
    /// By default these are whichever it has of `tid`, `tenant`, `tenant_id` and `org_id`, and then
    /// `sub`, or else `client_id`. The caller's key is made of the issuer and these:
    /// `https://login.example.com#tid=acme&sub=ada`.
    pub fn identity_claims(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { identity: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    fn into_verifier(self) -> Result<Checker, String> {
        if self.issuer.trim().is_empty() || self.audience.trim().is_empty() {
            return Err("a `Jwt` needs an issuer and an audience, and one is empty".to_owned());
        }
        if self.identity.as_ref().is_some_and(Vec::is_empty) {
            return Err("`identity_claims` is empty, so all callers would be one".to_owned());
        }
        let keys = match &self.keys {
            Source::Metadata => {
                secure_url(&self.issuer).map_err(|cause| format!("the issuer {cause}"))?;
                Keys::Fetched(Rotation::new(Location::Issuer(self.issuer.clone())))
            }
            Source::Url(url) => Keys::Fetched(Rotation::new(Location::Keys(secure_url(url)?))),
            Source::Inline(json) => {
                let set =
                    serde_json::from_str(json).map_err(|_| "the key set is not a JSON object")?;
                let set = Some(KeySet::read(&set)?).filter(|set| !set.is_empty());
                Keys::Fixed(
                    set.ok_or("the key set has no RSA, ECDSA or Ed25519 key for signatures")?
                        .into(),
                )
            }
        };
        Ok(Checker { settings: self, keys })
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
    /// Takes the tokens that `jwt` describes. Call it again for another issuer.
    ///
    /// An issuer that is a URL becomes an [`authorization_server`](Self::authorization_server), and
    /// an audience that is one the [`resource`](Self::resource), unless that is set.
    pub fn jwt(mut self, jwt: Jwt) -> Self {
        if self.resource.is_none() && is_url(&jwt.audience) {
            self = self.resource(&jwt.audience);
        }
        if jwt.issuer.contains("://") {
            self = self.authorization_server(&jwt.issuer);
        }
        match jwt.into_verifier() {
            Ok(checker) => self.verifier(checker),
            Err(fault) => Self { fault: self.fault.or(Some(fault)), ..self },
        }
    }
}

struct Checker {
    settings: Jwt,
    keys: Keys,
}

enum Keys {
    Fixed(Arc<KeySet>),
    Fetched(Arc<Rotation>),
}

#[async_trait]
impl Verifier for Checker {
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let text = credentials.token();
        let Jwt { issuer, audience, leeway, identity, .. } = &self.settings;
        let now = TokioRuntime::current().now();
        let fresh = match &self.keys {
            Keys::Fixed(keys) => Some(keys.clone()),
            Keys::Fetched(rotation) => rotation.fresh(),
        };
        let known = fresh.as_ref().and_then(|keys| keys.recall(text));
        if let Some(caller) = known.filter(|caller| Some(now) < caller.expiry()) {
            return Ok(caller);
        }

        // The claims come first, so that a token which cannot pass causes no fetch.
        let token = Token::read(text, issuer)?;
        if !token.is_for(audience) {
            return Err(invalid("The token is for another audience (`aud`)."));
        }
        let caller = Caller::new(token.caller_key(issuer, identity.as_deref())?)
            .with_expiry(token.expiry(now, *leeway)?)
            .with_scopes(token.scopes());
        let keys = self.signer(&token, fresh).await?;
        let caller = caller.with_claims(token.claims);
        keys.remember(text, &caller);
        Ok(caller)
    }
}

impl Checker {
    /// The set that holds the key which has signed `token`.
    async fn signer(
        &self,
        token: &Token<'_>,
        fresh: Option<Arc<KeySet>>,
    ) -> Result<Arc<KeySet>, Rejection> {
        let mut keys = match (&self.keys, fresh) {
            (_, Some(keys)) => keys,
            (Keys::Fixed(keys), None) => keys.clone(),
            (Keys::Fetched(rotation), None) => {
                rotation.renewed().await.map_err(Rejection::Unavailable)?
            }
        };
        let mut verdict = keys.has_signed(token);
        if let (None, Keys::Fetched(rotation)) = (verdict, &self.keys) {
            let newest = rotation.after(&keys).await.map_err(Rejection::Unavailable)?;
            if !Arc::ptr_eq(&newest, &keys) {
                (verdict, keys) = (newest.has_signed(token), newest);
            }
        }
        match verdict {
            Some(true) => Ok(keys),
            Some(false) => Err(invalid("The token's signature or algorithm does not fit its key.")),
            None => Err(invalid("The token is signed with no key of its issuer (`kid`).")),
        }
    }
}

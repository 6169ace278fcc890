//! Who makes a request, and what they may do.

use std::{
    fmt,
    future::pending,
    hash::{Hash, Hasher},
    sync::Arc,
    time::SystemTime,
};

use crate::util::{RawJson, Runtime};

/// The party that makes a request: a key that identifies it, and what its credentials allow.
///
/// Sessions, streams, tasks, request states, notifications and rate limits belong to the key, and
/// two callers are equal if their keys are. Parties that may not see each other's data need
/// different keys, so add the tenant to a user's name. Keys appear in logs: never use a token.
///
/// On stdio, and over HTTP without authorization, everybody is [`anonymous`](Self::anonymous).
///
/// ```
/// use mcp_core::{Caller, serde_json::json};
///
/// let ada = Caller::new("acme/ada").with_scopes(["notes:read"]).with_claims(json!({ "plan": "pro" }));
/// assert!(ada.was_granted("notes:read") && !ada.was_granted("notes:write"));
/// ```
#[derive(Clone, Default)]
pub struct Caller(Option<Arc<Credentials>>);

#[derive(Clone, Default)]
struct Credentials {
    key: Option<Box<str>>,
    scopes: Vec<String>,
    has_all_scopes: bool,
    claims: Option<RawJson>,
    expires: Option<SystemTime>,
}

impl Caller {
    /// Creates a caller with this key, and with no scopes, claims or expiry.
    pub fn new(key: impl AsRef<str>) -> Self {
        Self(Some(Arc::new(Credentials {
            key: Some(key.as_ref().into()),
            ..Credentials::default()
        })))
    }

    /// Returns the caller that all unidentified requests share.
    pub fn anonymous() -> Self {
        Self(None)
    }

    /// Adds scopes. Each item is one scope, even if it has spaces, so split OAuth's `scope` first.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|credentials| credentials.scopes.extend(scopes.into_iter().map(Into::into)))
    }

    /// Grants the caller every scope.
    #[must_use]
    pub fn with_all_scopes(self) -> Self {
        self.with(|credentials| credentials.has_all_scopes = true)
    }

    /// Sets the JSON that handlers read as [`Claims`](crate::Claims).
    #[must_use]
    pub fn with_claims(self, claims: impl Into<RawJson>) -> Self {
        self.with(|credentials| credentials.claims = Some(claims.into()))
    }

    /// Sets when the caller's credentials expire. Its notification streams end at that time, and a
    /// connection that it holds open accepts no more requests. By default they never expire.
    #[must_use]
    pub fn with_expiry(self, time: SystemTime) -> Self {
        self.with(|credentials| credentials.expires = Some(time))
    }

    fn with(mut self, change: impl FnOnce(&mut Credentials)) -> Self {
        change(Arc::make_mut(self.0.get_or_insert_default()));
        self
    }

    /// Returns the key, or `None` for an anonymous caller.
    pub fn key(&self) -> Option<&str> {
        self.0.as_ref()?.key.as_deref()
    }

    /// Returns true if the caller was granted `scope`. To authorize a request, use
    /// [`Context::has_scope`](crate::Context::has_scope) instead: on stdio the anonymous caller was
    /// granted nothing, but may do everything.
    pub fn was_granted(&self, scope: &str) -> bool {
        let Some(credentials) = &self.0 else { return false };
        credentials.has_all_scopes || credentials.scopes.iter().any(|granted| granted == scope)
    }

    /// Returns when the caller's credentials expire, if they do.
    pub fn expiry(&self) -> Option<SystemTime> {
        self.0.as_ref()?.expires
    }

    pub(crate) fn claims(&self) -> Option<&RawJson> {
        self.0.as_ref()?.claims.as_ref()
    }

    /// Returns a copy to keep after the request. Claims are personal data, and may be large.
    pub(crate) fn without_claims(self) -> Self {
        if self.claims().is_some() {
            self.with(|credentials| credentials.claims = None)
        } else {
            self
        }
    }

    /// Returns about how much memory the key and the scopes take.
    pub(crate) fn size(&self) -> usize {
        let scopes = self.0.iter().flat_map(|credentials| &credentials.scopes);
        let texts = scopes.map(String::as_str).chain(self.key());
        texts.map(|text| size_of::<String>() + text.len()).sum()
    }

    /// Returns true if this caller was granted every scope that `other` was.
    pub(crate) fn has_scopes_of(&self, other: &Self) -> bool {
        let Some(other) = &other.0 else { return true };
        self.0.as_ref().is_some_and(|own| own.has_all_scopes)
            || (!other.has_all_scopes && other.scopes.iter().all(|scope| self.was_granted(scope)))
    }

    /// Waits until the caller's credentials have expired, which may be never.
    pub(crate) async fn expired(&self, runtime: &dyn Runtime) {
        let Some(time) = self.expiry() else { return pending().await };
        runtime.sleep(time.duration_since(runtime.now()).unwrap_or_default()).await;
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Caller {}

impl Hash for Caller {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Shows only the key: claims are personal data.
impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Caller").field(&self.key()).finish()
    }
}

//! Who makes a request, and what they may do.

use std::{
    fmt,
    future::pending,
    hash::{Hash, Hasher},
    sync::Arc,
    time::SystemTime,
};

use crate::util::{RawJson, Runtime};

/// Who makes a request: a key that keeps callers apart, and what their credentials allow.
///
/// Sessions, streams, tasks, states, notices and rate limits belong to the key, and two callers are
/// equal if their keys are. It must differ between any two parties that may not see each other's
/// data, so a user's name needs its tenant too. Keys appear in logs: never use a token as one.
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
pub struct Caller(Option<Arc<Known>>);

#[derive(Clone, Default)]
struct Known {
    key: Option<Box<str>>,
    scopes: Vec<String>,
    has_all_scopes: bool,
    claims: Option<RawJson>,
    expires: Option<SystemTime>,
}

impl Caller {
    /// The caller with this key, and with no scopes.
    pub fn new(key: impl AsRef<str>) -> Self {
        Self(Some(Arc::new(Known { key: Some(key.as_ref().into()), ..Known::default() })))
    }

    /// The caller that all unidentified requests share.
    pub fn anonymous() -> Self {
        Self(None)
    }

    /// Adds scopes. Each item is one scope as it is, even with spaces: split OAuth's `scope` first.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|known| known.scopes.extend(scopes.into_iter().map(Into::into)))
    }

    /// Gives it every scope that there is.
    #[must_use]
    pub fn with_all_scopes(self) -> Self {
        self.with(|known| known.has_all_scopes = true)
    }

    /// Sets the JSON that handlers read as [`Claims`](crate::Claims).
    #[must_use]
    pub fn with_claims(self, claims: impl Into<RawJson>) -> Self {
        self.with(|known| known.claims = Some(claims.into()))
    }

    /// Says when its credentials expire. Its listening streams end then, and a connection that it
    /// holds open takes no more requests.
    #[must_use]
    pub fn with_expiry(self, time: SystemTime) -> Self {
        self.with(|known| known.expires = Some(time))
    }

    fn with(mut self, change: impl FnOnce(&mut Known)) -> Self {
        change(Arc::make_mut(self.0.get_or_insert_default()));
        self
    }

    /// The key, unless the caller is anonymous.
    pub fn key(&self) -> Option<&str> {
        self.0.as_ref()?.key.as_deref()
    }

    /// Whether it was given `scope`. To decide on a request, ask [`Context::has_scope`](crate::Context::has_scope): on stdio
    /// the anonymous caller was granted nothing, and may do everything.
    pub fn was_granted(&self, scope: &str) -> bool {
        self.0.as_ref().is_some_and(|known| {
            known.has_all_scopes || known.scopes.iter().any(|known| known == scope)
        })
    }

    /// When its credentials expire, if they do.
    pub fn expiry(&self) -> Option<SystemTime> {
        self.0.as_ref()?.expires
    }

    pub(crate) fn claims(&self) -> Option<&RawJson> {
        self.0.as_ref()?.claims.as_ref()
    }

    /// Waits until its credentials have expired, which may be never.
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

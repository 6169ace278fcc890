//! A user, as the provider describes them.

use std::fmt;

use mcp_core::{Object, serde_json::Value};
use serde::{Deserialize, Serialize};

/// A user who has signed in at the provider, for [`SignIn::allow_if`](super::SignIn::allow_if) and
/// [`SignIn::grant_if`](super::SignIn::grant_if).
#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub(super) key: String,
    /// The verified addresses, with the main one first.
    pub(super) emails: Vec<String>,
    /// The organizations that a rule names, and that the user is a member of.
    pub(super) organizations: Vec<String>,
    pub(super) claims: Value,
    /// The claims of the last ID token alone, since a refresh may bring no new one.
    pub(super) id_claims: Object,
}

impl User {
    /// `claims` keeps its `email` only if that is among the verified `emails`.
    pub(super) fn new(
        issuer: &str,
        subject: &str,
        mut claims: Object,
        emails: Vec<String>,
    ) -> Self {
        // The same form as the key of a JWT. Servers store data under it, so it must never change.
        let escape = |text: &str| {
            text.replace('%', "%25").replace('#', "%23").replace('&', "%26").replace('=', "%3D")
        };
        claims.insert("iss".to_owned(), issuer.into());
        claims.insert("sub".to_owned(), subject.into());
        claims.insert("email_verified".to_owned(), (!emails.is_empty()).into());
        match emails.first() {
            Some(email) => claims.insert("email".to_owned(), email.as_str().into()),
            None => claims.remove("email"),
        };
        Self {
            key: format!("{}#sub={}", escape(issuer), escape(subject)),
            emails,
            organizations: Vec::new(),
            claims: claims.into(),
            id_claims: Object::new(),
        }
    }

    /// Returns the [caller's key](mcp_core::Caller::key), such as
    /// `https://accounts.google.com#sub=1234`. It stays the same when the user's address changes.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Returns the user's email address, if the provider has verified it.
    pub fn email(&self) -> Option<&str> {
        self.emails.first().map(String::as_str)
    }

    /// Returns what the provider says about the user, which handlers read as
    /// [`Claims`](mcp_core::Claims). It has `email` only if that is verified.
    pub fn claims(&self) -> &Value {
        &self.claims
    }
}

/// Shows only the key: the rest is personal data.
impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("User").field(&self.key).finish()
    }
}

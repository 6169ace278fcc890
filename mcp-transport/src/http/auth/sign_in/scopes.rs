//! Decides which scopes a token has: those that the client asks for, and that its user may have.

use std::sync::Arc;

use mcp_core::engine::check_scope;

use super::{SignIn, User};

type Condition = Arc<dyn Fn(&User) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Scopes {
    /// The scopes that users may have. One that is listed twice needs either condition.
    offered: Vec<(String, Condition)>,
    /// The scopes that every request needs, which a client gets without asking.
    pub required: Vec<String>,
    is_at_once: bool,
}

impl SignIn {
    /// Lets every user have `scope`, if their client asks for it. By default users have only the
    /// scopes of [`Auth::scope`](crate::http::Auth::scope), whatever a client asks for.
    pub fn grant(self, scope: impl Into<String>) -> Self {
        self.grant_if(scope, |_| true)
    }

    /// Lets a user have `scope` if `grants` returns true. It runs again at each refresh.
    pub fn grant_if(
        mut self,
        scope: impl Into<String>,
        grants: impl Fn(&User) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.scopes.offered.push((scope.into(), Arc::new(grants)));
        self
    }

    /// Gives a client all scopes that its user may have, without being asked. Use it with
    /// `hide_forbidden`, or for hosts that do not ask for more scopes when a call needs them.
    pub fn grant_at_once(mut self) -> Self {
        self.scopes.is_at_once = true;
        self
    }
}

impl Scopes {
    pub fn with_required(&self, required: &[String]) -> Result<Self, String> {
        self.offered.iter().try_for_each(|(scope, _)| check_scope(scope))?;
        let mut scopes = Self { required: required.to_vec(), ..self.clone() };
        // A required scope that has a condition keeps it.
        for scope in required.iter().filter(|scope| !self.is_offered(scope)) {
            scopes.offered.push((scope.clone(), Arc::new(|_| true)));
        }
        Ok(scopes)
    }

    pub fn is_offered(&self, scope: &str) -> bool {
        self.offered.iter().any(|(offered, _)| offered == scope)
    }

    /// Returns the scopes to ask the user's consent for. Unknown ones are left out (RFC 6749,
    /// section 3.3), since hosts ask for scopes such as `openid` out of habit.
    pub fn for_consent(&self, requested: Option<&str>) -> Vec<String> {
        let is_wanted = |scope: &&String| {
            self.is_at_once
                || self.required.contains(scope)
                || requested.unwrap_or_default().split(' ').any(|named| named == *scope)
        };
        let offered = self.offered.iter().map(|(scope, _)| scope);
        let mut scopes: Vec<_> = offered.filter(is_wanted).cloned().collect();
        scopes.sort();
        scopes.dedup();
        scopes
    }

    /// Returns those of `scopes` that `user` may have.
    pub fn permitted(&self, user: &User, mut scopes: Vec<String>) -> Vec<String> {
        scopes.retain(|scope| self.offered.iter().any(|(it, grants)| it == scope && grants(user)));
        scopes
    }
}

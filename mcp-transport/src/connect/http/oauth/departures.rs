//! Settings for issuers that do not meet the specification. Each applies only to a named issuer.

use super::{OAuth, Result, code_flow::OFFLINE, discovery::Issuer, failed, record::Scopes};
use crate::util::excerpt;

const PKCE_METHODS: &str = "code_challenge_methods_supported";
/// The scopes of OpenID Connect, which choose no API.
const OPENID_SCOPES: [&str; 4] = ["openid", "profile", "email", OFFLINE];

impl OAuth {
    /// Logs in although the metadata of the [`issuer`](Self::issuer), which you must name, has no
    /// `code_challenge_methods_supported`. Entra ID and Cognito have PKCE, and do not say so.
    ///
    /// By default the client refuses such an issuer, as the specification demands. With this setting
    /// it still sends an S256 challenge, and still refuses an issuer that lists only other methods.
    pub fn assume_pkce(self) -> Self {
        Self { assumes_pkce: true, ..self }
    }

    /// Does not send the parameter `resource` (RFC 8707), which the specification demands and Entra
    /// ID refuses. You must name the [`issuer`](Self::issuer) and the [`scopes`](Self::scopes).
    ///
    /// The scopes then decide which API a token is for. So beside `api://notes/read`, a server can
    /// add only other scopes of `api://notes/`, and those of OpenID Connect.
    pub fn omit_resource(self) -> Self {
        Self { omits_resource: true, ..self }
    }

    pub(super) fn check_departures(&self) -> Result<(), &'static str> {
        if self.assumes_pkce && self.issuer.is_none() {
            return Err(
                "assuming PKCE needs an `issuer`: otherwise the server could name one that lacks it",
            );
        }
        if self.omits_resource && (self.issuer.is_none() || self.scopes.is_empty()) {
            return Err(
                "omitting `resource` needs an `issuer` and `scopes`: otherwise the server could get a token for another API",
            );
        }
        Ok(())
    }

    pub(super) fn check_pkce(&self, issuer: &Issuer) -> Result<()> {
        let is_silent = !issuer.has(PKCE_METHODS);
        if issuer.lists(PKCE_METHODS, "S256") == Some(true) || (is_silent && self.assumes_pkce) {
            return Ok(());
        }
        let mut cause = format!("the issuer {:?} does not offer PKCE with S256", issuer.name);
        if is_silent {
            cause += "; if you know that it has PKCE, name the issuer and set `assume_pkce` \
                (`--assume-pkce`, or `assumePkce` in an entry)";
        }
        Err(failed(cause))
    }

    /// Refuses a server's scopes if they could make the token one for another API.
    pub(super) fn check_requested(&self, requested: &Scopes) -> Result<()> {
        fn api(scope: &str) -> Option<&str> {
            scope.rsplit_once('/').map(|(api, _)| api)
        }
        let is_allowed = |scope: &&String| {
            let is_akin = |own: &String| api(own).is_some() && api(own) == api(scope);
            !self.omits_resource
                || OPENID_SCOPES.contains(&scope.as_str())
                || self.scopes.iter().any(|own| own == *scope || is_akin(own))
        };
        match requested.iter().find(|scope| !is_allowed(scope)) {
            Some(scope) => Err(failed(format!(
                "the server asks for the scope {:?}, which may be another API's; if it is right, add it to `scopes`",
                excerpt(scope)
            ))),
            None => Ok(()),
        }
    }

    /// Returns true if the client asks for Entra ID's `API/.default`. That stands for everything
    /// that the client has been granted, and Entra ID refuses it beside a scope of the API.
    pub(super) fn has_default_scope(&self) -> bool {
        self.scopes.iter().any(|scope| scope.ends_with("/.default"))
    }
}

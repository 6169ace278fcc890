//! Merges the OAuth settings of an `mcpServers` entry into those of the program.

use super::{LoginPage, OAuth, OAuthClient};
use crate::{connect::config::LoginSettings, issuer::is_same_issuer};

impl OAuth {
    /// Applies the settings of `entry`. The error says why they conflict with the program's.
    pub(in crate::connect) fn for_entry(mut self, entry: &LoginSettings) -> Result<Self, String> {
        let LoginSettings { key, client_id, secret, issuer, scopes, redirect_uri, .. } = entry;
        if self.has_unbound_assertion() {
            return Err("a client with an assertion needs an `issuer` to serve a whole file".into());
        }
        if let Some(id) = client_id {
            self.client = Some(OAuthClient::with_secret(id, secret.as_ref()));
        } else if self.has_unbound_credentials() {
            return Err("a client with credentials needs an `issuer` to serve a whole file".into());
        }
        match (&self.issuer, issuer) {
            (Some(ours), Some(theirs)) if !is_same_issuer(ours, theirs) => {
                return Err(format!("`{key}` names another issuer than this program deals with"));
            }
            (None, Some(_)) => self.issuer.clone_from(issuer),
            _ => {}
        }
        if self.has_unbound_credentials() {
            return Err(format!(
                "`{key}` has a client's secret, so it needs an `issuer` too: otherwise the server could have the secret sent anywhere"
            ));
        }
        if redirect_uri.is_some() {
            if matches!(self.page, LoginPage::OwnRedirect(_)) && *redirect_uri != self.redirect_uri
            {
                return Err(format!("`{key}` names a redirect URI, but this program has its own"));
            }
            self.redirect_uri.clone_from(redirect_uri);
        }
        if !scopes.is_empty() {
            self.scopes.clone_from(scopes);
        }
        self.assumes_pkce = entry.assumes_pkce.unwrap_or(self.assumes_pkce);
        self.omits_resource = entry.omits_resource.unwrap_or(self.omits_resource);
        self.check_departures()?;
        Ok(self)
    }
}

//! What an entry says about its login.

use jsonc_parser::ast::Value;

use super::{
    keys::{Fault, Keys, Member},
    reader::Reader,
    variables::Place,
};
use crate::connect::Http;

/// An entry's `oauth`, or Cursor's `auth`.
#[derive(Default)]
#[cfg_attr(not(feature = "oauth"), expect(dead_code))]
pub(in crate::connect) struct LoginSettings {
    /// Which of the two it is.
    pub key: String,
    pub client_id: Option<String>,
    pub secret: Option<String>,
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
}

impl Reader<'_, '_> {
    /// Adds the program's login to `http`, as far as the entry wants one.
    #[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
    pub(super) fn with_login(
        &mut self,
        http: Http,
        keys: &Keys<'_>,
        url: Member<'_>,
    ) -> Result<Http, Fault> {
        // Gemini CLI's other providers use Google's credentials.
        if let Some(provider) = keys.get(&["authProviderType"])
            && provider.literal()? != "dynamic_discovery"
        {
            return Err(provider.fault("is supported only as `dynamic_discovery`"));
        }
        let own = match keys.all(&["oauth", "auth"])[..] {
            [] => None,
            [own] => Some(own),
            [_, other, ..] => return Err(other.fault("cannot be used beside `oauth`")),
        };
        let settings = match own {
            Some(own) => self.login_settings(own)?,
            None => Some(LoginSettings::default()),
        };
        let Some(settings) = settings else { return Ok(http) };
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.supplied.oauth.clone() {
            let oauth = oauth.for_entry(&settings);
            return Ok(
                http.oauth(oauth.map_err(|cause| Fault::at(own.unwrap_or(url).value, cause))?)
            );
        }
        match own {
            Some(own) => Err(own.fault(
                "asks for a login, which this program has not turned on (`Servers::oauth`, or `--login`)",
            )),
            None => Ok(http),
        }
    }

    /// `None` if the entry turns the login off.
    fn login_settings(&mut self, own: Member<'_>) -> Result<Option<LoginSettings>, Fault> {
        let key = own.key.to_owned();
        let Some(keys) = Keys::of(own.value) else {
            return match own.literal() {
                Ok("false" | "none") => Ok(None),
                Ok("true" | "oauth") => Ok(Some(LoginSettings { key, ..LoginSettings::default() })),
                _ => Err(own.fault("must be an object, true or false")),
            };
        };
        if self.flag(&keys, "enabled")? == Some(false) {
            return Ok(None);
        }
        let mut text = |name| keys.get(&[name]).map(|it| self.text(it, Place::Setting)).transpose();
        // Claude Code names only the port of this URI.
        let at_port = text("callbackPort")?.map(|port| format!("http://localhost:{port}/callback"));
        let settings = LoginSettings {
            key,
            client_id: text("clientId")?,
            secret: text("clientSecret")?,
            issuer: text("issuer")?,
            redirect_uri: text("redirectUri")?.or(at_port),
            scopes: self.scopes(&keys)?,
        };
        if settings.secret.is_some() && settings.client_id.is_none() {
            return Err(own.fault("has a `clientSecret`, but no `clientId`"));
        }
        match keys.unknown().next() {
            Some(unknown) => Err(unknown.fault(&format!("in `{}` is not supported", own.key))),
            None => Ok(Some(settings)),
        }
    }

    /// Hosts write them as an array, or as one string with spaces.
    fn scopes(&mut self, keys: &Keys<'_>) -> Result<Vec<String>, Fault> {
        let mut scopes = Vec::new();
        for list in keys.all(&["scopes", "scope"]) {
            let items = match list.value {
                Value::Array(_) => list.items("scope")?.collect(),
                _ => vec![list],
            };
            for item in items {
                scopes.extend(self.text(item, Place::Other)?.split_whitespace().map(String::from));
            }
        }
        Ok(scopes)
    }
}

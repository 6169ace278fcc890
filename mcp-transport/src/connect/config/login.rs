//! Reads an entry's OAuth settings.

use super::{
    keys::{Fault, Keys, Member},
    reader::Reader,
    variables::Usage,
};
use crate::connect::Http;

/// An entry's `oauth`, or Cursor's `auth`.
#[derive(Default)]
#[cfg_attr(not(feature = "oauth"), expect(dead_code))]
pub(in crate::connect) struct LoginSettings {
    /// The key as the file spells it, for error messages.
    pub key: String,
    pub client_id: Option<String>,
    pub secret: Option<String>,
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
    pub assumes_pkce: Option<bool>,
    pub omits_resource: Option<bool>,
}

impl Reader<'_, '_> {
    /// Adds the program's `OAuth` to `http`, with the entry's settings, unless the entry opts out.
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
        let member = match keys.all(&["oauth", "auth"])[..] {
            [] => None,
            [member] => Some(member),
            [_, other, ..] => return Err(other.fault("cannot be used beside `oauth`")),
        };
        let settings = match member {
            Some(member) => self.login_settings(member)?,
            None => Some(LoginSettings::default()),
        };
        let Some(settings) = settings else { return Ok(http) };
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.supplied.oauth.clone() {
            let fault = |cause| Fault::at(member.unwrap_or(url).value, cause);
            return Ok(http.oauth(oauth.for_entry(&settings).map_err(fault)?));
        }
        match member {
            Some(member) => Err(member.fault(
                "asks for a login, which this program has not turned on (`Servers::oauth`, or `--login`)",
            )),
            None => Ok(http),
        }
    }

    /// Reads the value of `oauth` or `auth`. Returns `None` if it turns the login off.
    fn login_settings(&mut self, member: Member<'_>) -> Result<Option<LoginSettings>, Fault> {
        let key = member.key.to_owned();
        let Some(keys) = Keys::of(member.value) else {
            return match member.literal() {
                Ok("false" | "none") => Ok(None),
                Ok("true" | "oauth") => Ok(Some(LoginSettings { key, ..LoginSettings::default() })),
                _ => Err(member.fault("must be an object, true or false")),
            };
        };
        if self.flag(&keys, "enabled")? == Some(false) {
            return Ok(None);
        }
        let mut text = |name| keys.get(&[name]).map(|it| self.text(it, Usage::Setting)).transpose();
        // Claude Code names only the port of this URI.
        let at_port = text("callbackPort")?.map(|port| format!("http://localhost:{port}/callback"));
        let settings = LoginSettings {
            key,
            client_id: text("clientId")?,
            secret: text("clientSecret")?,
            issuer: text("issuer")?,
            redirect_uri: text("redirectUri")?.or(at_port),
            scopes: self.scopes(&keys)?,
            assumes_pkce: self.flag(&keys, "assumePkce")?,
            omits_resource: self.flag(&keys, "omitResource")?,
        };
        if settings.secret.is_some() && settings.client_id.is_none() {
            return Err(member.fault("has a `clientSecret`, but no `clientId`"));
        }
        match keys.unknown().next() {
            Some(unknown) => Err(unknown.fault(&format!("in `{}` is not supported", member.key))),
            None => Ok(Some(settings)),
        }
    }

    /// Reads the scopes, which hosts write as an array or as one string with spaces.
    fn scopes(&mut self, keys: &Keys<'_>) -> Result<Vec<String>, Fault> {
        let mut scopes = Vec::new();
        for list in keys.all(&["scopes", "scope"]) {
            for item in list.one_or_many() {
                scopes.extend(self.text(item, Usage::Other)?.split_whitespace().map(String::from));
            }
        }
        Ok(scopes)
    }
}

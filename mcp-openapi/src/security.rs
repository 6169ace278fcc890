//! The document's security schemes, and the credentials that meet them.

use std::{collections::HashMap, env, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_core::{BoxFuture, Context};
use serde_json::Value;

use crate::{
    Result,
    document::{Document, entries, items, text},
    operation::plain_name,
    parameter::{Head, Location, header, is_own_header},
};

/// Returns the secret for one call.
pub type Credential =
    Arc<dyn Fn(Context) -> BoxFuture<'static, mcp_core::Result<String>> + Send + Sync>;

pub fn fixed(secret: String) -> Credential {
    Arc::new(move |_| Box::pin(std::future::ready(Ok(secret.clone()))))
}

pub struct Scheme {
    location: Location,
    /// The name of the header, the query parameter or the cookie.
    name: String,
    /// The word before the secret in `Authorization`.
    prefix: Option<&'static str>,
    pub credential: Option<Credential>,
    /// How to supply the credential, for an error's text.
    source: String,
}

impl Scheme {
    /// Returns `None` for a scheme that no single secret can meet, such as `mutualTLS` or Digest.
    fn read(source: &Value) -> Option<(Location, &str, Option<&'static str>)> {
        let authorization = |prefix| Some((Location::Header, "Authorization", Some(prefix)));
        let http_scheme = text(&source["scheme"]).unwrap_or_default().to_lowercase();
        match (source["type"].as_str()?, &*http_scheme) {
            ("oauth2" | "openIdConnect", _) | ("http", "bearer") => authorization("Bearer"),
            ("http", "basic") => authorization("Basic"),
            ("apiKey", _) => {
                let (location, name) = (Location::read(source)?, text(&source["name"])?);
                let is_usable = match location {
                    Location::Path => false,
                    Location::Header => {
                        !is_own_header(name)
                            || ["authorization", "cookie"].contains(&&*name.to_lowercase())
                    }
                    _ => true,
                };
                is_usable.then_some((location, name, None))
            }
            _ => None,
        }
    }

    /// Adds `secret` to a request. Returns the texts that an error must not repeat.
    pub fn apply(&self, secret: &str, head: &mut Head) -> Result<[String; 3]> {
        let secret = secret.trim();
        let token = match self.prefix {
            Some("Basic") => STANDARD.encode(secret),
            // The word is often pasted along with the token.
            Some(_) => secret.strip_prefix("Bearer ").unwrap_or(secret).to_owned(),
            None => secret.to_owned(),
        };
        let value = self.prefix.map_or_else(|| token.clone(), |word| format!("{word} {token}"));
        head.add_secret(self.location, &self.name, &value)?;
        Ok([crate::style::encode(secret), secret.to_owned(), token])
    }
}

pub struct Security(HashMap<String, Arc<Scheme>>);

/// The credentials of one operation.
#[derive(Default)]
pub struct Chosen {
    pub schemes: Vec<Arc<Scheme>>,
    /// What the operation asks for and nobody has supplied.
    pub lacking: Option<String>,
}

impl Security {
    /// Pairs each scheme with the credential that is `given`, or else with its variable.
    pub fn new(
        document: &Document,
        mut given: HashMap<String, Credential>,
        env_prefix: Option<&str>,
    ) -> Result<Self> {
        let mut schemes = HashMap::new();
        for key in &document.security_schemes {
            let read = document.security_scheme(key).ok().and_then(Scheme::read);
            let Some((location, name, prefix)) = read else { continue };
            let variable = env_prefix.map(|prefix| variable_for(prefix, key));
            let from_env = variable.as_deref().map(secret_in).transpose()?.flatten();
            let credential = given.remove(key).or(from_env.map(fixed));
            let source = variable.unwrap_or_else(|| format!("a credential for `{key}`"));
            let scheme = Scheme { location, name: name.to_owned(), prefix, credential, source };
            schemes.insert(key.clone(), Arc::new(scheme));
        }
        if let Some(unknown) = given.keys().min() {
            let known = document.security_schemes.iter().filter(|key| schemes.contains_key(*key));
            let known = Vec::from_iter(known.map(|key| format!("`{key}`"))).join(", ");
            return Err(format!(
                "no usable security scheme is named `{unknown}`; the document has [{known}]"
            ));
        }
        Ok(Self(schemes))
    }

    /// Returns true if a credential goes there, so that no argument may.
    pub fn uses(&self, location: Location, name: &str) -> bool {
        self.0.values().any(|it| it.location == location && it.name.eq_ignore_ascii_case(name))
    }

    /// Takes the first of an operation's Security Requirement Objects that the credentials meet.
    pub fn choose(&self, requirements: &Value) -> Chosen {
        let schemes_of = |requirement| {
            let schemes = entries(requirement).map(|(key, _)| self.0.get(key).cloned());
            schemes.collect::<Option<Vec<_>>>().filter(|schemes| !schemes.is_empty())
        };
        let options: Vec<_> = items(requirements).iter().filter_map(schemes_of).collect();
        let is_met = |schemes: &&Vec<Arc<Scheme>>| schemes.iter().all(|it| it.credential.is_some());
        if let Some(schemes) = options.iter().find(is_met) {
            return Chosen { schemes: schemes.clone(), lacking: None };
        }
        let sources =
            |all: &Vec<Arc<Scheme>>| Vec::from_iter(all.iter().map(|it| &*it.source)).join(" and ");
        let lacking = Vec::from_iter(options.iter().map(sources)).join(", or ");
        Chosen { schemes: Vec::new(), lacking: Some(lacking).filter(|it| !it.is_empty()) }
    }
}

/// A document chooses only the end of the name, so it reaches no other variable.
pub fn variable_for(prefix: &str, scheme: &str) -> String {
    format!("{prefix}_{}", plain_name(scheme, "").to_uppercase())
}

/// Returns the value of a variable, unless it is unset or blank.
pub fn secret_in(variable: &str) -> Result<Option<String>> {
    let value = env::var_os(variable).unwrap_or_default().into_string();
    let value = value.map_err(|_| format!("{variable} is not UTF-8"))?;
    header("Authorization", value.trim())
        .map_err(|_| format!("{variable} has a line break or a control character"))?;
    Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty()))
}

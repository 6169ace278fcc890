//! Chooses the URL that an operation's requests go to.

use std::collections::HashMap;

use reqwest::Url;
use serde_json::Value;

use crate::{
    Result,
    document::{items, text},
    http::{http_url, is_loopback},
    parameter::fill_in,
    style::as_text,
};

#[derive(Default)]
pub struct Servers {
    /// The author's choice, in the place of all that the document names.
    pub base_url: Option<Url>,
    pub variables: HashMap<String, String>,
    /// Where the document was fetched from.
    pub source: Option<Url>,
}

impl Servers {
    /// `lists` are the `servers` of the operation, of its path item and of the document.
    pub fn choose(&self, lists: [&Value; 3]) -> Result<Url> {
        if let Some(url) = &self.base_url {
            return Ok(url.clone());
        }
        let server = lists.into_iter().find_map(|list| items(list).first()).unwrap_or(&Value::Null);
        let written = fill_in(text(&server["url"]).unwrap_or("/"), |name| {
            let default = server["variables"][name].get("default").map(as_text);
            let value = self.variables.get(name).cloned().or(default);
            value.ok_or(format!("the server variable `{name}` has no value"))
        })?;
        let url = match &self.source {
            Some(source) => source.join(&written).ok().and_then(|url| http_url(url.as_str())),
            None => http_url(&written),
        };
        let url = url.ok_or("the document names no server by a whole `http` or `https` URL")?;
        // A name with a valid certificate is neither this machine nor a cloud's metadata service.
        let is_public = url.scheme() == "https" && url.domain().is_some() && !is_loopback(&url);
        let is_foreign = |source: &Url| !is_loopback(source) && source.origin() != url.origin();
        if !is_public && self.source.as_ref().is_some_and(is_foreign) {
            let origin = url.origin().ascii_serialization();
            return Err(format!("a document from the web cannot send requests to {origin}"));
        }
        Ok(url)
    }

    /// Returns true if credentials may go to `url`. Only the author can choose plain HTTP for them.
    pub fn may_get_credentials(&self, url: &Url) -> bool {
        url.scheme() == "https" || is_loopback(url) || self.base_url.is_some()
    }

    /// Refuses a value that the document's `enum` for that variable lacks.
    pub fn check_variables(&self, servers: &[Value]) -> Result<()> {
        for (name, value) in &self.variables {
            let declared = servers.iter().map(|server| &server["variables"][name]);
            let declared: Vec<_> = declared.filter(|it| !it.is_null()).collect();
            let allowed = |it: &&Value| Vec::from_iter(items(&it["enum"]).iter().map(as_text));
            let Some(first) = declared.first() else {
                return Err(format!("the document has no server variable `{name}`"));
            };
            if !declared.iter().map(allowed).any(|all| all.is_empty() || all.contains(value)) {
                return Err(format!(
                    "the server variable `{name}` takes {}",
                    allowed(first).join(", ")
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// No test can fetch a document from anywhere but loopback, so this one sets the source.
    #[test]
    fn a_document_from_the_web_names_only_its_own_origin_or_a_public_one() {
        let servers =
            Servers { source: http_url("http://a.example/api.json"), ..Servers::default() };
        let choose = |url| servers.choose([&json!([{ "url": url }]), &Value::Null, &Value::Null]);
        assert_eq!(choose("/v1").unwrap().as_str(), "http://a.example/v1");
        assert_eq!(choose("https://b.example").unwrap().as_str(), "https://b.example/");
        for url in [
            "http://b.example",
            "https://192.0.2.1",
            "https://[::1]",
            "https://localhost",
            "//a.example:81",
        ] {
            assert!(
                choose(url).unwrap_err().starts_with("a document from the web cannot"),
                "{url}"
            );
        }
    }
}

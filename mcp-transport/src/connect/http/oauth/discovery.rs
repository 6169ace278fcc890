//! Finds out who issues a server's tokens, and how.

use mcp_core::{client::ClientError, serde_json::Value};
use reqwest::Url;

use super::{
    Result, failed,
    reach::Guard,
    record::{Record, Scopes},
    unavailable,
};
use crate::{
    issuer::{Miss, discover, document, origin, secure_url},
    util::excerpt,
};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// What a server says about itself, by RFC 9728.
pub(super) struct Resource {
    /// As the server writes it, since an issuer compares the text.
    pub name: String,
    pub issuers: Vec<String>,
    pub scopes: Scopes,
}

impl Resource {
    /// `None` if it has no metadata. `named` is the place that its challenge gave.
    pub async fn find(guard: &Guard, server: &Url, named: Option<&str>) -> Result<Option<Self>> {
        let root = origin(server) + WELL_KNOWN;
        let mut places = match named {
            Some(place) => vec![place.to_owned()],
            None => vec![root.clone() + server.path().trim_end_matches('/'), root],
        };
        places.dedup();
        for place in places {
            let (url, client) = guard.client(&place).await?;
            match document(&client, &url).await {
                Ok(metadata) => return Self::read(&metadata.into(), server).map(Some),
                Err(Miss::Absent(_)) if named.is_none() => {}
                Err(miss) => return Err(missed(miss)),
            }
        }
        Ok(None)
    }

    /// Revision 2025-03-26 has no metadata, and takes the server's origin for the issuer.
    pub fn assumed(server: &Url, issuer: Option<&String>) -> Self {
        Self {
            name: origin(server) + server.path().trim_end_matches('/'),
            issuers: vec![issuer.cloned().unwrap_or_else(|| origin(server))],
            scopes: Scopes::new(),
        }
    }

    /// What a login was made for.
    pub fn recorded(record: &Record) -> Self {
        let issuers = vec![record.issuer.clone()];
        Self { name: record.resource.clone(), issuers, scopes: Scopes::new() }
    }

    fn read(metadata: &Value, server: &Url) -> Result<Self> {
        let name = metadata["resource"].as_str().unwrap_or_default();
        // Else a server could have us fetch it a token for another one.
        if !secure_url(name).is_ok_and(|resource| covers(&resource, server)) {
            return Err(failed(format!(
                "the server's metadata is for the resource {:?}, which its URL is no part of",
                excerpt(name)
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            issuers: texts(&metadata["authorization_servers"]).map(String::from).collect(),
            scopes: texts(&metadata["scopes_supported"]).map(String::from).collect(),
        })
    }
}

fn covers(resource: &Url, server: &Url) -> bool {
    let rest = server.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        && resource.query().is_none_or(|query| Some(query) == server.query())
}

/// What an authorization server says about itself.
pub(super) struct Issuer {
    /// As its metadata has it, which is what a login's `iss` must be.
    pub name: String,
    metadata: Value,
}

impl Issuer {
    pub async fn find(guard: &Guard, name: &str) -> Result<Self> {
        let (_, client) = guard.client(name).await?;
        let metadata = discover(&client, name, "token_endpoint").await.map_err(missed)?;
        let metadata = Value::from(metadata);
        Ok(Self { name: metadata["issuer"].as_str().unwrap_or(name).to_owned(), metadata })
    }

    pub fn endpoint(&self, member: &str) -> Result<&str> {
        let url = self.metadata[member].as_str();
        url.ok_or_else(|| failed(format!("the issuer {:?} has no `{member}`", self.name)))
    }

    pub fn supports(&self, member: &str) -> bool {
        self.metadata[member] == true
    }

    /// Whether the list `member` has `value`, if there is such a list.
    pub fn lists(&self, member: &str, value: &str) -> Option<bool> {
        let list = &self.metadata[member];
        list.is_array().then(|| texts(list).any(|listed| listed == value))
    }
}

/// The strings of a list. Some servers write the list as one string, with spaces.
pub(super) fn texts(list: &Value) -> impl Iterator<Item = &str> {
    let words = list.as_str().into_iter().flat_map(str::split_whitespace);
    list.as_array().into_iter().flatten().filter_map(Value::as_str).chain(words)
}

fn missed(miss: Miss) -> ClientError {
    match miss {
        Miss::Absent(cause) => failed(cause),
        Miss::Unreachable(cause) => unavailable(cause),
    }
}

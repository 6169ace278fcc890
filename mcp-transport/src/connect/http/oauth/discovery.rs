//! Fetches the metadata of a protected resource and of its authorization server.

use http::StatusCode;
use mcp_core::{
    client::ClientError,
    serde_json::{Value, json},
};
use reqwest::Url;

use super::{
    Result,
    account::Account,
    challenge::Challenge,
    failed,
    reach::UrlGuard,
    record::{Record, Scopes},
    unavailable,
};
use crate::{
    issuer::{FETCH_TIMEOUT, FetchError, discover, document, is_same_issuer, secure_url},
    outbound::origin,
    util::excerpt,
};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

impl Account {
    /// Finds the resource and its issuer, for each challenge, since a server can change its issuer.
    pub async fn discover(
        &self,
        challenge: &Challenge,
        record: &Record,
    ) -> Result<(Resource, Issuer)> {
        let server = &self.server;
        let chosen = self.settings.issuer.as_ref();
        secure_url(server.as_str())
            .map_err(|cause| failed(format!("the server wants a token, but {cause}")))?;
        let found = Resource::find(&self.guard, server, challenge.metadata_url.as_deref()).await?;
        let has_metadata = found.is_some();
        // A login must survive briefly missing metadata, as behind a firewall's error page.
        let resource = found.unwrap_or_else(|| match record.tokens {
            Some(_) => Resource::recorded(record),
            None => Resource::assumed(server, chosen),
        });
        let earlier = Some(&record.issuer).filter(|issuer| !issuer.is_empty());
        let first = resource.issuers.first();
        let first = first.ok_or_else(|| failed("the server's metadata names no issuer"))?;
        // A registered client's credentials are for one issuer, and must reach no other.
        let name = match chosen.or(earlier) {
            Some(known) if resource.issuers.iter().any(|it| is_same_issuer(it, known)) => known,
            Some(known) if chosen.is_some() || self.settings.client.is_some() => {
                return Err(failed(format!(
                    "the server names the issuer {:?}, but this client belongs to {known:?}",
                    excerpt(first)
                )));
            }
            _ => first,
        };
        let found = Issuer::find(&self.guard, name).await;
        if has_metadata || !matches!(found, Err(ClientError::Unauthorized { .. })) {
            return Ok((resource, found?));
        }
        // A server that wants an API key has no metadata either. Either the program or a successful
        // registration must show that it has OAuth, before a user is sent to a guessed page.
        let may_assume = is_same_issuer(name, &origin(server))
            && (chosen.is_some() || self.settings.client.is_none());
        if may_assume && let Some(issuer) = Issuer::assumed(&self.guard, server).await {
            return Ok((resource, issuer));
        }
        if chosen.is_some() { Ok((resource, found?)) } else { Err(offers_no_oauth(server)) }
    }
}

pub(super) fn offers_no_oauth(server: &Url) -> ClientError {
    failed(format!("{} wants credentials, but offers no OAuth", origin(server)))
}

/// A server's protected resource metadata (RFC 9728).
pub(super) struct Resource {
    /// The resource's identifier, exactly as the server writes it, since an issuer compares text.
    pub name: String,
    pub issuers: Vec<String>,
    pub scopes: Scopes,
    pub requires_dpop: bool,
}

impl Resource {
    /// Fetches the metadata, if the server has any. `named` is the URL that its challenge gave.
    pub async fn find(guard: &UrlGuard, server: &Url, named: Option<&str>) -> Result<Option<Self>> {
        let root = origin(server) + WELL_KNOWN;
        let mut locations = match named {
            Some(location) => vec![location.to_owned()],
            None => vec![root.clone() + server.path().trim_end_matches('/'), root],
        };
        locations.dedup();
        for location in locations {
            let (url, client) = guard.client(&location).await?;
            match document(&client, &url).await {
                Ok(metadata) => return Self::read(&metadata.into(), server).map(Some),
                Err(FetchError::Absent(_)) if named.is_none() => {}
                Err(error) => return Err(fetch_failed(error)),
            }
        }
        Ok(None)
    }

    /// Makes up the metadata for revision 2025-03-26, where the server's origin is the issuer.
    pub fn assumed(server: &Url, issuer: Option<&String>) -> Self {
        Self {
            name: origin(server) + server.path().trim_end_matches('/'),
            issuers: vec![issuer.cloned().unwrap_or_else(|| origin(server))],
            scopes: Scopes::new(),
            requires_dpop: false,
        }
    }

    /// Returns the resource and the issuer of a stored login.
    pub fn recorded(record: &Record) -> Self {
        let issuers = vec![record.issuer.clone()];
        Self { name: record.resource.clone(), issuers, scopes: Scopes::new(), requires_dpop: false }
    }

    fn read(metadata: &Value, server: &Url) -> Result<Self> {
        let name = metadata["resource"].as_str().unwrap_or_default();
        // Otherwise a server could make us get it a token for another server.
        if !secure_url(name).is_ok_and(|resource| covers(&resource, server)) {
            return Err(failed(format!(
                "the server's metadata is for the resource {:?}, which its URL is no part of",
                excerpt(name)
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            issuers: strings(&metadata["authorization_servers"]).map(String::from).collect(),
            scopes: strings(&metadata["scopes_supported"]).map(String::from).collect(),
            requires_dpop: metadata["dpop_bound_access_tokens_required"] == true,
        })
    }
}

fn covers(resource: &Url, server: &Url) -> bool {
    let rest = server.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        && resource.query().is_none_or(|query| Some(query) == server.query())
}

/// An authorization server's metadata.
pub(super) struct Issuer {
    /// The identifier in the metadata, which the `iss` of an authorization response must equal.
    pub name: String,
    metadata: Value,
    /// Whether the issuer has no metadata, so that its endpoints are the default ones.
    pub is_assumed: bool,
}

impl Issuer {
    pub async fn find(guard: &UrlGuard, name: &str) -> Result<Self> {
        let (_, client) = guard.client(name).await?;
        let metadata = discover(&client, name, "token_endpoint").await.map_err(fetch_failed)?;
        let metadata = Value::from(metadata);
        Ok(Self {
            name: metadata["issuer"].as_str().unwrap_or(name).to_owned(),
            metadata,
            is_assumed: false,
        })
    }

    /// Returns the default endpoints of revision 2025-03-26 ("Fallbacks for Servers without Metadata
    /// Discovery"), if the metadata at the server's origin is missing and not merely unusable.
    async fn assumed(guard: &UrlGuard, server: &Url) -> Option<Self> {
        let name = origin(server);
        let location = format!("{name}/.well-known/oauth-authorization-server");
        let (url, client) = guard.client(&location).await.ok()?;
        let status = client.get(url).timeout(FETCH_TIMEOUT).send().await.ok()?.status();
        let metadata = json!({
            "authorization_endpoint": format!("{name}/authorize"),
            "token_endpoint": format!("{name}/token"),
            "registration_endpoint": format!("{name}/register"),
            // That revision requires PKCE.
            "code_challenge_methods_supported": ["S256"],
        });
        (status == StatusCode::NOT_FOUND).then_some(Self { name, metadata, is_assumed: true })
    }

    pub fn endpoint(&self, member: &str) -> Result<&str> {
        let url = self.metadata[member].as_str();
        url.ok_or_else(|| failed(format!("the issuer {:?} has no `{member}`", self.name)))
    }

    pub fn has(&self, member: &str) -> bool {
        !self.metadata[member].is_null()
    }

    pub fn supports(&self, member: &str) -> bool {
        self.metadata[member] == true
    }

    /// Returns whether the list `member` has `value`, or `None` if there is no such list.
    pub fn lists(&self, member: &str, value: &str) -> Option<bool> {
        let list = &self.metadata[member];
        list.is_array().then(|| strings(list).any(|listed| listed == value))
    }
}

/// Returns the strings of a list. Some servers write the list as one string, with spaces.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    let words = list.as_str().into_iter().flat_map(str::split_whitespace);
    list.as_array().into_iter().flatten().filter_map(Value::as_str).chain(words)
}

fn fetch_failed(error: FetchError) -> ClientError {
    match error {
        FetchError::Absent(cause) => failed(cause),
        FetchError::Unreachable(cause) => unavailable(cause),
    }
}

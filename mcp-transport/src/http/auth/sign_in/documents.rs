//! Fetches the metadata document of a client whose id is a URL
//! (draft-ietf-oauth-client-id-metadata-document).

use std::{collections::HashMap, sync::Mutex, time::Duration};

use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CACHE_CONTROL},
};
use mcp_core::serde_json::{self, Value};
use reqwest::Url;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    clients::{Client, display_name},
    failure::{Failure, Result, invalid_client},
    now,
    records::Records,
    redirect::Destination,
    seal::digest,
};
use crate::{
    connect::{Reach, UrlGuard},
    issuer::FETCH_TIMEOUT,
    outbound::{is_loopback, read_limited, root_cause},
    util::lock,
};

/// The record that lists the clients which users have signed in with.
const USED: &str = "clients";
const MAX_URL_BYTES: usize = 512;
const MAX_BYTES: usize = 16 << 10;
const MAX_CACHED: usize = 256;
const MAX_FETCHES: usize = 16;
const DEFAULT_AGE: Duration = Duration::from_secs(5 * 60);
const MAX_AGE: Duration = Duration::from_secs(60 * 60);

pub(super) struct Documents {
    guard: UrlGuard,
    allows_http: bool,
    /// By the digest of the client's id.
    cache: Mutex<HashMap<String, Cached>>,
    /// Anybody can name a URL, so clients that users have signed in with have permits of their own.
    fetches: Semaphore,
    fetches_of_used: Semaphore,
}

struct Cached {
    client: Client,
    fresh_until: u64,
    /// Whether a user has signed in with this client.
    is_used: bool,
}

pub(super) fn is_document_url(id: &str) -> bool {
    id.starts_with("https://") || id.starts_with("http://")
}

impl Documents {
    pub fn new(reach: Option<Reach>, public_url: &Url) -> Self {
        let default = if is_loopback(public_url) { Reach::Loopback } else { Reach::Public };
        Self {
            guard: UrlGuard { reach: reach.unwrap_or(default), chosen_origins: Vec::new() },
            allows_http: reach == Some(Reach::Loopback),
            cache: Mutex::default(),
            fetches: Semaphore::new(MAX_FETCHES),
            fetches_of_used: Semaphore::new(MAX_FETCHES),
        }
    }

    pub async fn client(&self, id: &str, records: &Records) -> Result<Client> {
        // A URL that parsing changes has dot segments, or disguises its host.
        let is_valid = Url::parse(id).is_ok_and(|url| {
            (url.scheme() == "https" || self.allows_http)
                && (url.as_str() == id && id.len() <= MAX_URL_BYTES)
                && (url.path() != "/" && url.fragment().is_none())
        });
        if !is_valid {
            return Err(invalid_client("A client_id that is a URL needs https and a plain path."));
        }
        let key = digest(id);
        let is_used = match lock(&self.cache).get(&key) {
            Some(cached) if now() < cached.fresh_until => return Ok(cached.client.clone()),
            cached => cached.is_some_and(|cached| cached.is_used),
        };
        // After a restart, or on another replica, only the store knows.
        let is_used = is_used
            || self.fetches.available_permits() == 0
                && records
                    .get::<Vec<String>>(USED)
                    .await
                    .is_ok_and(|used| used.is_some_and(|it| it.contains(&key)));
        let permits = if is_used { &self.fetches_of_used } else { &self.fetches };
        let Ok(Ok(_permit)) = timeout(FETCH_TIMEOUT, permits.acquire()).await else {
            return Err(Failure::Unavailable("too many client documents are being fetched".into()));
        };
        let fetched = timeout(FETCH_TIMEOUT, self.fetch(id)).await;
        // The cause is only logged, since it would tell a stranger about the server's network.
        let (document, age) =
            fetched.unwrap_or_else(|late| Err(late.to_string())).map_err(|error| {
                tracing::debug!(client = id, error, "cannot fetch a client's metadata document");
                invalid_client("The client's metadata document cannot be fetched.")
            })?;
        let client = read(id, &document)?;
        let fresh_until = now() + age.as_secs();
        self.remember(key, Cached { client: client.clone(), fresh_until, is_used });
        Ok(client)
    }

    /// Notes that a user has signed in with the client whose id has this digest.
    pub async fn mark_used(&self, client: &str, records: &Records, life: Duration) {
        let is_document = lock(&self.cache).get_mut(client).map(|it| it.is_used = true).is_some();
        if is_document && let Err(error) = records.push(USED, client, MAX_CACHED, life).await {
            tracing::debug!(%error, "cannot note that a client has users");
        }
    }

    async fn fetch(&self, id: &str) -> Result<(Vec<u8>, Duration), String> {
        // This client follows no redirect, and connects only to the addresses that were checked.
        let (url, http) = self.guard.client_for_post(id).await.map_err(|it| it.to_string())?;
        let response = http.get(url).header(ACCEPT, "application/json").send().await;
        let response = response.map_err(|error| root_cause(&error))?;
        if response.status() != StatusCode::OK {
            return Err(format!("HTTP {}", response.status()));
        }
        let age = max_age(response.headers());
        let body = read_limited(response, MAX_BYTES).await.map_err(|error| root_cause(&error))?;
        if body.len() > MAX_BYTES {
            return Err(format!("it has more than {MAX_BYTES} bytes"));
        }
        Ok((body, age))
    }

    fn remember(&self, key: String, cached: Cached) {
        let mut cache = lock(&self.cache);
        cache.insert(key, cached);
        if cache.len() > MAX_CACHED {
            let least = cache.iter().min_by_key(|(_, it)| (it.is_used, it.fresh_until));
            if let Some(key) = least.map(|(key, _)| key.clone()) {
                cache.remove(&key);
            }
        }
    }
}

fn read(id: &str, document: &[u8]) -> Result<Client> {
    let document: Value = serde_json::from_slice(document).unwrap_or_default();
    if document["client_id"] != id {
        return Err(invalid_client("The client's metadata document is not for this client_id."));
    }
    let (Some(name), Some(uris)) =
        (document["client_name"].as_str(), document["redirect_uris"].as_array())
    else {
        return Err(invalid_client("The client's document lacks client_name or redirect_uris."));
    };
    let method = &document["token_endpoint_auth_method"];
    let others = document["token_endpoint_auth_methods_supported"].as_array();
    let is_public = others.into_iter().flatten().chain([method]).any(|method| method == "none");
    if !(is_public || method.is_null()) || !document["client_secret"].is_null() {
        return Err(invalid_client("A client with a metadata document must be a public client."));
    }
    let uris = uris.iter().filter_map(Value::as_str).filter(|uri| Destination::of(uri).is_some());
    let redirect_uris = uris.map(String::from).collect();
    Ok(Client { name: display_name(name), redirect_uris, secret: None })
}

fn max_age(headers: &HeaderMap) -> Duration {
    let values = headers.get_all(CACHE_CONTROL).iter().filter_map(|value| value.to_str().ok());
    let ages = values.flat_map(|value| value.split(',')).filter_map(|directive| {
        match directive.trim().to_ascii_lowercase().as_str() {
            "no-store" | "no-cache" => Some(0),
            other => other.strip_prefix("max-age=")?.parse().ok(),
        }
    });
    ages.min().map_or(DEFAULT_AGE, Duration::from_secs).min(MAX_AGE)
}

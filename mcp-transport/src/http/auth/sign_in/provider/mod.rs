//! The server as a client of the provider at which users sign in.

mod connection;
mod exchange;
mod github;
mod identity;
mod settings;

use std::{sync::Arc, time::Duration};

use mcp_core::engine::check_scope;
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};

use self::connection::Connection;
pub use self::settings::Endpoints;
pub(super) use self::{
    exchange::{ProviderTokens, Secrets},
    settings::{Kind, Settings, is_tenant_id},
};
use super::failure::{Failure, Result, invalid_grant};
use crate::{issuer::secure_url, outbound::origin};

/// How long discovered endpoints are used before the provider is asked again.
const DISCOVERY_AGE: Duration = Duration::from_secs(60 * 60);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Anybody can bring a made-up code to the callback. Refreshes do not count towards this.
const MAX_CODE_EXCHANGES: usize = 64;
/// The parameters of the authorization request on which its safety rests.
const OWN_PARAMETERS: [&str; 9] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

pub(super) struct Provider {
    /// What users call the provider.
    pub name: String,
    /// What identifies the provider, and starts a caller's key where no ID token names an issuer.
    pub issuer: String,
    settings: Settings,
    callback: String,
    /// The GitHub organizations to ask about.
    organizations: Vec<String>,
    /// The outcome of the last discovery, and when the next is due, if ever.
    connection: Mutex<(Result<Arc<Connection>>, Option<Instant>)>,
    code_exchanges: Semaphore,
}

/// Logs why the provider's answer is not accepted. The client learns only that it was not.
fn refused(cause: impl AsRef<str>) -> Failure {
    tracing::info!(cause = cause.as_ref(), "the provider did not confirm a user");
    invalid_grant("The provider did not confirm the user. Sign in again.")
}

impl Provider {
    pub fn new(
        settings: &Settings,
        callback: String,
        organizations: Vec<String>,
    ) -> Result<Self, String> {
        if settings.client_id.is_empty() || settings.client_secret.is_empty() {
            return Err("the client's id or secret is empty".to_owned());
        }
        settings.scopes.iter().try_for_each(|scope| check_scope(scope))?;
        let mut names = settings.parameters.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names.find(|name| OWN_PARAMETERS.contains(name)) {
            return Err(format!("`provider_parameter` cannot set `{name}`"));
        }
        let url = secure_url(&settings.url).map_err(|cause| format!("the provider {cause}"))?;
        let issuer = match &settings.kind {
            Kind::Entra(tenant) => format!("{}/{tenant}/v2.0", settings.url),
            Kind::Explicit(Endpoints { id_tokens: Some((issuer, _)), .. }) => issuer.clone(),
            Kind::Explicit(_) => origin(&url),
            _ => settings.url.clone(),
        };
        // Discovery waits for the first sign-in, so that the server starts during an outage.
        let connection = match Connection::fixed(settings, !organizations.is_empty())? {
            Some(connection) => (Ok(Arc::new(connection)), None),
            None => (Err(Failure::Unavailable(String::new())), Some(Instant::now())),
        };
        Ok(Self {
            name: settings.name(),
            issuer,
            settings: settings.clone(),
            callback,
            organizations,
            connection: connection.into(),
            code_exchanges: Semaphore::new(MAX_CODE_EXCHANGES),
        })
    }

    /// Returns the provider's endpoints. Requests share a discovery, and old endpoints outlast a
    /// failed one.
    pub async fn connection(&self) -> Result<Arc<Connection>> {
        let (known, due) = &mut *self.connection.lock().await;
        if due.is_some_and(|due| due <= Instant::now()) {
            let found = Connection::discover(&self.settings).await;
            let pause = if found.is_ok() { DISCOVERY_AGE } else { PAUSE_AFTER_FAILURE };
            *due = Some(Instant::now() + pause);
            if found.is_ok() || known.is_err() {
                *known = found.map(Arc::new).map_err(Failure::Unavailable);
            }
        }
        known.clone()
    }
}

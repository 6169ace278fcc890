//! What is kept of one login, and its stored format.

use std::{collections::BTreeSet, time::UNIX_EPOCH};

use mcp_core::{
    Runtime,
    serde::{Deserialize, Serialize},
    serde_json::{self, Value, json},
};

use super::dpop::DpopKey;
use crate::TokioRuntime;

/// Format 2 adds `tokens.dpop`. A login without that is written in format 1, which 0.1.0 reads.
const FIRST_VERSION: u64 = 1;
const DPOP_VERSION: u64 = 2;

pub(super) type Scopes = BTreeSet<String>;

/// A login as it is stored. Every field is valid only for this `issuer`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(crate = "mcp_core::serde")]
pub(super) struct Record {
    pub resource: String,
    pub issuer: String,
    /// The client that the tokens were issued to, unless that was registered beforehand.
    pub client: Option<Registration>,
    /// The requested scopes, which may be more than were granted.
    pub scopes: Scopes,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(crate = "mcp_core::serde")]
pub(super) struct Registration {
    pub id: String,
    pub secret: Option<String>,
    pub method: Option<String>,
    pub redirect_uri: String,
    /// The only scopes that the client may request, if the issuer has limited them.
    pub scopes: Option<Scopes>,
    pub expires_at: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(crate = "mcp_core::serde")]
pub(super) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// When to renew: shortly before the access token expires.
    pub renew_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dpop: Option<Binding>,
}

/// The key with which tokens were requested, and which a refresh must use again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(crate = "mcp_core::serde")]
pub(super) struct Binding {
    pub key: DpopKey,
    /// An issuer may bind only the refresh token (RFC 9449, section 5).
    pub binds_access_token: bool,
}

impl Tokens {
    /// Returns the key to which the access token is bound, or `None` for a bearer token.
    pub fn proof_key(&self) -> Option<&DpopKey> {
        self.dpop.as_ref().filter(|binding| binding.binds_access_token).map(|binding| &binding.key)
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }
}

impl Record {
    pub fn access_token(&self) -> Option<&String> {
        Some(&self.tokens.as_ref()?.access)
    }

    pub fn dpop_key(&self) -> Option<&DpopKey> {
        Some(&self.tokens.as_ref()?.dpop.as_ref()?.key)
    }

    pub fn encode(&self) -> String {
        let version = if self.dpop_key().is_some() { DPOP_VERSION } else { FIRST_VERSION };
        json!({ "version": version, "login": self }).to_string()
    }

    /// Parses a stored record. It discards the error of `serde`, which could quote a token.
    pub fn decode(text: &str) -> Result<Self, String> {
        let stored: Value = serde_json::from_str(text).unwrap_or_default();
        match stored["version"].as_u64() {
            Some(version) if !(FIRST_VERSION..=DPOP_VERSION).contains(&version) => Err(format!(
                "has format {version}, and this program reads up to format {DPOP_VERSION}"
            )),
            _ => Self::deserialize(&stored["login"]).map_err(|_| "is damaged".to_owned()),
        }
    }
}

/// Returns the time in seconds since 1970, the unit of all times in a record.
pub(super) fn now() -> u64 {
    TokioRuntime::current().now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

//! A session id that describes its session, so that any process can take the session over.
//!
//! Version 2 is `2.REVISION.RANDOM.CAPABILITIES.CLIENT`: the revision's date, 128 bits in hex, and
//! two JSON objects in URL-safe Base64. They hold the client's capabilities, and its name and
//! version. `CLIENT` is empty if the client gave no name. Version 1 has no `.CLIENT`.
//!
//! A client can forge an id, and gains nothing that `initialize` would not give it.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::Handshake;
use crate::{
    protocol::{Revision, RpcError},
    util::{RawJson, Runtime},
};

/// Keeps the id well within the 4 KiB that proxies allow for all headers of a response.
const MAX_OBJECT_BYTES: usize = 768;

/// The random part of an id, as 32 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Random([u8; 32]);

impl Random {
    pub const LOWEST: Self = Self([b'0'; 32]);

    pub fn new(runtime: &dyn Runtime) -> Result<Self, RpcError> {
        let mut bytes = [0; 32];
        runtime
            .fill_random(&mut bytes)
            .map_err(|error| RpcError::internal(format!("No random numbers: {error}.")))?;
        Ok(Self(bytes.map(|byte| b"0123456789abcdef"[usize::from(byte % 16)])))
    }

    /// Accepts lowercase only: handlers see the id as text, and may use it as a key.
    pub fn read(hex: &str) -> Option<Self> {
        let digits: [u8; 32] = hex.as_bytes().try_into().ok()?;
        digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')).then_some(Self(digits))
    }
}

impl fmt::Display for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

pub(crate) fn write(random: Random, handshake: &Handshake) -> String {
    let mut capabilities = handshake.capabilities.clone();
    if capabilities.as_str().len() > MAX_OBJECT_BYTES {
        capabilities = handshake.essential_capabilities();
    }
    let encode = |json: RawJson| BASE64_URL_SAFE_NO_PAD.encode(json.as_str());
    let client = handshake.essential_client().map(encode).unwrap_or_default();
    format!("2.{}.{random}.{}.{client}", handshake.revision, encode(capabilities))
}

pub(super) fn is_version_1(id: &str) -> bool {
    id.starts_with("1.")
}

pub(crate) fn random_of(id: &str) -> Option<Random> {
    Random::read(id.get("1.YYYY-MM-DD.".len()..)?.get(..32)?)
}

/// Returns the handshake that `id` encodes, or `None` if any part of the id is invalid.
pub(crate) fn handshake_of(id: &str) -> Option<Handshake> {
    let parts: Vec<&str> = id.splitn(5, '.').collect();
    let (revision, random, capabilities, client) = match parts[..] {
        ["1", revision, random, capabilities] | ["2", revision, random, capabilities, ""] => {
            (revision, random, capabilities, None)
        }
        ["2", revision, random, capabilities, client] => {
            (revision, random, capabilities, Some(decode(client)?))
        }
        _ => return None,
    };
    let revision = revision.parse().ok().filter(|revision: &Revision| !revision.is_stateless())?;
    Random::read(random)?;
    Handshake::restore(revision, &decode(capabilities)?, client.as_deref())
}

fn decode(part: &str) -> Option<String> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(part).ok()?;
    String::from_utf8(json).ok().filter(|json| json.len() <= MAX_OBJECT_BYTES)
}

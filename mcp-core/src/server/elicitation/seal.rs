//! Seals the journal into a `requestState`, which a client can neither read nor change.
//!
//! Version 1 is URL-safe Base64 of the byte 1, a nonce of 24 bytes, and the journal's JSON under
//! XChaCha20-Poly1305. Its associated data is the SHA-256 of the call that it belongs to.

use std::sync::OnceLock;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::Journal;
use crate::{
    protocol::{Result, RpcError},
    service::Context,
    util::{
        BuildError, RawJson,
        json::{Members, items, unquote},
    },
};

const VERSION: u8 = 1;
const NONCE_BYTES: usize = 24;

/// The keys for `requestState`. The first key seals, and any of them opens.
#[derive(Default)]
pub(crate) struct Keys {
    given: Vec<[u8; 32]>,
    random: OnceLock<[u8; 32]>,
}

/// The digest of the call that a state belongs to.
pub(crate) struct Binding([u8; 32]);

impl Binding {
    pub fn new(server: &str, method: &str, subject: &str, arguments: &str, cx: &Context) -> Self {
        let mut hash = Sha256::new();
        add_json(&mut hash, RawJson::of(&(server, cx.caller().key(), method, subject)).as_str());
        add_json(&mut hash, arguments);
        Self(hash.finalize().into())
    }
}

impl Keys {
    /// Parses the keys that an author has `given`, or else those in `MCP_STATE_KEY`.
    pub fn new(given: Option<String>) -> Result<Self, BuildError> {
        let from_variable = || {
            Some(std::env::var_os("MCP_STATE_KEY")?.to_string_lossy().into_owned())
                .filter(|keys| !keys.trim().is_empty())
        };
        let origin = if given.is_some() { "`sealing_keys`" } else { "MCP_STATE_KEY" };
        let Some(list) = given.or_else(from_variable) else { return Ok(Self::default()) };
        Self::parse(&list).map_err(|cause| BuildError::new(origin, cause))
    }

    /// Reads a comma-separated list. An error never contains a key.
    fn parse(list: &str) -> Result<Self, String> {
        let mut keys = Self::default();
        for (index, hex) in list.split(',').enumerate() {
            let mut key = [0; 32];
            let mut digits = hex.trim().chars();
            let mut digit = || digits.next()?.to_digit(16);
            let read = key.iter_mut().try_for_each(|byte| {
                *byte = (digit()? << 4 | digit()?) as u8;
                Some(())
            });
            if read.is_none() || digits.next().is_some() {
                let number = index + 1;
                return Err(format!(
                    "key {number} is not 64 hex digits; `openssl rand -hex 32` makes one"
                ));
            }
            keys.given.push(key);
        }
        Ok(keys)
    }

    /// Returns true if the keys were configured, so that other processes can have the same ones.
    pub fn are_shared(&self) -> bool {
        !self.given.is_empty()
    }

    pub fn seal(
        &self,
        content: &impl Serialize,
        binding: &Binding,
        cx: &Context,
    ) -> Result<String> {
        let (mut nonce, mut fresh) = ([0; NONCE_BYTES], [0; 32]);
        cx.runtime().fill_random(&mut nonce)?;
        cx.runtime().fill_random(&mut fresh)?;
        let key = self.given.first().unwrap_or_else(|| self.random.get_or_init(|| fresh));
        let json = RawJson::of(content);
        let payload = Payload { msg: json.as_str().as_bytes(), aad: &binding.0 };
        let sealed = XChaCha20Poly1305::new(key.into())
            .encrypt(&nonce.into(), payload)
            .map_err(|_| "The state is too large to seal.")?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&[VERSION], &nonce[..], &sealed].concat()))
    }

    pub fn unseal<T: DeserializeOwned>(&self, state: &str, binding: &Binding) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(state).ok()?;
        let (nonce, sealed) = bytes.strip_prefix(&[VERSION])?.split_first_chunk::<NONCE_BYTES>()?;
        let opened = self.given.iter().chain(self.random.get()).find_map(|key| {
            let payload = Payload { msg: sealed, aad: &binding.0 };
            XChaCha20Poly1305::new(key.into()).decrypt(nonce.into(), payload).ok()
        })?;
        serde_json::from_slice(&opened).ok()
    }

    pub fn open(&self, state: &str, binding: &Binding, cx: &Context) -> Result<Journal, RpcError> {
        let journal: Journal = self.unseal(state, binding).ok_or_else(foreign_state)?;
        if journal.expires <= cx.runtime().millis() {
            return Err(refuse_state("has expired (`answer_time`)"));
        }
        Ok(journal)
    }
}

pub(crate) fn refuse_state(fault: &str) -> RpcError {
    RpcError::invalid_params(format!("`requestState` {fault}. Call again without it."))
}

pub(crate) fn foreign_state() -> RpcError {
    refuse_state("was altered, or is from another call, caller or key")
}

/// Returns a short digest of a JSON value, which does not depend on the order of its keys.
pub(super) fn digest(json: &RawJson) -> String {
    let mut hash = Sha256::new();
    add_json(&mut hash, json.as_str());
    BASE64_URL_SAFE_NO_PAD.encode(&hash.finalize()[..18])
}

/// Hashes a value, ignoring its spacing, its escapes and the order of its keys, all of which a
/// client may change between rounds. Numbers count as written, so that no digit is lost.
fn add_json(hash: &mut Sha256, json: &str) {
    let mut add = |kind: u8, length: usize, text: &str| {
        hash.update([kind]);
        hash.update((length as u64).to_be_bytes());
        hash.update(text);
    };
    if let Some(text) = unquote(json) {
        add(b'"', text.len(), &text);
    } else if let Some(Members(mut members)) = Members::parse(json) {
        members.sort_by(|(one, _), (other, _)| one.cmp(other));
        add(b'{', members.len(), "");
        members.iter().for_each(|(key, _)| add(b':', key.len(), key));
        members.iter().for_each(|(_, value)| add_json(hash, value));
    } else if let Some(length) = items(json).map(Iterator::count) {
        add(b'[', length, "");
        items(json).into_iter().flatten().for_each(|item| add_json(hash, item));
    } else {
        add(b'=', json.len(), json);
    }
}

//! Encrypts what clients, browsers and the store hold for the server.
//!
//! Version 1 is the byte 1, a nonce of 24 bytes, and JSON under XChaCha20-Poly1305, whose associated
//! data says what the value is for. As text it is URL-safe Base64. The key is derived from a
//! configured key and the issuer, so that no other server opens the value.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use mcp_core::serde_json;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::failure::{Failure, Result};

const VERSION: u8 = 1;
const NONCE_BYTES: usize = 24;

/// What a sealed value is for. It opens for no other purpose.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    ClientId,
    /// The form of the consent page, in the browser that has this cookie.
    Consent(&'a str),
    /// The cookie of a sign-in that has gone to the provider with this `state`.
    Callback(&'a str),
    Code,
    AccessToken,
    RefreshToken,
    /// The record at this key of the store.
    Record(&'a str),
}

impl Purpose<'_> {
    fn associated_data(self) -> String {
        match self {
            Self::ClientId => "client_id".to_owned(),
            Self::Consent(browser) => format!("consent {browser}"),
            Self::Callback(state) => format!("callback {state}"),
            Self::Code => "code".to_owned(),
            Self::AccessToken => "access_token".to_owned(),
            Self::RefreshToken => "refresh_token".to_owned(),
            Self::Record(key) => format!("record {key}"),
        }
    }
}

/// The first key seals, and any of them opens.
#[derive(Clone)]
pub(super) struct Keys(Vec<[u8; 32]>);

impl Keys {
    /// Reads a comma-separated list. An error never contains a key.
    pub fn parse(list: &str, issuer: &str) -> Result<Self, String> {
        let derive = |(index, hex): (usize, &str)| {
            let digits: Option<Vec<_>> = hex.trim().chars().map(|it| it.to_digit(16)).collect();
            let digits = digits.filter(|digits| digits.len() == 64).ok_or_else(|| {
                format!("key {} is not 64 hex digits; `openssl rand -hex 32` makes one", index + 1)
            })?;
            let given = Vec::from_iter(digits.chunks(2).map(|it| ((it[0] << 4) | it[1]) as u8));
            let label = format!("tenon sign-in {issuer}");
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &given), label.as_bytes());
            <[u8; 32]>::try_from(tag.as_ref()).map_err(|error| error.to_string())
        };
        list.split(',').enumerate().map(derive).collect::<Result<_, _>>().map(Self)
    }

    pub fn seal_bytes(&self, purpose: Purpose, content: &impl Serialize) -> Result<Vec<u8>> {
        let failed = || Failure::Unavailable("a value cannot be sealed".to_owned());
        let nonce = random_bytes::<NONCE_BYTES>()?;
        let json = serde_json::to_vec(content).map_err(|_| failed())?;
        let data = purpose.associated_data();
        let sealed = XChaCha20Poly1305::new((&self.0[0]).into())
            .encrypt(&nonce.into(), Payload { msg: &json, aad: data.as_bytes() })
            .map_err(|_| failed())?;
        Ok([&[VERSION], &nonce[..], &sealed].concat())
    }

    pub fn open_bytes<T: DeserializeOwned>(&self, purpose: Purpose, bytes: &[u8]) -> Option<T> {
        let (nonce, sealed) = bytes.strip_prefix(&[VERSION])?.split_first_chunk::<NONCE_BYTES>()?;
        let data = purpose.associated_data();
        let json = self.0.iter().find_map(|key| {
            let payload = Payload { msg: sealed, aad: data.as_bytes() };
            XChaCha20Poly1305::new(key.into()).decrypt(nonce.into(), payload).ok()
        })?;
        serde_json::from_slice(&json).ok()
    }

    pub fn seal(&self, purpose: Purpose, content: &impl Serialize) -> Result<String> {
        Ok(BASE64.encode(self.seal_bytes(purpose, content)?))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, text: &str) -> Option<T> {
        self.open_bytes(purpose, &BASE64.decode(text).ok()?)
    }
}

pub(super) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::Unavailable(format!("there is no randomness: {error}")))?;
    Ok(bytes)
}

/// Returns `N` random bytes in URL-safe Base64.
pub(super) fn random<const N: usize>() -> Result<String> {
    Ok(BASE64.encode(random_bytes::<N>()?))
}

/// Returns the SHA-256 of `text` in URL-safe Base64, which is also PKCE's `S256`. Comparing two
/// digests takes no constant time, since what the time reveals does not lead back to the text.
pub(super) fn digest(text: &str) -> String {
    BASE64.encode(Sha256::digest(text))
}

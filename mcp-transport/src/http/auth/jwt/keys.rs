//! A set of an issuer's public keys, which verifies signatures and caches verified tokens.

use std::{
    collections::HashMap,
    sync::{Mutex, Once},
};

use aws_lc_rs::digest::{SHA256, digest};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    crypto::aws_lc::DEFAULT_PROVIDER,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse},
};
use mcp_core::{Caller, Object, serde::Deserialize, serde_json::Value};

use super::{key_encoding::normalize, token::Token};
use crate::util::{excerpt, lock};

const MAX_CACHED_TOKENS: usize = 1024;
const MAX_CACHED_TOKEN_BYTES: usize = 8 << 10;
/// So that a set full of broken keys does not fill the log.
const MAX_REPORTED_KEYS: usize = 16;
const NOT_FOR_SIGNATURES: &str = "it is not for signatures";

pub(super) struct KeySet {
    keys: Vec<Key>,
    /// The id of each key that is left out, and the cause.
    skipped: Vec<(String, &'static str)>,
    skipped_logged: Once,
    /// Verified tokens, by their hash. The cache is dropped with the set, so it cannot outlive a
    /// key.
    verified: Mutex<HashMap<Vec<u8>, Caller>>,
}

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
}

impl Key {
    /// Parses a JWK. Fails for a shared secret, an encryption key or an unknown key type.
    fn read(json: &Value) -> Result<Self, &'static str> {
        const MALFORMED: &str = "a member is missing or malformed";
        const UNSUPPORTED: &str = "it is no RSA, P-256, P-384 or Ed25519 key";
        let jwk = Jwk::deserialize(normalize(json)?).map_err(|_| MALFORMED)?;
        let common = &jwk.common;
        let signs = common.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature)
            && common.key_operations.as_ref().is_none_or(|it| it.contains(&KeyOperations::Verify));
        if !signs {
            return Err(NOT_FOR_SIGNATURES);
        }
        let mut algorithms = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms().to_vec(),
            AlgorithmParameters::EllipticCurve(key) => match key.curve {
                EllipticCurve::P256 => vec![Algorithm::ES256],
                EllipticCurve::P384 => vec![Algorithm::ES384],
                _ => return Err(UNSUPPORTED),
            },
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
                vec![Algorithm::EdDSA]
            }
            _ => return Err(UNSUPPORTED),
        };
        if let Some(only) = json["alg"].as_str().map(algorithm) {
            algorithms.retain(|algorithm| Some(*algorithm) == only);
        }
        if algorithms.is_empty() {
            return Err("its `alg` is no signature algorithm for its type");
        }
        let public = DecodingKey::from_jwk(&jwk).map_err(|_| MALFORMED)?;
        Ok(Self { id: jwk.common.key_id, algorithms, public })
    }

    fn has_signed(&self, token: &Token) -> bool {
        // jsonwebtoken panics if it has to choose a provider in a program that enables both.
        self.algorithms.contains(&token.algorithm)
            && (DEFAULT_PROVIDER.verifier_factory)(&token.algorithm, &self.public)
                .is_ok_and(|key| key.verify(token.signed.as_bytes(), &token.signature).is_ok())
    }
}

/// Returns the algorithm with this name, unless it is symmetric or unknown.
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    let known = if name == "Ed25519" { Some(Algorithm::EdDSA) } else { name.parse().ok() };
    known.filter(|known| known.family() != AlgorithmFamily::Hmac)
}

impl KeySet {
    /// Reads a JWK Set. Unusable keys are ignored, as RFC 7517 asks.
    pub fn read(set: &Object) -> Result<Self, String> {
        let listed = set.get("keys").and_then(Value::as_array);
        let (mut keys, mut skipped) = (Vec::new(), Vec::new());
        for json in listed.ok_or("the key set has no list `keys`")? {
            match Key::read(json) {
                Ok(key) => keys.push(key),
                Err(cause) if skipped.len() < MAX_REPORTED_KEYS => {
                    skipped.push((excerpt(json["kid"].as_str().unwrap_or_default()), cause));
                }
                Err(_) => {}
            }
        }
        Ok(Self { keys, skipped, skipped_logged: Once::new(), verified: Mutex::default() })
    }

    /// Says for each key that is left out why it is.
    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.skipped.iter().map(|(id, cause)| format!("the key {id:?} is skipped, since {cause}"))
    }

    /// Logs when the set is first used, since a fixed set is read before `run` has set up logging.
    fn log_skipped(&self) {
        self.skipped_logged.call_once(|| {
            for (kid, cause) in &self.skipped {
                // Issuers such as Keycloak always publish a key for encryption too.
                if *cause == NOT_FOR_SIGNATURES {
                    tracing::debug!(kid, cause, "skipped a key of a JWK Set");
                } else {
                    tracing::warn!(kid, cause, "skipped a key of a JWK Set");
                }
            }
        });
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Returns whether a key of this set signed `token`, or `None` if its key may be missing here.
    pub fn has_signed(&self, token: &Token) -> Option<bool> {
        self.log_skipped();
        let is_candidate =
            |key: &&Key| key.id.is_none() || token.key_id.is_none() || key.id == token.key_id;
        if self.keys.iter().filter(is_candidate).any(|key| key.has_signed(token)) {
            return Some(true);
        }
        self.keys.iter().any(|key| key.id.is_some() && key.id == token.key_id).then_some(false)
    }

    pub fn cached_caller(&self, token: &str) -> Option<Caller> {
        let hash = digest(&SHA256, token.as_bytes());
        lock(&self.verified).get(hash.as_ref()).cloned()
    }

    /// Caches a verified token. A full cache is cleared, which costs each caller one verification.
    pub fn cache_caller(&self, token: &str, caller: &Caller) {
        if token.len() <= MAX_CACHED_TOKEN_BYTES {
            let hash = digest(&SHA256, token.as_bytes());
            let mut verified = lock(&self.verified);
            if verified.len() >= MAX_CACHED_TOKENS {
                verified.clear();
            }
            verified.insert(hash.as_ref().to_vec(), caller.clone());
        }
    }
}

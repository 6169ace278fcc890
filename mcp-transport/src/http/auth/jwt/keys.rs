//! A set of an issuer's public keys, which verifies signatures and caches verified tokens.

use std::{collections::HashMap, sync::Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    crypto::aws_lc::DEFAULT_PROVIDER,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse},
};
use mcp_core::{Caller, Object, serde::Deserialize, serde_json::Value};

use super::token::Token;
use crate::util::lock;

const MAX_CACHED_TOKENS: usize = 1024;
const MAX_CACHED_TOKEN_BYTES: usize = 8 << 10;

pub(super) struct KeySet {
    keys: Vec<Key>,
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
    /// Parses a JWK. Returns `None` for a shared secret, an encryption key or an unknown key type.
    fn read(json: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(json).ok()?;
        let mut algorithms = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms().to_vec(),
            AlgorithmParameters::EllipticCurve(key) => match key.curve {
                EllipticCurve::P256 => vec![Algorithm::ES256],
                EllipticCurve::P384 => vec![Algorithm::ES384],
                _ => return None,
            },
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
                vec![Algorithm::EdDSA]
            }
            _ => return None,
        };
        if let Some(only) = json["alg"].as_str().map(algorithm) {
            algorithms.retain(|algorithm| Some(*algorithm) == only);
        }
        let public = DecodingKey::from_jwk(&jwk).ok()?;
        let common = jwk.common;
        let signs = common.public_key_use.is_none_or(|usage| usage == PublicKeyUse::Signature)
            && common.key_operations.is_none_or(|all| all.contains(&KeyOperations::Verify));
        (signs && !algorithms.is_empty()).then_some(Self { id: common.key_id, algorithms, public })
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
        let keys = set.get("keys").and_then(Value::as_array);
        let keys = keys.ok_or("the key set has no list `keys`")?;
        Ok(Self { keys: keys.iter().filter_map(Key::read).collect(), verified: Mutex::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Returns whether a key of this set signed `token`, or `None` if its key may be missing here.
    pub fn has_signed(&self, token: &Token) -> Option<bool> {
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

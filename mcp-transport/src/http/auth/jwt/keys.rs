//! An issuer's public keys at one time, and the signatures that they have made.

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

const MOST_REMEMBERED: usize = 1024;
const LONGEST_REMEMBERED: usize = 8 << 10;

pub(super) struct KeySet {
    keys: Vec<Key>,
    /// Tokens that have passed, by their hash. They go with the set, and so with a withdrawn key.
    passed: Mutex<HashMap<Vec<u8>, Caller>>,
}

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
}

impl Key {
    /// `None` for a shared secret, a key for encryption, or one of an unknown kind.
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
        let (public, about) = (DecodingKey::from_jwk(&jwk).ok()?, jwk.common);
        let signs = about.public_key_use.is_none_or(|usage| usage == PublicKeyUse::Signature)
            && about.key_operations.is_none_or(|all| all.contains(&KeyOperations::Verify));
        (signs && !algorithms.is_empty()).then_some(Self { id: about.key_id, algorithms, public })
    }

    fn has_signed(&self, token: &Token) -> bool {
        // The crate's default provider panics in a program that has both of its backends.
        self.algorithms.contains(&token.algorithm)
            && (DEFAULT_PROVIDER.verifier_factory)(&token.algorithm, &self.public)
                .is_ok_and(|key| key.verify(token.signed.as_bytes(), &token.signature).is_ok())
    }
}

/// The asymmetric algorithm of this name.
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    let known = if name == "Ed25519" { Some(Algorithm::EdDSA) } else { name.parse().ok() };
    known.filter(|known| known.family() != AlgorithmFamily::Hmac)
}

impl KeySet {
    /// Reads a JWK Set. Keys that are of no use are passed over, as RFC 7517 asks.
    pub fn read(set: &Object) -> Result<Self, String> {
        let keys = set.get("keys").and_then(Value::as_array);
        let keys = keys.ok_or("the key set has no list `keys`")?;
        Ok(Self { keys: keys.iter().filter_map(Key::read).collect(), passed: Mutex::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether one of the keys has signed `token`, or `None` if one that is not here may have.
    pub fn has_signed(&self, token: &Token) -> Option<bool> {
        let may_be =
            |key: &&Key| key.id.is_none() || token.key_id.is_none() || key.id == token.key_id;
        if self.keys.iter().filter(may_be).any(|key| key.has_signed(token)) {
            return Some(true);
        }
        self.keys.iter().any(|key| key.id.is_some() && key.id == token.key_id).then_some(false)
    }

    pub fn recall(&self, token: &str) -> Option<Caller> {
        let hash = digest(&SHA256, token.as_bytes());
        lock(&self.passed).get(hash.as_ref()).cloned()
    }

    /// When the table is full it starts anew, which costs each caller one check of a signature.
    pub fn remember(&self, token: &str, caller: &Caller) {
        if token.len() <= LONGEST_REMEMBERED {
            let (hash, mut passed) = (digest(&SHA256, token.as_bytes()), lock(&self.passed));
            if passed.len() >= MOST_REMEMBERED {
                passed.clear();
            }
            passed.insert(hash.as_ref().to_vec(), caller.clone());
        }
    }
}

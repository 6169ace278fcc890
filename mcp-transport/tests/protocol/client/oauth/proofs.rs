//! The mock's check of DPoP proofs (RFC 9449, section 4.3).

use std::{
    collections::{HashMap, HashSet},
    time::UNIX_EPOCH,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::ThumbprintHash};
use mcp_core::Runtime;
use mcp_transport::TokioRuntime;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Default)]
pub struct Proofs {
    /// The nonce that a path requires.
    pub nonces: HashMap<&'static str, String>,
    /// The nonce that a path gives out, where that is not the one that it requires.
    pub offers: HashMap<&'static str, String>,
    /// The thumbprint of the key to which each token is bound.
    pub bound: HashMap<String, String>,
    /// What was wrong with each bad proof.
    pub faults: Vec<String>,
    used: HashSet<String>,
}

impl Proofs {
    /// Returns the key's thumbprint and the nonce, if the proof is good for this request.
    pub fn verify(
        &mut self,
        proof: &str,
        method: &str,
        url: &str,
        authorization: &str,
    ) -> Option<(String, Value)> {
        let outcome = self.check(proof, method, url, authorization);
        outcome.map_err(|fault| self.faults.push(format!("{url}: {fault}"))).ok()
    }

    fn check(
        &mut self,
        proof: &str,
        method: &str,
        url: &str,
        authorization: &str,
    ) -> anyhow::Result<(String, Value)> {
        let header = jsonwebtoken::decode_header(proof)?;
        anyhow::ensure!(header.typ.as_deref() == Some("dpop+jwt"));
        let jwk = header.jwk.ok_or_else(|| anyhow::anyhow!("no key"))?;
        let mut checks = Validation::new(Algorithm::ES256);
        checks.required_spec_claims.clear();
        let key = DecodingKey::from_jwk(&jwk)?;
        let claims = jsonwebtoken::decode::<Value>(proof, &key, &checks)?.claims;

        let token = authorization.strip_prefix("DPoP ");
        let hash = token.map(|token| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token)));
        let now = TokioRuntime::current().now().duration_since(UNIX_EPOCH)?.as_secs();
        anyhow::ensure!(claims["htm"] == method && claims["htu"] == url, "{claims}");
        anyhow::ensure!(claims["ath"] == json!(hash));
        anyhow::ensure!(claims["iat"].as_u64().is_some_and(|time| time.abs_diff(now) <= 300));
        anyhow::ensure!(claims["jti"].as_str().is_some_and(|id| self.used.insert(id.into())));
        Ok((jwk.thumbprint(ThumbprintHash::SHA256)?, claims["nonce"].clone()))
    }
}

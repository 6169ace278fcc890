//! Makes a key and signs tokens, which keeps cryptography out of the driver's build.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcp_core::Result;
use mcp_core::serde_json::json;

pub const NAME: &str = "https://login.example.com";
pub const AUDIENCE: &str = "https://mcp.example.com/mcp";
/// The server remembers 1,024 tokens, so it has forgotten each of these when its turn comes again.
const TOKENS: usize = 4096;
const LIFE_IN_SECONDS: u64 = 7 * 24 * 3600;

/// A line with the key set, and then one for each token.
pub fn print_keys_and_tokens() -> Result<()> {
    let key = KeyPair::generate(KeySize::Rsa2048)?;
    let PublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
    println!(
        "{}",
        json!({ "keys": [{ "kty": "RSA", "kid": "1", "n": encode(n), "e": encode(e) }] })
    );

    let header = encode(json!({ "alg": "RS256", "typ": "at+jwt", "kid": "1" }).to_string());
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let mut signature = vec![0; key.public_modulus_len()];
    for number in 0..TOKENS {
        let claims = json!({
            "iss": NAME, "aud": AUDIENCE, "sub": "ada", "client_id": "bench", "scope": "read write",
            "iat": now, "exp": now + LIFE_IN_SECONDS, "jti": number.to_string(),
        });
        let signed = format!("{header}.{}", encode(claims.to_string()));
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)?;
        println!("{signed}.{}", encode(&signature));
    }
    Ok(())
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

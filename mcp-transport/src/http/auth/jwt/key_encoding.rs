//! Rewrites the numbers of a JWK as RFC 7518 wants them. Their values stay the same.

use std::ops::RangeInclusive;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcp_core::serde_json::Value;

/// 2,048 to 8,192 bits. The signature algorithms take no other size.
const MODULUS_BYTES: RangeInclusive<usize> = 256..=1024;

/// Returns `jwk` in base64url without padding, and without the zero byte that libraries for signed
/// integers put before an RSA modulus (RFC 7518, section 6.3.1.1).
pub(super) fn normalize(jwk: &Value) -> Result<Value, &'static str> {
    let mut normal = jwk.clone();
    for name in ["n", "e", "x", "y"] {
        let Some(text) = jwk[name].as_str() else { continue };
        let text = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
        let mut bytes = BASE64.decode(text).map_err(|_| "a number in it is not base64")?;
        // A curve's coordinates have a fixed length, so their zeros stay.
        if matches!(name, "n" | "e") {
            bytes.drain(..bytes.iter().take_while(|byte| **byte == 0).count());
        }
        if name == "n" && !MODULUS_BYTES.contains(&bytes.len()) {
            return Err("its modulus does not have 2,048 to 8,192 bits");
        }
        normal[name] = BASE64.encode(bytes).into();
    }
    Ok(normal)
}

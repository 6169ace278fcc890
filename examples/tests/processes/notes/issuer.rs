//! An authorization server on loopback that has one key.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use jsonwebtoken::{Algorithm::EdDSA, EncodingKey, Header, jwk::Jwk};
use mcp_core::serde_json::{Value, json};

/// What comes before an Ed25519 seed in PKCS #8.
const PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct SigningKey(EncodingKey);

impl SigningKey {
    pub fn new() -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).unwrap();
        Self(EncodingKey::from_ed_der(&[PKCS8, &seed].concat()))
    }

    pub fn public(&self) -> Jwk {
        Jwk::from_encoding_key(&self.0, EdDSA).unwrap()
    }

    /// A token with these claims, for an hour.
    pub fn sign(&self, mut claims: Value) -> String {
        claims["exp"] = (jsonwebtoken::get_current_timestamp() + 3600).into();
        jsonwebtoken::encode(&Header::new(EdDSA), &claims, &self.0).unwrap()
    }
}

pub struct Issuer {
    pub url: String,
    key: SigningKey,
}

impl Issuer {
    pub fn start() -> Self {
        let key = SigningKey::new();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        // One document at every path is both its metadata and its key set.
        let body = json!({ "issuer": url, "jwks_uri": url, "keys": [key.public()] }).to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
            }
        });
        Self { url, key }
    }

    pub fn token(&self, subject: &str, audience: &str) -> String {
        self.key.sign(json!({ "iss": self.url, "aud": audience, "sub": subject }))
    }
}

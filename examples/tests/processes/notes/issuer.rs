//! An authorization server on loopback that has one key.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use jsonwebtoken::{Algorithm::EdDSA, EncodingKey, Header, jwk::Jwk};
use mcp_core::serde_json::json;

/// What comes before an Ed25519 seed in PKCS #8.
const PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct Issuer {
    pub url: String,
    key: EncodingKey,
}

impl Issuer {
    pub fn start() -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).unwrap();
        let key = EncodingKey::from_ed_der(&[PKCS8, &seed].concat());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        // One document at every path is both its metadata and its key set.
        let keys = [Jwk::from_encoding_key(&key, EdDSA).unwrap()];
        let body = json!({ "issuer": url, "jwks_uri": url, "keys": keys }).to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
            }
        });
        Self { url, key }
    }

    pub fn token(&self, subject: &str, audience: &str) -> String {
        let expiry = jsonwebtoken::get_current_timestamp() + 3600;
        let claims = json!({ "iss": self.url, "aud": audience, "sub": subject, "exp": expiry });
        jsonwebtoken::encode(&Header::new(EdDSA), &claims, &self.key).unwrap()
    }
}

//! Keys that sign tokens, and an authorization server on loopback that publishes them.

use std::{
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::UNIX_EPOCH,
};

use aws_lc_rs::{hmac, rand::SystemRandom, rsa::KeySize, signature::*};
use axum::{http::StatusCode, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use mcp_core::Runtime;
use mcp_transport::{TokioRuntime, http::Jwt};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const ISSUER: &str = "https://login.example";
pub const AUDIENCE: &str = "https://mcp.example/mcp";

/// Making one takes long.
pub static RSA: LazyLock<Key> =
    LazyLock::new(|| Key::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap()));

pub enum Key {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Secret(Vec<u8>),
}

impl Key {
    pub fn ecdsa(algorithm: &'static EcdsaSigningAlgorithm) -> Self {
        Self::Ecdsa(EcdsaKeyPair::generate(algorithm).unwrap())
    }

    pub fn ed25519() -> Self {
        Self::Ed25519(Ed25519KeyPair::generate().unwrap())
    }

    /// What everybody can know of it.
    pub fn public(&self) -> &[u8] {
        match self {
            Self::Rsa(key) => key.public_key().as_ref(),
            Self::Ecdsa(key) => key.public_key().as_ref(),
            Self::Ed25519(key) => key.public_key().as_ref(),
            Self::Secret(secret) => secret,
        }
    }

    pub fn jwk(&self, id: &str) -> Value {
        let (text, public) = (|bytes: &[u8]| BASE64.encode(bytes), self.public());
        let mut jwk = match self {
            Self::Rsa(key) => {
                let modulus = key.public_key().modulus();
                json!({ "kty": "RSA", "n": text(modulus.big_endian_without_leading_zero()), "e": "AQAB" })
            }
            Self::Ecdsa(_) => {
                let (x, y) = public[1..].split_at(public.len() / 2);
                json!({ "kty": "EC", "crv": format!("P-{}", x.len() * 8), "x": text(x), "y": text(y) })
            }
            Self::Ed25519(_) => json!({ "kty": "OKP", "crv": "Ed25519", "x": text(public) }),
            Self::Secret(_) => json!({ "kty": "oct", "k": text(public) }),
        };
        jwk["kid"] = id.into();
        jwk
    }

    /// Signs in its own way, whatever `header` says. Only RSA looks there, for its padding.
    pub fn sign(&self, header: Value, claims: &Value) -> String {
        let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let (message, random) = (signed.as_bytes(), SystemRandom::new());
        let signature = match self {
            Self::Rsa(key) => {
                let padding =
                    if header["alg"] == "PS256" { &RSA_PSS_SHA256 } else { &RSA_PKCS1_SHA256 };
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(padding, &random, message, &mut signature).unwrap();
                BASE64.encode(signature)
            }
            Self::Ecdsa(key) => BASE64.encode(key.sign(&random, message).unwrap()),
            Self::Ed25519(key) => BASE64.encode(key.sign(message)),
            Self::Secret(secret) => {
                BASE64.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), message))
            }
        };
        format!("{signed}.{signature}")
    }
}

pub fn header(algorithm: &str, key_id: &str) -> Value {
    json!({ "alg": algorithm, "kid": key_id })
}

/// The time in `seconds` from now, as a claim.
pub fn time(seconds: i64) -> i64 {
    TokioRuntime::current().now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + seconds
}

/// Ada's claims for a day, with `changes`. A null takes one out.
pub fn claims(changes: Value) -> Value {
    changed(json!({ "iss": ISSUER, "aud": AUDIENCE, "sub": "ada", "exp": time(86_400) }), changes)
}

pub fn changed(mut claims: Value, changes: Value) -> Value {
    let members = claims.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    claims
}

/// A token that [`jwt`] takes, unless `changes` to its [`claims`] spoil it.
pub fn token(changes: Value) -> String {
    RSA.sign(header("RS256", "rsa"), &claims(changes))
}

pub fn jwt() -> Jwt {
    jwt_with([RSA.jwk("rsa")])
}

pub fn jwt_with(keys: impl IntoIterator<Item = Value>) -> Jwt {
    Jwt::new(ISSUER, AUDIENCE).keys(json!({ "keys": Vec::from_iter(keys) }).to_string())
}

pub struct Issuer {
    pub origin: String,
    pub metadata: Mutex<Value>,
    /// `None` while it is down.
    pub keys: Mutex<Option<Vec<Value>>>,
    fetches: AtomicUsize,
}

impl Issuer {
    /// It has its metadata at `path`, and its keys at `/keys`.
    pub async fn start(path: &str, keys: Vec<Value>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let metadata = json!({ "issuer": origin, "jwks_uri": format!("{origin}/keys") }).into();
        let issuer =
            Arc::new(Self { origin, metadata, keys: Some(keys).into(), fetches: 0.into() });
        let (for_metadata, for_keys) = (issuer.clone(), issuer.clone());
        let metadata = async move || for_metadata.metadata.lock().unwrap().to_string();
        let keys = async move || {
            for_keys.fetches.fetch_add(1, SeqCst);
            let keys = for_keys.keys.lock().unwrap().clone();
            keys.map(|keys| json!({ "keys": keys }).to_string()).ok_or(StatusCode::BAD_GATEWAY)
        };
        let app = axum::Router::new().route(path, get(metadata)).route("/keys", get(keys));
        tokio::spawn(axum::serve(listener, app).into_future());
        issuer
    }

    pub fn publish(&self, keys: Option<Vec<Value>>) {
        *self.keys.lock().unwrap() = keys;
    }

    /// How often its keys were asked for.
    pub fn fetches(&self) -> usize {
        self.fetches.load(SeqCst)
    }

    /// Ada's token, by an Ed25519 key.
    pub fn token(&self, key: &Key, key_id: &str) -> String {
        let issuer = self.metadata.lock().unwrap()["issuer"].clone();
        key.sign(header("EdDSA", key_id), &claims(json!({ "iss": issuer })))
    }
}

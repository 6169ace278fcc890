//! A provider on loopback, which answers at the paths of OpenID discovery, Entra ID and GitHub.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::{net::TcpListener, sync::watch};

use super::{
    super::auth::issuer::{Key, header, time},
    *,
};

pub const ID: &str = "the-server";
pub const SECRET: &str = "its-secret";

pub struct Provider {
    pub url: String,
    key: Key,
    state: Mutex<Script>,
    /// While this is true, refreshes get no answer.
    pub is_stalled: watch::Sender<bool>,
    pub refreshes: watch::Sender<usize>,
}

#[derive(Default)]
pub struct Script {
    /// The user, as UserInfo or GitHub's `/user` has them.
    pub user: Value,
    /// Changes to the claims of ID tokens, to token responses and to the metadata. A null removes.
    pub id_token: Value,
    pub tokens: Value,
    pub metadata: Value,
    pub forges_signature: bool,
    /// Answers by the end of the path, which come before all others.
    pub answers: HashMap<&'static str, (u16, Value)>,
    /// The last authorization request.
    pub asked: Query,
    /// The authorization request of each code that is still unused.
    pub codes: HashMap<String, Query>,
    refresh_tokens: Vec<String>,
    pub issued: usize,
}

impl Provider {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let user = json!({ "sub": "ada", "email": "ada@example.com", "email_verified": true });
        let provider = Arc::new(Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            key: Key::ed25519(),
            state: Script { user, ..Script::default() }.into(),
            is_stalled: watch::Sender::new(false),
            refreshes: watch::Sender::new(0),
        });
        let served = provider.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let form = query(&format!("?{body}"));
            if form.contains_key("refresh_token") {
                served.refreshes.send_modify(|count| *count += 1);
                served.is_stalled.subscribe().wait_for(|stalled| !stalled).await.unwrap();
            }
            let (status, body) = served.answer(uri.path(), &headers, &form);
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        provider
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.state.lock().unwrap()
    }

    /// Signs the user in at `url`, and returns where the browser goes next.
    pub fn approve(&self, url: &str) -> String {
        assert!(url.starts_with(&self.url), "{url}");
        let (asked, mut script) = (query(url), self.script());
        assert_eq!((&*asked["client_id"], &*asked["code_challenge_method"]), (ID, "S256"));
        let code = format!("code-{}", asked["code_challenge"]);
        script.codes.insert(code.clone(), asked.clone());
        script.asked = asked.clone();
        format!("{}?code={code}&state={}", asked["redirect_uri"], asked["state"])
    }

    fn answer(&self, path: &str, headers: &HeaderMap, form: &Query) -> (u16, Value) {
        let (url, mut script) = (&self.url, self.script());
        if let Some((_, answer)) = script.answers.iter().find(|(end, _)| path.ends_with(**end)) {
            return answer.clone();
        }
        let authorization = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
        match path.rsplit('/').next().unwrap() {
            "openid-configuration" => {
                let metadata = json!({
                    "issuer": url,
                    "authorization_endpoint": format!("{url}/authorize"),
                    "token_endpoint": format!("{url}/token"),
                    "userinfo_endpoint": format!("{url}/user"),
                    "jwks_uri": format!("{url}/keys"),
                    "scopes_supported": ["openid", "email", "offline_access"],
                });
                (200, changed(metadata, &script.metadata))
            }
            "keys" => (200, json!({ "keys": [self.key.jwk("key")] })),
            "user" if authorization.starts_with("Bearer upstream-") => (200, script.user.clone()),
            "token" | "access_token" => {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{ID}:{SECRET}")));
                if authorization != basic && form.get("client_secret").is_none_or(|it| it != SECRET)
                {
                    return (401, json!({ "error": "invalid_client" }));
                }
                self.tokens(&mut script, form)
                    .map_or((400, json!({ "error": "invalid_grant" })), |it| (200, it))
            }
            _ => (404, json!({})),
        }
    }

    /// Each code and each refresh token works once.
    fn tokens(&self, script: &mut Script, form: &Query) -> Option<Value> {
        let mut claims =
            json!({ "iss": self.url, "aud": ID, "sub": script.user["sub"], "exp": time(60) });
        if let Some(code) = form.get("code") {
            let asked = script.codes.remove(code)?;
            assert_eq!(asked["code_challenge"], challenge_of(&form["code_verifier"]));
            assert_eq!(asked["redirect_uri"], form["redirect_uri"]);
            claims["nonce"] = json!(asked.get("nonce"));
        } else {
            let known = script.refresh_tokens.iter().position(|it| *it == form["refresh_token"])?;
            script.refresh_tokens.remove(known);
        }
        script.issued += 1;
        let refresh_token = format!("upstream-refresh-{}", script.issued);
        script.refresh_tokens.push(refresh_token.clone());
        let key = if script.forges_signature { &Key::ed25519() } else { &self.key };
        let tokens = json!({
            "access_token": format!("upstream-{}", script.issued),
            "token_type": "bearer",
            "expires_in": "600",
            "refresh_token": refresh_token,
            "id_token": key.sign(header("EdDSA", "key"), &changed(claims, &script.id_token)),
        });
        Some(changed(tokens, &script.tokens))
    }
}
